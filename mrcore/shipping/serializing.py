"""Shipping: pickle bound components so that each task, wherever it runs, gets a fresh copy."""

import os
import pickle
from typing import Any, NamedTuple, TypeVar

from mrcore.model import zones
from mrcore.shipping import capture_globals, jobfile
from mrcore.shipping.packer import Packer
from mrcore.shipping.variables import Variable
from mrcore.streaming.plan import Plan

Copied = TypeVar("Copied")

# Which process has the variables of which run. A fork inherits this, but imports the job again.
_settled: set[tuple[int, bytes]] = set()


class SerializedPlan(NamedTuple):
    pickled: bytes
    # The modules that the pickle names, and the files of those that `import` cannot find.
    modules: frozenset[str]
    files: dict[str, str]
    # Why the plan cannot leave this process, if it cannot.
    local_only_reason: str | None
    zones: dict[str, bytes]
    # Those that may have changed since their modules were imported.
    variables: list[Variable]
    run: bytes

    def open(self) -> Plan:
        zones.known.update(self.zones)
        if not self.local_only_reason:
            for name, path in self.files.items():
                jobfile.restore(name, path)
        if (os.getpid(), self.run) not in _settled:
            _settled.add((os.getpid(), self.run))
            for variable in self.variables:
                variable.settle()
        plan: Plan = pickle.loads(self.pickled)
        return plan

    def for_other_machines(self) -> "SerializedPlan":
        """What the client has not changed is then the node's own, such as a path from __file__."""
        changed = capture_globals.changed(self.variables, self.files)
        modules = self.modules.union(*(variable.modules for variable in changed))
        return self._replace(variables=changed, modules=modules)


def copy_of(component: Copied) -> Copied:
    copy: Copied = pickle.loads(Packer(component, type(component).__name__).pickled)
    return copy


def ship(plan: Plan, by_value: Any = None) -> SerializedPlan:
    """`by_value` is cloudpickle's `Pickler`, to take what only `__main__` or a function defines."""
    packer, run, variables = (
        Packer(plan, "a component, after bind(),", by_value),
        os.urandom(8),
        list[Variable](),
    )
    files, local_only_reason = packer.locate()
    if not local_only_reason:
        variables = capture_globals.to_carry(packer.definitions, files)
    for variable in (each for each in variables if not each.pickled):
        local_only_reason = f"{variable.name} is set after import, to what cannot be pickled"
    _settled.add((os.getpid(), run))
    modules = frozenset(packer.named)
    return SerializedPlan(
        packer.pickled, modules, files, local_only_reason, dict(zones.known), variables, run
    )
