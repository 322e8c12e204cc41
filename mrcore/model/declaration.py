"""The steps and inputs of a job as the user declares them, and the checks that need no data."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from mrcore.errors import MRError, UsageError, user_traceback
from mrcore.model.components import (
    Aggregator,
    Emitted,
    Foldable,
    Mapper,
    Reducer,
    overrides,
    passthrough,
)
from mrcore.model.derived import Derived
from mrcore.model.importer import Importer
from mrcore.model.records import Names, Record
from mrcore.model.typos import check_spelling

Kind = TypeVar("Kind")
_FOLD_METHODS = ("start", "add", "merge", "finish")


class _Components(NamedTuple):
    """The pair that a `Stage` unpacks into."""

    mapper: Mapper | type[Mapper] | None = None
    reducer: Reducer | type[Reducer] | None = None


class Stage(_Components):
    """One map and reduce step. No mapper copies every field; no reducer means map-only.

    `reducers` is the number of this stage's reducers, in place of the job's and of --reducers.
    """

    reducers: int | None = None

    def __new__(
        cls,
        mapper: Mapper | type[Mapper] | None = None,
        reducer: Reducer | type[Reducer] | None = None,
        reducers: int | None = None,
    ) -> "Stage":
        if reducers is not None:
            check_count("a Stage's reducers", reducers, 1)
        self = super().__new__(cls, mapper, reducer)
        self.reducers = reducers
        return self

    def _replace(self, **changes: Any) -> "Stage":
        return Stage(**{**self._asdict(), "reducers": self.reducers, **changes})


class Input(NamedTuple):
    """A file, directory or glob with a format or a mapper of its own."""

    path: str | os.PathLike[str]
    format: str | Importer | type[Importer] | None = None
    mapper: Mapper | type[Mapper] | None = None


class JobSpec(NamedTuple):
    """A job's declaration, checked but not yet bound to any input."""

    stages: tuple[Stage, ...]
    indir: object = None
    outdir: str | os.PathLike[str] | None = None
    format: object = None
    reducers: int = 1
    files: tuple[str, ...] = ()
    hadoop_options: Mapping[str, object] = {}
    # The file that declares it.
    file: str | None = None
    # Fixes the fields of raw logs, which are otherwise the importer's to name.
    raw_names: tuple[str, ...] = ()
    # A job may have attributes of these names for its own ends. So one that names no part format,
    # or no field of the output, is worth a warning and no more.
    parts: str | None = None
    partition_by: str | Sequence[str] | None = None
    # Returns the fields that the job defines. A task calls it again, since lambdas do not pickle.
    derived: Callable[[], Sequence[Derived]] = tuple


class Unchanged(Mapper):
    """The identity mapper, which stands in where a stage has none."""

    @passthrough
    def process(self, input: Record, output: Record) -> Emitted:
        return input


class PickFields(Mapper):
    """Copies the named fields, stored or derived, or else all the stored ones."""

    def __init__(self, names: Sequence[str | int] = ()) -> None:
        self.names = names

    def bind(self, input_names: Names) -> Sequence[str]:
        self.fields = tuple(dict.fromkeys(map(input_names.pick, self.names))) or None
        return self.fields or input_names or ("field0",)

    @passthrough
    def process(self, input: Record, output: Record) -> Emitted:
        return input


def instance_of(kind: type[Kind], component: object) -> Kind:
    """Return a component as an instance of `kind`, and check that it can do its work.

    A class is instantiated with no arguments.
    """
    role = kind.__name__.lower()
    if isinstance(component, type) and issubclass(component, kind):
        try:
            component = component()
        except TypeError as error:
            raise UsageError(f"give the {role} its arguments: {error}") from None
        except MRError:
            raise
        except Exception as error:
            raise MRError(f"cannot create the {role}:\n{user_traceback(error)}") from error
    if not isinstance(component, kind):
        given = getattr(component, "__name__", type(component).__name__)
        raise UsageError(
            f"the {role} must be a subclass of mrcore.{kind.__name__}, or an instance, not {given}"
        )
    _check_methods(component)
    return component


def _check_methods(component: object) -> None:
    """Raise UsageError if a component lacks a method that it needs, or has a misspelled name."""
    name = type(component).__name__
    if isinstance(component, Mapper):
        check_spelling(type(component), Mapper)
        if not overrides(component, Mapper, "process"):
            raise UsageError(f"{name} needs a method process(self, input, output)")
    elif isinstance(component, Importer):
        if component.line_pattern is None and not any(
            overrides(component, Importer, method)
            for method in ("parse", "read", "read_bytes", "choose")
        ):
            raise UsageError(f"{name} needs a method parse(self, line) or read(self, lines)")
    elif isinstance(component, Reducer | Aggregator):
        is_reducer = isinstance(component, Reducer)
        check_spelling(type(component), Reducer if is_reducer else Aggregator)
        lacking = [method for method in _FOLD_METHODS if not overrides(component, Foldable, method)]
        if lacking and not (is_reducer and overrides(component, Reducer, "reduce")):
            other = "reduce(self, key, records), or " if is_reducer else ""
            raise UsageError(
                f"{name} needs {other}start, add, merge and finish; it lacks {', '.join(lacking)}"
            )
        if isinstance(component, Reducer):
            check_count(f"{name}.key_fields", component.key_fields, 0)
            _check_finals_end(component)


def _check_finals_end(reducer: Reducer) -> None:
    """Raise UsageError if the chain of a reducer's `final` reducers is a loop."""
    chain: list[object] = [reducer]
    while (final := getattr(chain[-1], "final", None)) is not None:
        if any(final is earlier for earlier in chain):
            raise UsageError(f"the `final` of {type(reducer).__name__} leads in a circle")
        chain.append(final)


def check_count(name: str, value: object, least: int) -> None:
    """Raise UsageError unless a setting is a whole number of at least `least`."""
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")


def check_options(options: object) -> None:
    if not isinstance(options, Mapping):
        raise UsageError(f"hadoop_options must be a dict from property to value, not {options!r}")


def as_path(setting: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{setting} must be a path, not {value!r}")
    return os.fsdecode(value)


def as_paths(setting: str, values: object) -> tuple[str, ...]:
    return tuple(as_path(f"each of {setting}", value) for value in as_tuple(values))


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Return a setting that takes one value or several, such as `indir`, as a tuple."""
    if value is None:
        return ()
    single = isinstance(value, str | os.PathLike | Input) or not isinstance(value, Iterable)
    return (value,) if single else tuple(value)
