"""Reducers that keep the best records."""

from collections.abc import Sequence
from functools import cmp_to_key
from operator import itemgetter
from typing import Any

from mr_predefined.arguments import field_or_position, flag, whole_number
from mrcore import Emitted, Names, Number, Record, Reducer, number, sort_key, texts

# Each has its number, its tie breaker and its texts.
Candidates = list[tuple[Number, bytes, tuple[str, ...]]]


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
        """Negative when the number `x` ranks before `y`, positive when after, 0 for a tie."""
        return (x < y) - (x > y)

    def tie_breaker(self, record: Record) -> bytes:
        return sort_key(record)

    def bind(self, input_names: Names) -> Sequence[str]:
        self.field = input_names.pick(self.field)
        self.fields = dict.fromkeys(input_names, str) | {self.field: number}
        return input_names

    def start(self) -> Candidates:
        return []

    def add(self, state: Candidates, record: Record, times: int = 1) -> Candidates:
        if (value := record[self.field]) is None:
            return state
        candidate = value, self.tie_breaker(record), texts(record)
        return self.merge(state, [candidate] * min(times, self.count))

    def merge(self, a: Candidates, b: Candidates) -> Candidates:
        a += b
        return self._best(a) if len(a) > 2 * self.count else a

    def finish(self, key: Any, state: Candidates) -> Emitted:
        return [row for _, _, row in self._best(state)]

    def _best(self, candidates: Candidates) -> Candidates:
        candidates.sort(key=itemgetter(1))
        compare = type(self).compare
        if compare in (MaxReduce.compare, MinReduce.compare):
            candidates.sort(key=itemgetter(0), reverse=compare is MaxReduce.compare)
        else:
            rank = cmp_to_key(self.compare)
            candidates.sort(key=lambda candidate: rank(candidate[0]))
        return candidates[: self.count]


class MinReduce(MaxReduce):
    """Emit each group's `count` records with the lowest second field.

    The arguments are those of MaxReduce.

    Example: mr run --map 'PickMap("ip", "result_size")' --reduce MinReduce -i logs
    """

    def compare(self, x: Any, y: Any) -> Any:
        return (x > y) - (x < y)
