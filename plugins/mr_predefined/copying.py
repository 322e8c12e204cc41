"""Reducers that copy records: all of them, or a group's first or last."""

from collections.abc import Iterator, Sequence
from typing import Any

from mr_predefined.arguments import field_or_position, whole_number
from mr_predefined.columns import extremes, sort_keys
from mrcore import (
    Emitted,
    Groups,
    Names,
    Record,
    Reducer,
    batched,
    decode,
    passthrough,
    sort_key,
    texts,
)
from mrcore.model import true_text

# A record's sort key and its texts.
Kept = tuple[bytes, tuple[str, ...]] | None


class CopyReduce(Reducer):
    """Emit `copy` fields of every record, after skipping `skip`.

    The records come in sorted order, so this sorts.

    Example: mr run --map 'CopyMap(9)' --reduce 'CopyReduce(2, 3)' -i logs
    """

    def __init__(self, copy: int = 1, skip: int | str = 0) -> None:
        self.copy = whole_number("copy", copy, 1)
        self.skip = field_or_position("skip", skip)

    def bind(self, input_names: Names) -> Sequence[str]:
        return input_names.span(self.skip, self.copy)

    @passthrough
    def reduce(self, key: Any, records: Iterator[Record]) -> Emitted:
        return records


@true_text.takes_marked
class UniqueReduce(Reducer):
    """Emit each group's last record in line order, with all its fields.

    Line order compares whole lines as bytes, and is not the order of the file.

    Example: mr run --map 'PickMap("ip", "ua")' --reduce UniqueReduce -i logs
    """

    _keeps_last = True

    def bind(self, input_names: Names) -> Sequence[str]:
        return input_names

    def start(self) -> Kept:
        return None

    def add(self, state: Kept, record: Record, times: int = 1) -> Kept:
        return self.merge(state, (sort_key(record), texts(record)))

    @batched
    def _states(self, groups: Groups) -> list[Kept] | Groups:
        if self.order:
            return groups  # It is part of a record's `sort_key`.
        lines = extremes(groups, sort_keys(groups), self._keeps_last)
        return [(line, tuple(decode(line).split("\t"))) for line in lines]

    def merge(self, a: Kept, b: Kept) -> Kept:
        return (max if self._keeps_last else min)(a, b) if a and b else a or b

    def finish(self, key: Any, state: Kept) -> Emitted:
        return state[1] if state else None


@true_text.takes_marked
class UniqueFirstReduce(UniqueReduce):
    """Emit `copy` fields of each group's first record in line order, after skipping `skip`.

    Line order compares whole lines as bytes, and is not the order of the file.

    Example: mr run --map 'PickMap("ip", "day")' --reduce 'UniqueFirstReduce(2)' -i logs
    """

    _keeps_last = False

    def __init__(self, copy: int = 1, skip: int | str = 0) -> None:
        self.copy = whole_number("copy", copy, 1)
        self.skip = field_or_position("skip", skip)

    def bind(self, input_names: Names) -> Sequence[str]:
        self.first = input_names.position(self.skip)
        return input_names.span(self.skip, self.copy)

    def finish(self, key: Any, state: Kept) -> Emitted:
        return state[1][self.first : self.first + self.copy] if state else None
