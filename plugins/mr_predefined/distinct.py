"""Count distinct values, exactly or with a HyperLogLog sketch."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from mr_predefined.arguments import Where, field_name, flag
from mr_predefined.conditional import Conditional
from mr_predefined.hashing import hash64
from mrcore import Record, encode

_INDEX_BITS = 14
_RANK_BITS = 64 - _INDEX_BITS
_REGISTERS = 1 << _INDEX_BITS
# Up to here a set of hashes is smaller than the registers, and exact.
_MOST_HASHES = 200

# Values; or with approx=True their hashes, and then the registers.
State = set[Any] | bytearray


class Distinct(Conditional):
    """The number of different values in a field.

    With approx=True a group takes at most 16 KB, and the standard error is 0.8%.

    Example: mr summarize -i logs --by day 'visitors=Distinct("ip")'
    """

    def __init__(self, field: str, approx: bool = False, *, where: Where | None = None) -> None:
        self.fields = (field_name(field),)
        self.approx = flag("approx", approx)
        self._restrict(where)

    def start(self) -> State:
        return set()

    def add(self, state: State, record: Record, times: int = 1) -> State:
        value = record[0]
        if self.approx:
            value = hash64(encode(value))
        return self.merge(state, {value})

    def merge(self, a: State, b: State) -> State:
        if isinstance(a, bytearray):
            return bytearray(map(max, a, b)) if isinstance(b, bytearray) else _marked(a, b)
        if isinstance(b, bytearray):
            return _marked(b, a)
        larger, smaller = (a, b) if len(a) >= len(b) else (b, a)
        larger |= smaller
        if self.approx and len(larger) > _MOST_HASHES:
            return _marked(bytearray(_REGISTERS), larger)
        return larger

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return "int"

    def finish(self, key: Any, state: State) -> int:
        return len(state) if isinstance(state, set) else _estimate(state)


def _marked(registers: bytearray, hashes: set[int]) -> bytearray:
    for value in hashes:
        rest, index = divmod(value, _REGISTERS)
        registers[index] = max(registers[index], _RANK_BITS - rest.bit_length() + 1)
    return registers


def _estimate(registers: bytearray) -> int:
    """Ertl's estimator, which needs no bias table where many registers are still empty."""
    counts = Counter(registers)
    empty, weight = counts[0] / _REGISTERS, 1.0
    correction = empty
    while empty := empty * empty:
        correction += empty * weight
        weight *= 2
    filled = math.fsum(count * 2.0**-rank for rank, count in counts.items() if rank)
    return round(_REGISTERS**2 / (2 * math.log(2)) / (_REGISTERS * correction + filled))
