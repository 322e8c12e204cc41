"""A job with every name resolved: all that a task needs to know."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mrcore.model.components import Mapper, Reducer, is_combinable
from mrcore.model.conditions import Condition
from mrcore.model.derived import Derived
from mrcore.model.importer import Format

# The position of a stored field, or the name of a derived one.
Key = int | str


class Layout(NamedTuple):
    """What the lines of an input hold."""

    names: tuple[str, ...]
    named: bool = True
    # The importer that has yet to parse the lines, if they are raw logs.
    format: Format | None = None
    # Further columns, which only derived fields read.
    hidden: tuple[str, ...] = ()
    # The `PartFormat` of a dataset that is not TSV.
    parts: Any = None

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names + self.hidden

    @property
    def splittable(self) -> bool:
        return self.format.is_splittable(self.columns) if self.format else self.parts is None

    @property
    def stored(self) -> bool:
        """Whether a job or import wrote the lines, which are then records however they look."""
        return self.named and not self.format

    @property
    def keeps_blank_lines(self) -> bool:
        return self.named and len(self.columns) == 1


class Argument(NamedTuple):
    """The value of an `Option`. That of a file is the name of a side file."""

    text: str
    is_file: bool


class Derivation(NamedTuple):
    """A derived field, bound. A task asks `offer` for it again, since lambdas do not pickle."""

    offer: Callable[[], Sequence[Derived]]
    position: int
    needs: tuple[Key | Argument, ...]
    packages: Sequence[str]


class Predicate(NamedTuple):
    """A condition, bound. One that does not filter is only watched, to warn if nothing meets it."""

    condition: Condition
    key: Key
    filters: bool


class BoundMapper(NamedTuple):
    """A mapper bound to one source."""

    layout: Layout
    mapper: Mapper
    fields: tuple[str, ...]
    # Where each of the fields comes from.
    keys: tuple[Key, ...]
    emits: tuple[str, ...]
    derivations: dict[str, Derivation]
    checks: tuple[Predicate, ...]
    # The position in `indir` of the input that this reads.
    input: int
    warns_if_wider: bool

    @property
    def wanted(self) -> list[int]:
        """The stored columns that must be read."""
        needs = [need for derivation in self.derivations.values() for need in derivation.needs]
        keys = [*self.keys, *needs, *(check.key for check in self.checks)]
        return sorted({key for key in keys if isinstance(key, int)}) or [0]


class BoundReducer(NamedTuple):
    """A reducer bound to the records that its stage's mappers emit."""

    reducer: Reducer
    fields: tuple[str, ...]
    emits: tuple[str, ...]
    partitions: int

    @property
    def combines(self) -> bool:
        return is_combinable(self.reducer)


class Step(NamedTuple):
    """A stage, bound. A reducer's `final` is a step of its own."""

    number: int
    # One for each source.
    mappers: tuple[BoundMapper, ...]
    mapped: tuple[str, ...]
    reduction: BoundReducer | None

    @property
    def emits(self) -> tuple[str, ...]:
        return self.reduction.emits if self.reduction else self.mapped


Plan = tuple[Step, ...]


def own_fields(format: Format, stored: tuple[str, ...]) -> list[Derived]:
    return list(format.build(stored).derived)


def hook_fields(
    hook: Callable[..., Any],
    arguments: Sequence[str],
    format: Format | None,
    stored: tuple[str, ...],
) -> list[Derived]:
    given = {"stored": stored, "importer": format and format.build(stored)}
    fields = list(hook(*(given[name] for name in arguments)) or ())
    for field in fields:
        if not isinstance(field, Derived):
            raise TypeError(f"mr_fields() gave {field!r}, which is no Derived")
    return fields
