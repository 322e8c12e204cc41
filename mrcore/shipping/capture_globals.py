"""Choose the variables that go with a job to its tasks."""

import pickle
import sys
from functools import cache
from itertools import compress
from typing import Any

from mrcore.errors import UsageError
from mrcore.shipping import jobfile
from mrcore.shipping.packer import Packer
from mrcore.shipping.variables import Variable, has_closure, is_definition, variables_of

# A larger value goes only if it has changed, which takes another interpreter to find out.
_LARGEST_UNCHECKED = 1 << 20
_COMPARE = """
import os, pickle, sys
with os.fdopen(os.dup(1), "wb") as answer:
    os.dup2(2, 1)
    sys.path[:] = sys.argv[1:]
    from mrcore.shipping import jobfile, variables
    asked, files, sys.argv, sys.path[:] = pickle.load(sys.stdin.buffer)
    list(map(jobfile.restore, files, files.values()))
    pickle.dump([variable.differs() for variable in asked], answer)
"""


def to_carry(definitions: list[Any], files: dict[str, str]) -> list[Variable]:
    """One with no pickle has changed and cannot travel. What the others need joins `files`."""
    carried, doubtful, set_by_script = (
        list[Variable](),
        list[Variable](),
        cache(jobfile.set_by_script),
    )
    for variable, value in variables_of(definitions):
        # Each process has loggers and random numbers of its own.
        if type(getattr(value, "__self__", value)).__module__ in ("logging", "random"):
            continue
        if is_definition(variable, value) and not has_closure(value):
            if variable.holder == "__main__:" and variable.name in set_by_script():
                carried.append(variable)
            continue
        variable = _with_pickle(variable, value, files)
        if variable.pickled:
            sure = len(variable.pickled) <= _LARGEST_UNCHECKED
        else:
            # A digest cannot tell one connection from another, but the script's source can.
            sure = variable.name in set_by_script()
        (carried if sure else doubtful).append(variable)
    return carried + changed(doubtful, files)


def _with_pickle(variable: Variable, value: object, files: dict[str, str]) -> Variable:
    try:
        packer = Packer(value, variable.name)
    except UsageError:
        return variable
    packer.named.setdefault(variable.holder.partition(":")[0], set())
    needed, local_only_reason = packer.locate()
    if local_only_reason or packer.has_sentinel or has_closure(value):
        return variable
    files.update(needed)
    return variable._replace(pickled=packer.pickled, modules=frozenset(packer.named))


def changed(variables: list[Variable], files: dict[str, str]) -> list[Variable]:
    """Ask a fresh interpreter which of them an import does not give. If it fails, all are."""
    if not variables:
        return []
    import subprocess

    asked = [variable._replace(pickled=None) for variable in variables]
    path = [str(entry) for entry in sys.path if entry not in jobfile.added_directories]
    question = pickle.dumps((asked, files, sys.argv, sys.path))
    command = [sys.executable, "-c", _COMPARE, *path]
    answer = subprocess.run(command, input=question, capture_output=True).stdout
    return list(compress(variables, pickle.loads(answer))) if answer else variables
