"""Hold records in Arrow arrays, each distinct value once, until they fill the task's memory."""

import sys
from collections.abc import Iterator, Sequence
from math import prod

from mr_arrow.counting import counted, size_of
from mr_arrow.mapping import ColumnMapper, Dictionary
from mr_arrow.vectors import Array, Columns, call, concatenated, joined, number, numbers_in, pa
from mrcore import decode
from mrcore.seams import Batch, Step, Task
from mrcore.streaming.plan import Key

# Arrays of so many records stay in the processor's cache, and malloc reuses their pages.
RECORDS_AT_ONCE = 1 << 16
# The most records in a `Counted` batch. Small batches let Python reuse their memory.
_MAPPED_AT_ONCE = 1 << 14
# What a value takes while pyarrow hashes or sorts it, beyond its bytes.
_ARROW_COST = 48
# What an encoded record takes while it is grouped: in itself, for each set of fields, and in
# pyarrow's hash tables if it differs from all the others.
_RECORD_COST = 24
_CODE_COST = 8
_DISTINCT_COST = 100
# Each pass hashes the known values again, so it waits for this many new ones per known one.
_NEW_PER_KNOWN = 8


def size_in_arrow(values: Array) -> int:
    size: int = values.buffers()[2].size + _ARROW_COST * len(values)
    return size


class _Values:
    """The distinct values so far, in the order in which they came, and those yet to be hashed."""

    def __init__(self, room: int) -> None:
        self.distinct: Array = pa.nulls(0, pa.binary())
        self.waiting: list[Array] = []
        self._room = room
        self._length = self._size = 0

    def add(self, values: Array) -> bool:
        """Add values, and tell whether it is time to hash those that wait."""
        self.waiting.append(values)
        self._length += len(values)
        self._size += size_in_arrow(values)
        enough = max(RECORDS_AT_ONCE, _NEW_PER_KNOWN * len(self.distinct))
        return self._length >= enough or self._size > self._room

    def hashed(self, kernel: str) -> Array:
        """Call a kernel on the distinct values, followed by those that wait."""
        values = pa.chunked_array([self.distinct, *self.waiting])
        self.waiting = []
        self._length = self._size = 0
        return call(kernel, values)


class ArrayCounter:
    """Counts equal records. They become Python texts only when it is flushed."""

    def __init__(self, keys: Sequence[Key], step: Step, task: Task) -> None:
        self._keys = keys
        self._step = step
        self._room = task.memory
        self._start()

    def _start(self) -> None:
        self._records = _Values(self._room // 4)
        self._times: Array = pa.nulls(0, pa.int64())

    def add(self, columns: Columns) -> Iterator[Batch]:
        """Add records. Yield all so far if they fill the memory."""
        if self._records.add(joined(columns)):
            self._count()
            if self._size_of(self._records.distinct) > self._room:
                yield from self.close()

    def close(self) -> Iterator[Batch]:
        """Yield the records that have been added, and start again."""
        if self._records.waiting:
            self._count()
        records, times = self._records.distinct, self._times
        self._start()
        yield from self.batches(records, times)

    def _count(self) -> None:
        counts = self._records.hashed("value_counts")
        self._records.distinct, times = counts.field(0), counts.field(1)
        # The earlier records lead, and each has just been counted once more.
        known = len(self._times)
        sums = call("add", times.slice(0, known), call("subtract", self._times, number(1)))
        self._times = pa.concat_arrays([sums, times.slice(known)])

    def batches(self, records: Array, times: Array) -> Iterator[Batch]:
        """Yield records that occur so many `times`, in batches that fit the task's memory."""
        pieces = -(-self._size_of(records) // self._room)
        step = max(1, min(_MAPPED_AT_ONCE, -(-len(records) // max(1, pieces))))
        for start in range(0, len(records), step):
            values = concatenated(records.slice(start, step), b"\t")
            yield counted(self._keys, decode(values), numbers_in(times.slice(start, step)))

    def _size_of(self, records: Array) -> int:
        return size_of(len(records), records.nbytes, self._keys, self._step)


class ArrayEncoder:
    """Gives each record a code for each set of fields, and maps them when it is flushed."""

    def __init__(self, keys: Sequence[Key], mapper: ColumnMapper, step: Step, task: Task) -> None:
        self._keys = keys
        self._mapper = mapper
        self._step = step
        self._room = task.memory
        self._start()

    def _start(self) -> None:
        field_sets = self._mapper.field_sets
        self._encoders = [
            _Encoder([key for key in self._keys if key in own], self._room // 4 // len(field_sets))
            for own in field_sets
        ]
        self._records = self._values_size = 0
        # The most distinct records that the values so far can make.
        self._combinations = sys.maxsize

    def _measure(self) -> None:
        values = [(encoder.values.distinct, encoder.keys) for encoder in self._encoders]
        self._combinations = prod(len(distinct) or sys.maxsize for distinct, _ in values)
        # A value makes about half the objects that a record does, but as many copies.
        self._values_size = sum(
            size_of(len(distinct) // 2, distinct.nbytes, keys, self._step)
            for distinct, keys in values
        )

    def add(self, columns: Columns) -> Iterator[Batch]:
        """Add records. Yield all so far if they fill the memory."""
        by_key = dict(zip(self._keys, columns, strict=True))
        self._records += len(columns[0])
        for encoder in self._encoders:
            if encoder.add(joined([by_key[key] for key in encoder.keys])):
                self._measure()
        size = (_RECORD_COST + _CODE_COST * len(self._encoders)) * self._records
        size += _DISTINCT_COST * min(self._records, self._combinations) + self._values_size
        if size > self._room:
            yield from self.close()

    def close(self) -> Iterator[Batch]:
        """Yield the records that have been added, and start again."""
        if self._records:
            yield self._mapper.mapped(self._take_dictionaries())

    def _take_dictionaries(self) -> list[Dictionary]:
        """Return the dictionaries and start again, so that they are freed before the fold."""
        dictionaries = [encoder.dictionary() for encoder in self._encoders]
        self._start()
        return dictionaries


class _Encoder:
    """Numbers the distinct values of some fields."""

    def __init__(self, keys: Sequence[Key], room: int) -> None:
        self.keys = keys
        self.values = _Values(room)
        self._codes: list[Array] = []

    def add(self, values: Array) -> bool:
        """Add values, and tell whether all so far now have their codes."""
        is_due = self.values.add(values)
        if is_due:
            self._encode()
        return is_due

    def dictionary(self) -> Dictionary:
        if self.values.waiting:
            self._encode()
        return Dictionary(self.keys, self.values.distinct, pa.concat_arrays(self._codes))

    def _encode(self) -> None:
        known = len(self.values.distinct)
        chunks = self.values.hashed("dictionary_encode").chunks
        self.values.distinct = chunks[-1].dictionary
        self._codes.append(pa.concat_arrays([chunk.indices for chunk in chunks]).slice(known))
