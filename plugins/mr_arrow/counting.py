"""Count equal records within a task's memory, and hand them on as `Counted` batches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from mrcore import decode
from mrcore.seams import Counted, Step, Task

# What a distinct record takes on its way through the mapper and the fold: in itself, for each
# field, and for each byte.
_RECORD_COST = 400
_FIELD_COST = 120
_BYTE_COST = 6


def size_of(records: int, length: int, keys: Sequence[int | str], step: Step) -> int:
    """Estimate the memory that distinct records of so many bytes in all will take to map."""
    fields = len(keys) + len(step.mappers[0].derivations) + len(step.mapped)
    return (_RECORD_COST + _FIELD_COST * fields) * records + _BYTE_COST * length


def counted(keys: Sequence[int | str], values: str, times: list[int]) -> Counted:
    """Make a batch of records whose values are all joined by TAB."""
    cells = values.split("\t")
    return Counted({key: cells[i :: len(keys)] for i, key in enumerate(keys)}, times)


class RecordCounter:
    """Counts records by their TAB-separated values, in the order in which they first came.

    The values are all texts, or all bytes.
    """

    def __init__(self, keys: Sequence[int | str], step: Step, task: Task) -> None:
        self._keys = keys
        self._step = step
        self._room = task.memory
        self._counts: Counter[Any] = Counter()
        self._size = 0

    def add(self, columns: Sequence[Sequence[Any]]) -> Iterator[Counted]:
        """Add the records in these columns. Yield all so far if they fill the task's memory."""
        before = len(self._counts)
        if len(columns) == 1:
            self._counts.update(columns[0])
        else:
            self._counts.update(map(_tab_for(columns[0][0]).join, zip(*columns, strict=True)))
        fresh = len(self._counts) - before
        length = sum(map(len, islice(reversed(self._counts), fresh)))
        self._size += size_of(fresh, length, self._keys, self._step)
        if self._size > self._room:
            yield from self.close()

    def close(self) -> Iterator[Counted]:
        """Yield the records that have been counted, and start again."""
        if not self._counts:
            return
        joined = _tab_for(next(iter(self._counts))).join(self._counts)
        times = list(self._counts.values())
        self._counts = Counter()
        self._size = 0
        yield counted(self._keys, joined if isinstance(joined, str) else decode(joined), times)


def _tab_for(value: str | bytes) -> Any:
    return "\t" if isinstance(value, str) else b"\t"
