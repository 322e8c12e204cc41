"""Capture the globals and class attributes that a job's code reads, to ship with the job.

A task imports that code afresh, and would miss what the client has set since, as under its
`if __name__ == "__main__":`. So it compares each variable with the client's by a digest, and takes
the client's value if they differ.
"""

import copyreg
import dis
import enum
import pickle
import pkgutil
import re
import sys
from collections.abc import Container, Iterator
from functools import cache
from itertools import compress
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from mrcore.errors import UsageError
from mrcore.registry.loading import built_in_packages
from mrcore.shipping import jobfile
from mrcore.shipping.serializing import JobPickler, is_reachable

# A larger value is shipped only if it has changed, which takes another interpreter to find out.
_LARGEST_UNCHECKED = 1 << 20
# A container with this many items is hashed in bulk, if it holds only data.
_LARGE_CONTAINER = 1000
_CONTAINERS = {list, tuple, dict}
_ATOMS = {str, bytes, int, float, bool, type(None)}
_DEFAULTS = ("__defaults__", "__kwdefaults__")
# These run in the client alone.
_CLIENT_METHODS = ("__init__", "bind")
_COMPARE = """
import gc, os, pickle, sys
gc.set_threshold(50_000)
with os.fdopen(os.dup(1), "wb") as answer:
    os.dup2(2, 1)
    sys.path[:] = sys.argv[1:]
    from mrcore.shipping import capture_globals, jobfile
    asked, files, preparations, sys.argv, sys.path[:] = pickle.load(sys.stdin.buffer)
    jobfile.restore(files, preparations)
    pickle.dump([variable.differs() for variable in asked], answer)
gc.freeze()
"""


class Variable(NamedTuple):
    """A global or an attribute, with the value that it has in the client."""

    # Its module, class or function, as `pkgutil.resolve_name` takes it.
    holder: str
    name: str
    digest: bytes
    pickled: bytes | None = None
    # Those that the pickle names.
    modules: frozenset[str] = frozenset()

    @property
    def module(self) -> str:
        return self.holder.partition(":")[0]

    def differs(self) -> bool:
        """Tell whether its value in this process is other than the client's."""
        value = _value_of(pkgutil.resolve_name(self.holder), self.name)
        return _Digest(value).digest != self.digest

    def restore(self) -> None:
        """Give it the client's value in this process."""
        if self.pickled and self.differs():
            setattr(pkgutil.resolve_name(self.holder), self.name, pickle.loads(self.pickled))


def capture(definitions: list[Any], files: dict[str, str]) -> list[Variable]:
    """Return the variables that these classes and functions read, and that may have changed.

    One with no pickle has changed, and cannot be shipped. The files of any further modules that the
    others need are added to `files`.
    """
    captured: list[Variable] = []
    to_compare: list[Variable] = []
    large: dict[tuple[str, str], object] = {}
    set_by_script = cache(jobfile.set_by_script)
    for variable, value, size in _variables_of(definitions):
        if _is_per_process(value):
            continue
        if _is_definition(variable, value) and not _has_closure(value):
            if variable.holder == "__main__:" and variable.name in set_by_script():
                captured.append(variable)
            continue
        if size > _LARGEST_UNCHECKED and _is_loadable(variable.module, files):
            large[variable.holder, variable.name] = value
            to_compare.append(variable)
            continue
        variable = _with_pickle(variable, value, files)
        # A digest cannot tell one connection from another, but the script's source can.
        if variable.pickled or variable.name in set_by_script():
            captured.append(variable)
        else:
            to_compare.append(variable)
    for variable in changed(to_compare, files):
        if (variable.holder, variable.name) in large:
            variable = _with_pickle(variable, large[variable.holder, variable.name], files)
        captured.append(variable)
    return captured


def changed(variables: list[Variable], files: dict[str, str]) -> list[Variable]:
    """Return those whose value differs in a fresh interpreter, or all of them if that fails."""
    if not variables:
        return []
    import subprocess

    asked = [variable._replace(pickled=None) for variable in variables]
    path = [str(entry) for entry in sys.path if entry not in jobfile.added_directories]
    question = pickle.dumps((asked, files, jobfile.preparations_for(files), sys.argv, sys.path))
    command = [sys.executable, "-c", _COMPARE, *path]
    answer = subprocess.run(command, input=question, capture_output=True).stdout
    return list(compress(variables, pickle.loads(answer))) if answer else variables


def _is_per_process(value: object) -> bool:
    """Tell whether it is a logger or a random generator, of which each process has its own."""
    return type(getattr(value, "__self__", value)).__module__ in ("logging", "random")


def _is_loadable(module: str, files: Container[str]) -> bool:
    return module in files or (module != "__main__" and jobfile.is_importable(module))


def _with_pickle(variable: Variable, value: object, files: dict[str, str]) -> Variable:
    """Add the value's pickle, unless a task could not get an equal value from it."""
    try:
        pickler = JobPickler(value, variable.name)
    except UsageError:
        return variable
    pickler.named.setdefault(variable.module, set())
    needed, local_only_reason = pickler.locate()
    if local_only_reason or pickler.has_sentinel or _has_closure(value):
        return variable
    files.update(needed)
    return variable._replace(pickled=pickler.pickled, modules=frozenset(pickler.named))


# Finding the variables


def _variables_of(definitions: list[Any]) -> Iterator[tuple[Variable, Any, int]]:
    """Yield each variable that the definitions read, with its value and about its size in bytes.

    This follows classes and functions into the code that they use, but not into libraries.
    """
    components = [each for each in definitions if isinstance(each, type) and hasattr(each, "bind")]
    packages = {base.__module__.partition(".")[0] for each in components for base in each.__mro__}
    search = _Search(definitions, packages)
    while search.pending:
        for holder, name in search.visit_next():
            value = _value_of(holder, name)
            if (id(holder), name) in search.done or _is_machinery(holder, name, value):
                continue
            search.done[id(holder), name] = value
            digest = _Digest(value)
            search.pending += [obj for _, obj in digest.seen.values() if id(obj) not in search.done]
            if isinstance(holder, ModuleType):
                yield Variable(f"{holder.__name__}:", name, digest.digest), value, digest.size
            elif is_reachable(holder):
                address = f"{holder.__module__}:{holder.__qualname__}"
                yield Variable(address, name, digest.digest), value, digest.size


class _Search:
    """The state of a walk through a job's code. `packages` are those of its components."""

    def __init__(self, definitions: list[Any], packages: set[str]) -> None:
        self.pending = list(definitions)
        # Objects by id, and values by their holder's id and name. Holding them keeps ids unique.
        self.done: dict[object, object] = {}
        self._packages = packages
        self._modules: set[ModuleType] = set()
        self._mentioned: set[str] = set()

    def visit_next(self) -> list[tuple[Any, str]]:
        """Take one pending object, and return the holder and name of each variable that it uses."""
        obj = self.pending.pop()
        self.done[id(obj)] = obj
        places: list[tuple[Any, str]] = []
        if isinstance(obj, ModuleType) and self._follows(obj.__name__):
            self._modules.add(obj)
        elif isinstance(obj, CodeType):
            self._mentioned.update(obj.co_names)
        elif isinstance(obj, type) and self._follows(obj.__module__):
            skipped = _CLIENT_METHODS if hasattr(obj, "bind") or hasattr(obj, "indir") else ()
            places = [(obj, name) for name in vars(obj) if name not in skipped]
            self.pending += [base for base in obj.__bases__ if id(base) not in self.done]
        elif isinstance(obj, FunctionType) and self._follows(_module_of(obj)):
            places = self._visit_function(obj)
        if not self.pending:
            # Any name in the code may be an attribute of any module that it uses.
            for module in self._modules:
                places += [(module, name) for name in self._mentioned.intersection(vars(module))]
        return places

    def _visit_function(self, function: FunctionType) -> list[tuple[Any, str]]:
        places: list[tuple[Any, str]] = [(function, name) for name in (*_DEFAULTS, *vars(function))]
        for operation, name in _names_in(function.__code__):
            self._mentioned.add(name)
            if operation in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
                places.append((sys.modules[_module_of(function)], name))
            elif operation == "IMPORT_NAME" and self._follows(name):
                self._modules |= {sys.modules[name], sys.modules[name.partition(".")[0]]}
        return places

    def _follows(self, module: str) -> bool:
        return _is_users(module, self._packages)


def _is_users(module: str, component_packages: Container[str] = ()) -> bool:
    """Tell whether a module is the user's code. An installed one is if it has their components."""
    file = getattr(sys.modules.get(module), "__file__", None)
    package = module.partition(".")[0]
    if not file or package in sys.stdlib_module_names or package in built_in_packages():
        return False
    return "-packages/" not in file or package in component_packages


def _module_of(function: FunctionType) -> str:
    """Return the module whose globals it reads, which `functools.wraps` hides from `__module__`."""
    return str(function.__globals__.get("__name__"))


def _names_in(code: CodeType) -> Iterator[tuple[str, str]]:
    """Yield each operation that takes a name, and that name, in nested code too."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _names_in(instruction.argval)
        elif isinstance(instruction.argval, str):
            yield instruction.opname, instruction.argval


def _value_of(holder: object, name: str) -> object:
    return getattr(holder, name) if name in _DEFAULTS else vars(holder).get(name, ...)


def _is_machinery(holder: object, name: str, value: object) -> bool:
    """Tell whether it is something that Python itself keeps in a module, class or function."""
    if name.startswith("__annotate"):  # From Python 3.14, annotations are functions.
        return True
    special = re.fullmatch("__.*__|_abc_impl", name)
    if type(holder) is enum.EnumMeta:
        special = re.fullmatch("_.*_|_abc_impl", name)
    if not special or name in _DEFAULTS:
        return False
    home = getattr(holder, "__module__", "")
    is_method = isinstance(value, FunctionType) and _module_of(value) == home
    return not is_method or name == "__wrapped__"


def _is_definition(variable: Variable, value: Any) -> bool:
    """Tell whether it is a class, function or descriptor in the place where it was defined."""
    inner = (*_wrapped(value), value)[0]
    if isinstance(inner, type | FunctionType):
        place = f"{variable.holder}.{variable.name}".replace(":.", ":")
        return place == f"{inner.__module__}:{inner.__qualname__}"
    return hasattr(type(value), "__set__")


def _has_closure(value: object) -> bool:
    """Tell whether it is a function with values of its own, which its pickle would leave out."""
    free = value.__code__.co_freevars if isinstance(value, FunctionType) else ()
    return bool({*free} - {"__class__"}) and _is_users(value.__module__ or "")


def _wrapped(obj: object) -> tuple[Any, ...]:
    """Return the functions behind a property, a cache or a method."""
    if not hasattr(type(obj), "__get__"):
        return ()
    names = ("__func__", "__wrapped__", "fget", "func")
    return tuple(getattr(obj, name) for name in names if hasattr(obj, name))


# Digests


class _Hasher(pickle.Pickler):
    """A pickler that keeps only the hash and the size of what it writes."""

    def __init__(self, most_bytes: int = sys.maxsize) -> None:
        import hashlib  # It loads OpenSSL, which a job with no variables need not wait for.

        self.hash = hashlib.sha256()
        self.size = 0
        self._most_bytes = most_bytes
        super().__init__(SimpleNamespace(write=self._write), 4)
        # The pickler's own memo would tell equal texts apart.
        self.fast = True

    def _write(self, data: bytes) -> None:
        self.hash.update(data)
        self.size += len(data)
        if self.size > self._most_bytes:
            raise pickle.PicklingError("too large")


class _BulkHasher(_Hasher):
    """Hashes data at the speed of `pickle`, and raises if it holds functions or cycles."""

    def __init__(self, items: int) -> None:
        # With no memo, a value that many items share is written for each.
        super().__init__(most_bytes=items * 2000)
        self.classes: dict[type, None] = {}

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and obj is not str:
            self.classes[obj] = None
            return str, (_qualified_name(obj),)
        if isinstance(obj, FunctionType):
            raise pickle.PicklingError("a function's name does not tell its value")
        return NotImplemented


class _Digest(_Hasher):
    """A digest that is equal for equal values in any process, even if they cannot be pickled."""

    def __init__(self, value: object) -> None:
        super().__init__()
        # The objects within the value, by id, each with its number in the order of the walk.
        self.seen: dict[int, tuple[int, Any]] = {}
        try:
            self.dump(value)
        except Exception:
            self.hash.update(b"%d" % id(self))  # It then counts as changed.
        self.digest = self.hash.digest()

    def persistent_id(self, obj: Any) -> Any:
        """Return what to hash in place of an object, or None to pickle it as usual."""
        kind = type(obj)
        if kind in _ATOMS:
            return None
        if kind is not tuple:
            if id(obj) in self.seen:
                return self.seen[id(obj)][0]
            self.seen[id(obj)] = len(self.seen), obj
        if kind in _CONTAINERS:
            return self._bulk_digest(obj) if len(obj) >= _LARGE_CONTAINER else None
        if isinstance(obj, set | frozenset):
            return (tuple(sorted(obj, key=repr)),)
        if isinstance(obj, ModuleType):
            return obj.__name__
        if isinstance(obj, type):
            return _qualified_name(obj)
        if isinstance(obj, FunctionType):
            cells = [c.cell_contents for c in obj.__closure__ or () if "empty>" not in repr(c)]
            return _qualified_name(obj), obj.__code__.co_firstlineno, obj.__defaults__, cells
        try:
            return _reduced(obj), _wrapped(obj)
        except Exception:
            return kind.__name__, _wrapped(obj)

    def _bulk_digest(self, container: Any) -> bytes | None:
        """Hash a large container with no call for each item, or return None if it needs them."""
        hasher = _BulkHasher(len(container))
        try:
            hasher.dump(container)
        except Exception:
            return None
        for cls in hasher.classes:
            self.seen.setdefault(id(cls), (len(self.seen), cls))
        self.size += hasher.size
        return hasher.hash.digest()


def _qualified_name(definition: Any) -> str:
    name = f"{definition.__module__}:{definition.__qualname__}"
    return name.replace(jobfile.MAIN_IN_TASKS, "__main__")


def _reduced(obj: Any) -> Any:
    """Return the parts that pickle would build an object from."""
    reduce = copyreg.dispatch_table.get(type(obj))
    parts = reduce(obj) if reduce else obj.__reduce_ex__(4)
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in parts)
