"""Reducers that keep the best records."""

import heapq
from collections.abc import Mapping, Sequence
from functools import cmp_to_key
from operator import contains, itemgetter
from typing import Any

from mr_predefined.arguments import field_or_position, flag, whole_number
from mr_predefined.columns import converted, keeping
from mrcore import Emitted, Groups, Names, Number, Record, Reducer, batched, number, sort_key, texts
from mrcore.model import true_text

# Each has its number, its tie breaker and its texts.
Candidates = list[tuple[Number, bytes, tuple[str, ...]]]


@true_text.takes_marked
class MaxReduce(Reducer):
    """Emit each group's `count` records with the highest second field.

    The best comes first, and ties go in line order. `overall=True` ranks across groups, `field`
    ranks by another field, and a subclass may override `compare`.

    Example: mr run --map 'PickMap("ip", "result_size")' --reduce 'MaxReduce(3)' -i logs
    """

    def __init__(self, count: int = 1, overall: bool = False, field: int | str = 1) -> None:
        self.count = whole_number("count", count, 1)
        self.field = field_or_position("field", field)
        if flag("overall", overall):
            self.key_fields = 0

    def compare(self, x: Any, y: Any) -> Any:
        """Return less than 0 if the number `x` ranks before `y`, more if after, and 0 for a tie."""
        return (x < y) - (x > y)

    def tie_breaker(self, record: Record) -> bytes:
        """Return what orders records whose numbers are equal."""
        return sort_key(record)

    def bind(self, input_names: Names) -> Sequence[str]:
        self.field = input_names.pick(self.field)
        self.fields = dict.fromkeys(input_names, str) | {self.field: number}
        return input_names

    def start(self) -> Candidates:
        return []

    def add(self, state: Candidates, record: Record, times: int = 1) -> Candidates:
        value = record[self.field]
        if value is None:
            return state
        candidate = value, self.tie_breaker(record), texts(record)
        return self.merge(state, [candidate] * min(times, self.count))

    @batched
    def _contenders(self, groups: Groups) -> Groups:
        """Drop the rows that cannot be among the best of their group."""
        compare = type(self).compare
        by_number = isinstance(self.fields, dict) and self.fields.get(self.field) is number
        if not by_number or compare not in (MaxReduce.compare, MinReduce.compare):
            return groups
        values = converted(groups.columns[str(self.field)], number)
        kept: list[set[Any]] = [set() for _ in range(groups.size)]
        for group, value in zip(groups.numbers, values, strict=True):
            if value is not None:
                kept[group].add(value)
        best = heapq.nlargest if compare is MaxReduce.compare else heapq.nsmallest
        kept = [set(best(self.count, own)) if len(own) > self.count else own for own in kept]
        return keeping(groups, list(map(contains, map(kept.__getitem__, groups.numbers), values)))

    def merge(self, a: Candidates, b: Candidates) -> Candidates:
        a += b
        return self._best(a) if len(a) > 2 * self.count else a

    def result_types(self, input_types: Mapping[str, str]) -> Mapping[str, str | None]:
        return {name: input_types.get(name) for name in self.fields or ()}

    def finish(self, key: Any, state: Candidates) -> Emitted:
        return [row for _, _, row in self._best(state)]

    def _best(self, candidates: Candidates) -> Candidates:
        """Return the best `count` candidates, in order."""
        candidates.sort(key=itemgetter(1))
        compare = type(self).compare
        if compare in (MaxReduce.compare, MinReduce.compare):
            candidates.sort(key=itemgetter(0), reverse=compare is MaxReduce.compare)
        else:
            rank = cmp_to_key(self.compare)
            candidates.sort(key=lambda candidate: rank(candidate[0]))
        return candidates[: self.count]


@true_text.takes_marked
class MinReduce(MaxReduce):
    """Emit each group's `count` records with the lowest second field.

    The arguments are those of MaxReduce.

    Example: mr run --map 'PickMap("ip", "result_size")' --reduce MinReduce -i logs
    """

    def compare(self, x: Any, y: Any) -> Any:
        return (x > y) - (x < y)
