"""The plan: a job with every name resolved, which is all that a task needs to know."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from mrcore.model.components import Mapper, Reducer, is_combinable
from mrcore.model.conditions import Condition, asked_values
from mrcore.model.derived import POSITION as POSITION
from mrcore.model.derived import Derived
from mrcore.model.importer import Format
from mrcore.streaming.unwrapping import RecordFinder, record_finder

# The position of a stored field, or the name of a derived one.
Key = int | str

_MOST_TRACKED = 50


class Layout(NamedTuple):
    """The fields of an input, and how its bytes are to be read."""

    names: tuple[str, ...]
    # False for plain TSV, whose fields are only `field0`, `field1` and so on.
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
        """Whether a reader can start at any line of a file."""
        return self.format.is_splittable(self.columns) if self.format else self.parts is None

    def record_finder(self, modified: float | None) -> RecordFinder | None:
        """Return a function that says where a file can be cut, though it is not `splittable`."""
        return record_finder(self.format, self.columns, modified) if self.format else None

    @property
    def stored(self) -> bool:
        """Whether a job or import wrote the lines, which are then records however they look."""
        return self.named and not self.format

    @property
    def keeps_blank_lines(self) -> bool:
        """Whether a blank line is a record, whose one field is empty."""
        return self.named and len(self.columns) == 1


class Argument(NamedTuple):
    """The value of an `Option`. If `is_file`, the text is the name of a side file."""

    text: str
    is_file: bool


class Derivation(NamedTuple):
    """A derived field, bound to the columns and options that it needs.

    The field itself is `offer()[position]`. Each task makes it anew, since lambdas do not pickle.
    """

    offer: Callable[[], Sequence[Derived]]
    position: int
    needs: tuple[Key | Argument, ...]
    packages: Sequence[str]


def own_fields(format: Format, stored: tuple[str, ...]) -> list[Derived]:
    """Return an importer's derived fields. With its arguments, this is a `Derivation.offer`."""
    return list(format.build(stored).derived)


def hook_fields(
    hook: Callable[..., Any],
    arguments: Sequence[str],
    format: Format | None,
    stored: tuple[str, ...],
) -> list[Derived]:
    """Return a plugin's derived fields. With its arguments, this is a `Derivation.offer`."""
    given = {"stored": stored, "importer": format and format.build(stored)}
    fields = list(hook(*(given[name] for name in arguments)) or ())
    for field in fields:
        if not isinstance(field, Derived):
            raise TypeError(f"mr_fields() gave {field!r}, which is no Derived")
    return fields


class Predicate(NamedTuple):
    """A condition, bound to the column that it tests."""

    condition: Condition
    key: Key
    # If not, it is only tested so that the user can be told if no record meets it.
    filters: bool
    stage: int = 1
    # The position in `indir` of its input, where inputs play different parts, as in a join.
    input: int | None = None
    # What the user probably meant, if the condition looks like a mistake.
    suggestion: str | None = None

    @property
    def subject(self) -> str:
        """The name under which a tally says whether it was met."""
        return f"{self.condition} (stage {self.stage}, input {self.input})"

    @property
    def tracked_values(self) -> list[str]:
        """The values of a list or a negation, of which a tally says whether a record had them."""
        if self.condition.operator == "=":
            return []
        return [value for value in asked_values(self.condition)[:_MOST_TRACKED] if value]


class BoundMapper(NamedTuple):
    """A mapper, bound to one source."""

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
    # Whether the fields bind by position, so that further columns would be dropped unnoticed.
    warns_if_wider: bool
    # The names of the types that `emits` declares. Each value is checked against its type.
    declared_types: Mapping[str, str] = {}
    # Those, and the types of the fields that are copied from the input.
    types: Mapping[str, str] = {}
    # Whether tasks report each file of which a record met the conditions.
    reports_files: bool = False

    @property
    def wanted(self) -> list[int]:
        """The stored columns that must be read. Even a count of records reads one."""
        return sorted(key for key in keys_used(self) if isinstance(key, int)) or [0]


def needs_of(key: Key, bound: BoundMapper) -> list[Key]:
    """Return the columns that a field is computed from directly."""
    if isinstance(key, int) or key not in bound.derivations:
        return []
    return [need for need in bound.derivations[key].needs if not isinstance(need, Argument)]


def keys_used(bound: BoundMapper) -> set[Key | Argument]:
    """Return all that a mapper's fields, predicates and derived fields refer to."""
    needs = [need for derivation in bound.derivations.values() for need in derivation.needs]
    return {*bound.keys, *needs, *(check.key for check in bound.checks)}


class BoundReducer(NamedTuple):
    """A reducer, bound to the records that its stage's mappers emit."""

    reducer: Reducer
    fields: tuple[str, ...]
    emits: tuple[str, ...]
    partitions: int
    # As in `BoundMapper`.
    declared_types: Mapping[str, str] = {}
    types: Mapping[str, str] = {}

    @property
    def combines(self) -> bool:
        """Whether map tasks fold their rows into states, as a Hadoop combiner would."""
        return is_combinable(self.reducer)


class Step(NamedTuple):
    """One bound stage: its map tasks and any reduce tasks. A `final` is a step of its own."""

    number: int
    # One for each source.
    mappers: tuple[BoundMapper, ...]
    # The fields of the rows that the mappers emit.
    mapped: tuple[str, ...]
    reduction: BoundReducer | None

    @property
    def emits(self) -> tuple[str, ...]:
        return self.reduction.emits if self.reduction else self.mapped

    @property
    def emits_lines(self) -> bool:
        """Whether each output record is a whole line, which is written with no escapes."""
        if self.reduction:
            return self.reduction.reducer.emits_lines is True
        return any(bound.mapper.emits_lines is True for bound in self.mappers)


Plan = tuple[Step, ...]


def common_types(mappers: Sequence[BoundMapper]) -> dict[str, str]:
    """Return the types of the output fields on which all these mappers agree."""
    first, *others = mappers
    return {
        name: kind
        for name, kind in first.types.items()
        if all(other.types.get(name) == kind for other in others)
    }
