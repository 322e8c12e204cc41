"""A question of `mr summarize`, and the ordinary job that answers it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mr_explore.fields import PERIOD, Extract, defined_fields, period_field, span_seconds
from mr_explore.row_filter import RowFilter
from mr_predefined import AggregateReduce, Count, Distinct, MaxReduce, PickMap, Sample, Sum, Top
from mrcore import (
    Aggregator,
    Condition,
    Derived,
    Emitted,
    Job,
    Names,
    Noted,
    UsageError,
    unique_names,
)
from mrcore.model import true_text
from mrcore.wording import unnamed

if TYPE_CHECKING:
    from mr_explore.columns import Formula

    # By their names, in the order of the answer.
    Columns = dict[str, Aggregator | Formula]


class Question(NamedTuple):
    """What to group by, and what to compute for each group. Conditions are settings of the run."""

    keys: Sequence[str]
    columns: "Columns"
    # The seconds in a period of --every.
    every: int | None = None
    extracts: Sequence[Extract] = ()
    top: int | None = None
    per: Sequence[str] = ()
    having: Sequence[str] = ()
    fill: bool = False

    @classmethod
    def of(
        cls,
        columns: "Columns",
        *,
        by: Sequence[str],
        every: str | None,
        extract: Sequence[str],
        top: int | None,
        per: Sequence[str],
        having: Sequence[str],
        fill: bool,
    ) -> "Question":
        """Make a question of the options of `mr summarize`, and check that they go together."""
        keys = list(dict.fromkeys(by if every is None else [PERIOD, *by]))
        _check_per(per, keys, top)
        if fill and top and (having or keys[:1] != list(per)):
            raise UsageError("--fill would write as empty the periods that --top leaves out")
        return cls(
            keys,
            columns or {"count": Count()},
            None if every is None else span_seconds(every),
            [Extract.parse(text) for text in extract],
            top,
            list(dict.fromkeys(per)),
            having,
            fill,
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the answer's columns, with the keys."""
        return unique_names([*self.keys, *self.columns])

    @property
    def aggregators(self) -> dict[str, Aggregator]:
        """The aggregators that are columns, by name, and those within formulas, by SPEC."""
        found: dict[str, Aggregator] = {}
        for name, column in self.columns.items():
            found |= {name: column} if isinstance(column, Aggregator) else column.aggregators
        return found

    @property
    def empty_values(self) -> list[str]:
        """The values of a group with no records."""
        values = dict.fromkeys(self.keys, "")
        for name, aggregator in self.aggregators.items():
            values[name] = "0" if type(aggregator) in (Count, Distinct, Sum) else ""
        return [_plain(value) for value in _column_values(self.columns, values)]

    @property
    def list_columns(self) -> list[str]:
        """The columns that hold JSON lists."""
        return [name for name, each in self.columns.items() if type(each) in (Sample, Top)]

    @property
    def filters_in_job(self) -> bool:
        """Whether the job applies --having. It cannot where rows for no records are added later."""
        return bool(self.having and self.keys and not self.fill)

    def job(self) -> Job:
        first = next(iter(self.columns))
        if self.top and first in self.list_columns:
            raise UsageError(
                f"--top ranks by the first aggregator, and {first!r} is a list; put Count before it"
            )
        # A reducer groups by its first fields, so those of --per go first until the last stage.
        keys = list(dict.fromkeys([*self.per, *self.keys]))
        reducer = self._reducer(keys)
        if self.top:
            reducer.final = _TopRows(self.top, len(self.per), [keys.index(k) for k in self.keys])
        derived = self._derived()
        # A count of everything needs no field, but a record must have one.
        mapper = _Needed(keys, list(self.aggregators.values()), derived[-1].name if derived else 0)
        mapper.watched = tuple(self._watched())
        return Job(mapper=unnamed(mapper), reducer=unnamed(reducer), derived=derived)

    def _reducer(self, keys: Sequence[str]) -> AggregateReduce:
        if not self.filters_in_job and self.columns == self.aggregators:
            return AggregateReduce(len(keys), **self.aggregators)
        having = None
        if self.filters_in_job:
            names = unique_names([*keys, *self.columns])
            having = RowFilter("--having", self.having, names, len(keys))
        return _Columns(keys, self.columns, self.aggregators, having)

    def _derived(self) -> list[Derived]:
        """Return the fields that the question defines, each after those that it may use."""
        return defined_fields(self.extracts, [period_field(self.every)] if self.every else [])

    def _watched(self) -> list[Condition]:
        """Return the conditions that filter nothing, but get a warning if no record meets them."""
        watched = [c for each in self.aggregators.values() for c in getattr(each, "watched", ())]
        extracted = {name for extract in self.extracts for name in extract.names}
        return watched + [each.condition for each in self.extracts if each.source not in extracted]


def _check_per(per: Sequence[str], keys: Sequence[str], top: int | None) -> None:
    if per and not top:
        raise UsageError("--per needs --top N")
    for field in per:
        if field not in keys:
            raise UsageError(f"--per takes one of the keys; add --by {field}")
    if per and set(per) == set(keys):
        raise UsageError(f"--per {per[0]} leaves nothing to rank; add another --by FIELD")


def _column_values(columns: "Columns", values: dict[str, str]) -> list[str | Noted]:
    """Return a group's columns, given the `values` of its keys and aggregators by name."""
    row: list[str | Noted] = []
    for name, column in columns.items():
        if isinstance(column, Aggregator):
            row.append(values[name])
        else:
            row.append(column.expression(*[values[field] for field in column.expression.fields]))
            values[name] = _plain(row[-1])
    return row


def _plain(value: str | Noted) -> str:
    return str(value.value) if isinstance(value, Noted) else value


class _Needed(PickMap):
    """Picks the keys, and the fields that the aggregators read. `fallback` serves if none do."""

    display_name = "PickMap"
    watched: tuple[Condition, ...]

    def __init__(
        self, keys: Sequence[str], aggregators: Sequence[Aggregator], fallback: int | str
    ) -> None:
        self.keys = keys
        self.aggregators = aggregators
        self.fallback = fallback

    def bind(self, input_names: Names) -> Sequence[str]:
        needed = list(self.keys)
        for each in self.aggregators:
            needed += each.fields_in(input_names) if hasattr(each, "fields_in") else each.fields
        self.picked = list(dict.fromkeys(needed)) or [self.fallback]
        return super().bind(input_names)


@true_text.takes_marked
class _Columns(AggregateReduce):
    """Emits each group's columns, the computed ones too, if they meet `having`."""

    def __init__(
        self,
        keys: Sequence[str],
        columns: "Columns",
        aggregators: Mapping[str, Aggregator],
        having: RowFilter | None,
    ) -> None:
        self.key_fields = len(keys)
        self.named = list(aggregators.items())
        self.shown = columns
        self.having = having
        self.inner_names = [*keys, *aggregators]

    def bind(self, input_names: Names) -> Sequence[str]:
        keys = super().bind(input_names)[: self.key_fields]
        self.names = unique_names([*keys, *self.shown])
        return self.names

    def result_types(self, input_types: Mapping[str, str]) -> Mapping[str, str | None]:
        named = zip(self.names[self.key_fields :], self.shown.values(), strict=True)
        return {
            name: each.result_type(input_types)
            if isinstance(each, Aggregator)
            else each.result_type
            for name, each in named
        }

    def finish(self, key: Any, state: list[Any]) -> Emitted:
        inner: Any = super().finish(key, state)
        texts = ["" if value is None else str(value) for value in inner]
        true = map(true_text.unmark, texts)
        values = _column_values(self.shown, dict(zip(self.inner_names, true, strict=True)))
        for value in values:
            if isinstance(value, Noted):
                self.increment(value.note)
        row = (*texts[: self.key_fields], *(true_text.mark(_plain(value)) for value in values))
        return row if self.having is None or self.having.holds(row) else None


@true_text.takes_marked
class _TopRows(MaxReduce):
    """Keep the rows of each group that are highest in the field after the keys.

    The keys are then put back in the user's order: `places` has the position of each.
    """

    def __init__(self, count: int, key_fields: int, places: list[int]) -> None:
        super().__init__(count, field=len(places))
        self.key_fields = key_fields
        self.places = places

    def bind(self, input_names: Names) -> Sequence[str]:
        return self._arranged(super().bind(input_names))

    def finish(self, key: Any, state: Any) -> Emitted:
        rows: Any = super().finish(key, state)
        return [self._arranged(row) for row in rows]

    def _arranged(self, row: Sequence[str]) -> tuple[str, ...]:
        return (*(row[place] for place in self.places), *row[len(self.places) :])
