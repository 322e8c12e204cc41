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


def counted(keys: Sequence[int | str], values: str, times: Sequence[int]) -> Counted:
    """Make a batch of records whose values are all joined by TAB."""
    cells = values.split("\t")
    return Counted({key: cells[i :: len(keys)] for i, key in enumerate(keys)}, times)


class ValueCounter:
    """Counts the values of one column, which are all texts or all bytes. It needs no pyarrow."""

    def __init__(self, key: int, step: Step, task: Task) -> None:
        self._keys = [key]
        self._step = step
        self._room = task.memory
        self._counts: Counter[Any] = Counter()
        self._size = 0

    def add(self, columns: Sequence[Sequence[Any]]) -> Iterator[Counted]:
        """Add the only one of these columns. Yield all so far if they fill the task's memory."""
        before = len(self._counts)
        self._counts.update(columns[0])
        fresh = len(self._counts) - before
        length = sum(map(len, islice(reversed(self._counts), fresh)))
        self._size += size_of(fresh, length, self._keys, self._step)
        if self._size > self._room:
            yield from self.close()

    def close(self) -> Iterator[Counted]:
        """Yield the values that have been counted, and start again."""
        values, times = list(self._counts), list(self._counts.values())
        self._counts = Counter()
        self._size = 0
        if values and isinstance(values[0], bytes):
            values = decode(b"\t".join(values)).split("\t")
        if values:
            yield Counted({self._keys[0]: values}, times)
