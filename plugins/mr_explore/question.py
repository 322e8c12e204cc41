"""A question of `mr summarize`, and the ordinary job that answers it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mr_explore.fields import Extract, period_field
from mr_predefined import AggregateReduce, Count, Distinct, MaxReduce, PickMap, Sample, Sum, Top
from mrcore import Aggregator, Condition, Derived, Emitted, Job, Names, UsageError
from mrcore.wording import unnamed


class Question(NamedTuple):
    """What to group by, and what to compute for each group. Conditions are settings of the run."""

    keys: Sequence[str]
    # By the names of their columns.
    aggregators: dict[str, Aggregator]
    # The seconds in a period of --every.
    every: int | None = None
    extracts: Sequence[Extract] = ()
    top: int | None = None
    per: Sequence[str] = ()

    @property
    def empty_values(self) -> list[str]:
        """The values of a group with no records."""
        counting = (Count, Distinct, Sum)
        return ["0" if type(each) in counting else "" for each in self.aggregators.values()]

    @property
    def list_columns(self) -> list[str]:
        """The columns that hold JSON lists."""
        return [name for name, each in self.aggregators.items() if type(each) in (Sample, Top)]

    def job(self) -> Job:
        first = next(iter(self.aggregators))
        if self.top and first in self.list_columns:
            raise UsageError(
                f"--top ranks by the first aggregator, and {first!r} is a list; put Count before it"
            )
        # A reducer groups by its first fields, so those of --per go first until the last stage.
        keys = list(dict.fromkeys([*self.per, *self.keys]))
        reducer = AggregateReduce(len(keys), **self.aggregators)
        if self.top:
            reducer.final = _TopRows(self.top, len(self.per), [keys.index(k) for k in self.keys])

        derived = self._derived()
        read = [name for aggregator in self.aggregators.values() for name in aggregator.fields]
        needed: Sequence[int | str] = list(dict.fromkeys([*keys, *read]))
        # A count of everything needs no field, but a record must have one.
        mapper: Any = PickMap(*(needed or [field.name for field in derived[-1:]] or [0]))
        mapper.watched = tuple(self._watched())
        return Job(mapper=unnamed(mapper), reducer=unnamed(reducer), derived=derived)

    def _derived(self) -> list[Derived]:
        """Return the fields that the question defines, each after those that it may use."""
        fields = [period_field(self.every)] if self.every else []
        for extract in self.extracts:
            for name in extract.names:
                if any(field.name == name for field in fields):
                    raise UsageError(
                        f"the field {name!r} is made twice; rename a group of --extract"
                    )
            fields += extract.fields()
        return fields

    def _watched(self) -> list[Condition]:
        """Return the conditions that filter nothing, but get a warning if no record meets them."""
        watched = [c for each in self.aggregators.values() for c in getattr(each, "watched", ())]
        extracted = {name for extract in self.extracts for name in extract.names}
        return watched + [each.condition for each in self.extracts if each.source not in extracted]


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
