"""The base of aggregators that take `where`, and the tests of its conditions."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from mr_predefined.columns import converted, keeping
from mrcore import (
    Aggregator,
    Condition,
    Fields,
    Groups,
    Names,
    Record,
    texts,
)
from mrcore.model import true_text
from mrcore.model.conditions import Where, conditions_of, resolve
from mrcore.model.records import Schema


@lru_cache(maxsize=1024, typed=True)
def test_of(condition: Condition) -> Callable[..., bool]:
    """Return a condition's test of marked texts. A component that held it would not pickle."""
    test = condition.test()
    return lru_cache(4096)(lambda *marked: test(*map(true_text.unmark, marked)))


# Conditions, each with the positions of its fields in a line.
_Placed = list[tuple[Condition, list[int]]]


def placed(conditions: Sequence[Condition], input_names: Names) -> _Placed:
    """Find the conditions' fields in the whole line, since one such as Sum's arrives converted."""
    return [
        (each, [input_names.position(field) if input_names else 0 for field in each.fields])
        for each in resolve(conditions, input_names)
    ]


def meets(record: Record, conditions: _Placed) -> bool:
    line = texts(record)
    for condition, positions in conditions:
        if not test_of(condition)(*[line[i] for i in positions]):
            return False
    return True


class Conditional(Aggregator):
    """An aggregator that may look only at the records that meet some conditions."""

    # Its conditions, so that `mr summarize` can warn of any that no record met.
    watched: tuple[Condition, ...] = ()

    # The fields that are in `fields` only for the conditions.
    _tested: tuple[str, ...] = ()

    def bind(self, input_names: Names) -> None:
        if self.watched:
            self.fields = self.fields_in(input_names)
        self._placed = placed(self.watched, input_names)

    def fields_in(self, input_names: Names) -> Fields:
        """Return the fields that it reads of an input, whose names decide how conditions read."""
        return self._with_fields_of(resolve(self.watched, input_names))

    def _with_fields_of(self, conditions: Sequence[Condition]) -> Fields:
        declared = (
            self.fields if isinstance(self.fields, Mapping) else dict.fromkeys(self.fields, str)
        )
        own = {name: kind for name, kind in declared.items() if name not in self._tested}
        tested = (field for condition in conditions for field in condition.fields)
        return {**own, **{field: str for field in tested if field not in own}}

    @property
    def takes_times(self) -> bool:
        return "times" in inspect.signature(type(self).add).parameters

    def _watch(self, where: Where) -> None:
        """Set the conditions, and add their fields to `fields`, which must be set already."""
        self.watched = conditions_of(where)
        fields = self._with_fields_of(self.watched)
        self._tested = tuple(name for name in fields if name not in self.fields)
        self.fields = fields

    def _restrict(self, where: Where | None) -> None:
        """Make `add` pass over the records that do not meet `where`, if that is given."""
        if where is not None:
            self._watch(where)
            # In front of the class's `add`, so that a subclass with its own is restricted too.
            self.add = self._add_if_met  # type: ignore[method-assign]

    def _add_if_met(self, state: Any, record: Record, *times: int) -> Any:
        return type(self).add(self, state, record, *times) if meets(record, self._placed) else state

    def _values(self, groups: Groups) -> Sequence[Any]:
        """Return the aggregator's own field for each row, as `add` would get it."""
        schema = Schema(self.fields)
        name = schema.names[0]
        return converted(groups.columns[name], schema.converters.get(name, str))


def meeting(groups: Groups, conditions: _Placed) -> Groups:
    """Return the same groups, with only the rows that meet the conditions."""
    for condition, _ in conditions:
        mask = list(map(test_of(condition), *map(groups.columns.__getitem__, condition.fields)))
        groups = keeping(groups, mask)
    return groups
