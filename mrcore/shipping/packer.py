"""Pickle a value, and find out what another process would need to load it."""

import io
import os
import pickle
import pkgutil
import sys
import weakref
from types import CodeType, FunctionType, ModuleType
from typing import Any

import attrs

from mrcore.errors import UsageError
from mrcore.model.components import Component, Foldable
from mrcore.shipping import jobfile
from mrcore.shipping.variables import is_reachable

# Classes that no other process can import, which a pickle then names by their id.
_held: "weakref.WeakValueDictionary[int, type]" = weakref.WeakValueDictionary()


class Packer(pickle.Pickler):
    def __init__(self, thing: object, owner: str, by_value: Any = None) -> None:
        self.by_value = by_value and by_value(io.BytesIO(), protocol=4)
        if by_value:
            self.dispatch_table = self.by_value.dispatch_table
        super().__init__(buffer := io.BytesIO(), protocol=4)
        # The top-level names that the pickle needs of each module.
        self.named: dict[str, set[str]] = {}
        self.held: list[str] = []
        self.definitions: list[Any] = []
        # A copy of a bare object() is not that object.
        self.has_sentinel = False
        try:
            self.dump(thing)
        except Exception as error:
            raise UsageError(
                f"{owner} holds state that cannot be pickled ({error})."
                " Create it in begin(), which runs inside each task."
            ) from None
        self.pickled = buffer.getvalue()

    def reducer_override(self, obj: Any) -> Any:
        self.has_sentinel |= type(obj) is object
        if isinstance(obj, ModuleType):
            self.definitions.append(obj)
            self.named.setdefault(obj.__name__, set())
            return pkgutil.resolve_name, (f"{obj.__name__}:",)
        if isinstance(obj, CodeType):
            self.definitions.append(obj)
        if self.by_value and isinstance(obj, type | FunctionType):
            reduced = self.by_value.reducer_override(obj)
            if reduced is not NotImplemented or obj.__module__ == self.by_value.__module__:
                return reduced
        if isinstance(obj, type) and not is_reachable(obj):
            _held[id(obj)] = obj
            self.held.append(obj.__name__)
            return _held_class, (id(obj),)
        if isinstance(obj, type | FunctionType):
            # Private modules, such as pathlib._local, vary with the version of Python.
            public, private, _ = (obj.__module__ or "").partition("._")
            moved = private and public.partition(".")[0] in sys.stdlib_module_names
            if moved and vars(sys.modules[public]).get(name := obj.__qualname__) is obj:
                return pkgutil.resolve_name, (f"{public}:{name}",)
            self.definitions.append(obj)
            self.named.setdefault(obj.__module__, set()).add(obj.__qualname__.partition(".")[0])
        elif isinstance(obj, Component | Foldable) and attrs.has(type(obj)):
            # attrs would pickle its own fields alone, and lose what bind() has set.
            cls: Any = type(obj)
            declared = {field.name: getattr(obj, field.name) for field in attrs.fields(cls)}
            return _blank, (cls,), declared | vars(obj), None, None, _fill
        return NotImplemented

    def locate(self) -> tuple[dict[str, str], str | None]:
        """The files of the modules that `import` cannot find, and why a task could not load one."""
        reasons = [f"{name} is not at the top level of a module" for name in self.held]
        files = {}
        for name, needed in self.named.items():
            if name in sys.stdlib_module_names or (
                name != "__main__" and jobfile.is_importable(name)
            ):
                continue
            path = getattr(sys.modules.get(name), "__file__", None)
            if not path or not os.path.isfile(path):
                reasons.append(f"{min(needed or [name])} is not defined in a file")
            elif name == "__main__" and (flaw := jobfile.script_flaw(path, needed)):
                reasons.append(flaw)
            else:
                files[name] = os.path.abspath(path)
        return files, next(iter(reasons), None)


def _held_class(identity: int) -> type:
    return _held[identity]


def _blank(cls: type) -> object:
    return object.__new__(cls)


def _fill(component: object, state: dict[str, object]) -> None:
    for name, value in state.items():
        object.__setattr__(component, name, value)
