"""Pickle a value, and find out what another process would need to load it."""

import io
import os
import pickle
import pkgutil
import sys
import weakref
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import attrs

from mrcore.errors import UsageError
from mrcore.model.components import Component, Foldable
from mrcore.shipping import jobfile

Copied = TypeVar("Copied")

# Classes that no other process can import, which a pickle then names by their id.
_local_classes: "weakref.WeakValueDictionary[int, type]" = weakref.WeakValueDictionary()


class JobPickler(pickle.Pickler):
    """Pickles a value into `pickled`, and notes the modules, classes and functions that it names.

    `owner` is what an error calls the value. `by_value` is cloudpickle's `Pickler`, to include the
    code of what only `__main__` or a function defines.
    """

    def __init__(self, value: object, owner: str, by_value: Any = None) -> None:
        self.by_value = by_value and by_value(io.BytesIO(), protocol=4)
        if by_value:
            self.dispatch_table = self.by_value.dispatch_table
        buffer = io.BytesIO()
        super().__init__(buffer, protocol=4)
        # The top-level names that the pickle needs of each module.
        self.named: dict[str, set[str]] = {}
        self.local_classes: list[str] = []
        self.definitions: list[Any] = []
        # A copy of a bare object() is not that object.
        self.has_sentinel = False
        try:
            self.dump(value)
        except Exception as error:
            raise UsageError(
                f"{owner} holds state that cannot be pickled ({error})."
                " Create it in begin(), which runs inside each task."
            ) from None
        self.pickled = buffer.getvalue()

    def reducer_override(self, obj: Any) -> Any:
        """Tell pickle how to ship modules, classes and components, and note the code in use."""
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
            _local_classes[id(obj)] = obj
            self.local_classes.append(obj.__name__)
            return _local_class, (id(obj),)
        if isinstance(obj, type | FunctionType):
            # Private modules, such as pathlib._local, vary with the version of Python.
            public, private, _ = (obj.__module__ or "").partition("._")
            moved = private and public.partition(".")[0] in sys.stdlib_module_names
            name = obj.__qualname__
            if moved and vars(sys.modules[public]).get(name) is obj:
                return pkgutil.resolve_name, (f"{public}:{name}",)
            self.definitions.append(obj)
            self.named.setdefault(obj.__module__, set()).add(obj.__qualname__.partition(".")[0])
        elif isinstance(obj, Component | Foldable) and attrs.has(type(obj)):
            # attrs would pickle its own fields alone, and lose what bind() has set.
            cls: Any = type(obj)
            declared = {field.name: getattr(obj, field.name) for field in attrs.fields(cls)}
            return _new_instance, (cls,), declared | vars(obj), None, None, _set_state
        return NotImplemented

    def locate(self) -> tuple[dict[str, str], str | None]:
        """Return the files of modules that `import` cannot find, and why a task can't load one."""
        reasons = [f"{name} is not at the top level of a module" for name in self.local_classes]
        files = {}
        for name, needed in self.named.items():
            if name in sys.stdlib_module_names or (
                name != "__main__" and jobfile.is_importable(name)
            ):
                continue
            path = getattr(sys.modules.get(name), "__file__", None)
            if not path or not os.path.isfile(path):
                reasons.append(f"{min(needed or [name])} is not defined in a file")
            elif name == "__main__" and (problem := jobfile.script_problem(path, needed)):
                reasons.append(problem)
            else:
                files[name] = os.path.abspath(path)
        return files, next(iter(reasons), None)


def copy_of(component: Copied) -> Copied:
    """Return a deep copy, made as a task's would be."""
    copy: Copied = pickle.loads(JobPickler(component, type(component).__name__).pickled)
    return copy


def is_reachable(definition: Any) -> bool:
    """Tell whether a class or function can be found by its module and name."""
    found: object = sys.modules.get(definition.__module__)
    for part in definition.__qualname__.split("."):
        found = getattr(found, part, None)
    return found is definition or definition.__module__ == "builtins"


def _local_class(identity: int) -> type:
    return _local_classes[identity]


def _new_instance(cls: type) -> object:
    return object.__new__(cls)


def _set_state(component: object, state: dict[str, object]) -> None:
    for name, value in state.items():
        object.__setattr__(component, name, value)
