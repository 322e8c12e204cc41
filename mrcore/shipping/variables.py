"""The globals and class attributes that a job's code reads.

A task imports that code afresh, and would miss what the client has set since, as under its
`if __name__ == "__main__":`. So it compares each variable with the client's, by a digest.
"""

import copyreg
import dis
import enum
import hashlib
import os
import pickle
import pkgutil
import re
import sys
from collections.abc import Container, Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

_HOME = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_ATOMS = {str, bytes, int, float, bool, tuple, type(None)}
_DEFAULTS = ("__defaults__", "__kwdefaults__")
# These run in the client alone.
_CLIENT_METHODS = ("__init__", "bind")


class Variable(NamedTuple):
    # Its module, class or function, as `pkgutil.resolve_name` takes it.
    holder: str
    name: str
    digest: bytes
    pickled: bytes | None = None
    # Those that the pickle names.
    modules: frozenset[str] = frozenset()

    def differs(self) -> bool:
        return _Digest(_held(pkgutil.resolve_name(self.holder), self.name)).digest != self.digest

    def settle(self) -> None:
        """Give it the client's value in this process."""
        if self.pickled and self.differs():
            setattr(pkgutil.resolve_name(self.holder), self.name, pickle.loads(self.pickled))


class _Digest(pickle.Pickler):
    """Equal for equal values in any process, even those that cannot be pickled."""

    def __init__(self, value: object) -> None:
        hash = hashlib.sha256()
        super().__init__(SimpleNamespace(write=hash.update), 4)
        # The pickler's own memo would tell equal texts apart.
        self.fast = True
        self.met: dict[int, tuple[int, Any]] = {}
        try:
            self.dump(value)
        except Exception:
            hash.update(b"%d" % id(self))
        self.digest = hash.digest()

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) in _ATOMS:
            return None
        if id(obj) in self.met:
            return self.met[id(obj)][0]
        self.met[id(obj)] = len(self.met), obj
        if isinstance(obj, set | frozenset):
            return tuple(sorted(obj, key=repr))
        if isinstance(obj, ModuleType):
            return obj.__name__
        if isinstance(obj, type | FunctionType):
            name = f"{obj.__module__}:{obj.__qualname__}".replace("__mr_main__", "__main__")
            if isinstance(obj, type):
                return name
            cells = [c.cell_contents for c in obj.__closure__ or () if "empty>" not in repr(c)]
            return name, obj.__code__.co_firstlineno, obj.__defaults__, cells
        try:
            return None if type(obj) in (list, dict) else (_reduced(obj), _inner(obj))
        except Exception:
            return type(obj).__name__, _inner(obj)


def _reduced(obj: Any) -> Any:
    reduce = copyreg.dispatch_table.get(type(obj))
    parts = reduce(obj) if reduce else obj.__reduce_ex__(4)
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in parts)


def _inner(obj: object) -> tuple[Any, ...]:
    """The functions behind a property, a cache or a method."""
    names = ("__func__", "__wrapped__", "fget", "func") if hasattr(type(obj), "__get__") else ()
    return tuple(getattr(obj, name) for name in names if hasattr(obj, name))


def _is_users(module: str, own: Container[str] = ()) -> bool:
    """An installed package is not, unless it is among `own`."""
    file, top = getattr(sys.modules.get(module), "__file__", None) or "", module.partition(".")[0]
    ours = file.startswith(_HOME) and re.fullmatch("mrcore|mr_(?!job_).*", top)
    installed = top in sys.stdlib_module_names or ("-packages/" in file and top not in own)
    return bool(file) and not ours and not installed


def variables_of(definitions: list[Any]) -> Iterator[tuple[Variable, Any]]:
    """Follow classes and functions into the code that they use, but not into other packages."""
    components = [each for each in definitions if isinstance(each, type) and hasattr(each, "bind")]
    own = {base.__module__.partition(".")[0] for each in components for base in each.__mro__}
    followed, pending, done = partial(_is_users, own=own), definitions[:], dict[object, object]()
    modules, mentioned = set[ModuleType](), set[str]()
    while pending:
        obj, places = pending.pop(), list[tuple[Any, str]]()
        done[id(obj)] = obj
        if isinstance(obj, ModuleType) and followed(obj.__name__):
            modules.add(obj)
        elif isinstance(obj, CodeType):
            mentioned.update(obj.co_names)
        elif isinstance(obj, type) and followed(obj.__module__):
            skipped = _CLIENT_METHODS if hasattr(obj, "bind") or hasattr(obj, "indir") else ()
            places = [(obj, name) for name in vars(obj) if name not in skipped]
            pending += [base for base in obj.__bases__ if id(base) not in done]
        elif isinstance(obj, FunctionType) and followed(home := _home(obj)):
            places = [(obj, name) for name in (*_DEFAULTS, *vars(obj))]
            for operation, name in _names_in(obj.__code__):
                mentioned.add(name)
                if operation in ("LOAD_GLOBAL", "LOAD_NAME") and name in obj.__globals__:
                    places.append((sys.modules[home], name))
                elif operation == "IMPORT_NAME" and followed(name):
                    modules |= {sys.modules[name], sys.modules[name.partition(".")[0]]}
        if not pending:
            places += [(module, name) for module in modules for name in mentioned & {*vars(module)}]
        for holder, name in places:
            value = _held(holder, name)
            if (id(holder), name) not in done and not _is_machinery(holder, name, value):
                done[id(holder), name], digest = value, _Digest(value)
                pending += [found for _, found in digest.met.values() if id(found) not in done]
                if isinstance(holder, ModuleType):
                    yield Variable(f"{holder.__name__}:", name, digest.digest), value
                elif is_reachable(holder):
                    address = f"{holder.__module__}:{holder.__qualname__}"
                    yield Variable(address, name, digest.digest), value


def _home(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__"))


def _names_in(code: CodeType) -> Iterator[tuple[str, str]]:
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _names_in(instruction.argval)
        elif isinstance(instruction.argval, str):
            yield instruction.opname, instruction.argval


def _held(holder: object, name: str) -> object:
    return getattr(holder, name) if name in _DEFAULTS else vars(holder).get(name, ...)


def _is_machinery(holder: object, name: str, value: object) -> bool:
    """What Python itself keeps in a module, class or function."""
    if name.startswith("__annotate"):  # From Python 3.14, annotations are functions.
        return True
    special = re.fullmatch("__.*__|_abc_impl" + "|_.*_" * (type(holder) is enum.EnumMeta), name)
    code = isinstance(value, FunctionType) and _home(value) == getattr(holder, "__module__", "")
    return bool(special) and name not in _DEFAULTS and (not code or name == "__wrapped__")


def is_reachable(definition: Any) -> bool:
    found: object = sys.modules.get(definition.__module__)
    for part in definition.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is definition or definition.__module__ == "builtins"


def is_definition(variable: Variable, value: Any) -> bool:
    """Whether it is a class, function or descriptor in the place where it was defined."""
    inner = (*_inner(value), value)[0]
    if isinstance(inner, type | FunctionType):
        place = f"{variable.holder}.{variable.name}".replace(":.", ":")
        return place == f"{inner.__module__}:{inner.__qualname__}"
    return hasattr(type(value), "__set__")


def has_closure(value: object) -> bool:
    """Whether it is a function with values of its own, which its pickle would leave out."""
    free = value.__code__.co_freevars if isinstance(value, FunctionType) else ()
    return bool({*free} - {"__class__"}) and _is_users(value.__module__ or "")
