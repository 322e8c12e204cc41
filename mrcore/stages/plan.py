"""A job with every name resolved: all that a task needs to know."""

from typing import NamedTuple

from mrcore.components import Mapper, Reducer, is_combinable
from mrcore.importer import Format


class Layout(NamedTuple):
    """What the lines of an input hold."""

    names: tuple[str, ...]
    named: bool = True
    # The importer behind the records, which offers the derived fields.
    format: Format | None = None
    # Whether the lines are still that importer's to parse.
    raw: bool = False

    @property
    def splittable(self) -> bool:
        return self.format.splittable if self.format and self.raw else True

    @property
    def stored(self) -> bool:
        """Whether a job or import wrote the lines, which are then records however they look."""
        return self.named and not self.raw

    @property
    def keeps_blank_lines(self) -> bool:
        return self.named and len(self.names) == 1


class Source(NamedTuple):
    """A mapper bound to one kind of input."""

    layout: Layout
    mapper: Mapper
    fields: tuple[str, ...]
    # For each field, its position in a line or the name of a derived field.
    columns: tuple[int | str, ...]
    emits: tuple[str, ...]
    # The position in `indir` of the input that this reads.
    input: int
    warns_if_wider: bool


class Reduction(NamedTuple):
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
    sources: tuple[Source, ...]
    mapped: tuple[str, ...]
    reduction: Reduction | None

    @property
    def emits(self) -> tuple[str, ...]:
        return self.reduction.emits if self.reduction else self.mapped


Plan = tuple[Step, ...]
