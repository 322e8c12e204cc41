"""Count equal records within a task's memory, and hand them on as `Counted` batches."""

import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any

from mrcore import decode
from mrcore.seams import Counted, Step, Task

# What a distinct record takes on its way through the mapper and the fold: in itself, for each
# field, and for each byte.
_RECORD_COST = 400
_FIELD_COST = 120
_BYTE_COST = 6


class RecordCounter:
    """Counts records by their TAB-separated values, in the order in which they first came.

    The values are all texts, or all bytes. A method that adds records returns the batch of those so
    far, if they have filled the task's memory.
    """

    def __init__(self, keys: Sequence[int | str], step: Step, task: Task) -> None:
        fields = len(keys) + len(step.mappers[0].derivations) + len(step.mapped)
        self.keys = keys
        self.room = task.memory
        self.cost = _RECORD_COST + _FIELD_COST * fields
        self._counts: Counter[Any] = Counter()
        self._size = 0

    def add(self, columns: Sequence[Sequence[Any]]) -> Iterator[Counted]:
        """Add the records in these columns."""
        before = len(self._counts)
        if len(columns) == 1:
            self._counts.update(columns[0])
        else:
            self._counts.update(map(_tab_for(columns[0][0]).join, zip(*columns, strict=True)))
        return self._flush_if_full(before)

    def add_counted(self, records: Sequence[bytes], times: Iterable[int]) -> Iterator[Counted]:
        """Add distinct records, each so many `times`."""
        before = len(self._counts)
        totals = map(operator.add, times, map(self._counts.get, records, repeat(0)))
        dict.update(self._counts, zip(records, totals, strict=True))
        return self._flush_if_full(before)

    def _flush_if_full(self, before: int) -> Iterator[Counted]:
        fresh = len(self._counts) - before
        length = sum(map(len, islice(reversed(self._counts), fresh)))
        self._size += self.cost * fresh + _BYTE_COST * length
        return self.close() if self._size > self.room else iter(())

    def close(self) -> Iterator[Counted]:
        """Yield the records that have been counted, and start again."""
        if not self._counts:
            return
        joined = _tab_for(next(iter(self._counts))).join(self._counts)
        cells = (joined if isinstance(joined, str) else decode(joined)).split("\t")
        times = list(self._counts.values())
        del joined
        self._counts = Counter()
        self._size = 0
        width = len(self.keys)
        yield Counted({key: cells[i::width] for i, key in enumerate(self.keys)}, times)


def _tab_for(value: str | bytes) -> Any:
    return "\t" if isinstance(value, str) else b"\t"
