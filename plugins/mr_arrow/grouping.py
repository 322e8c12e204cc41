"""Gather columns, parse their timestamps, and count their equal records, all with pyarrow."""

from collections.abc import Iterator, Sequence

from mr_arrow.counting import counted, size_of
from mr_arrow.times import SessionThinner, TimeRounder, TimestampReader, parses_every_time
from mr_arrow.vectors import (
    Array,
    Columns,
    as_digits,
    call,
    column_of,
    concatenated,
    joined,
    keep,
    kernels,
    number,
    numbers_in,
    one_value,
    pa,
    take,
)
from mrcore import decode
from mrcore.model.derived import TIME
from mrcore.seams import Counted, Step, Task
from mrcore.streaming.selection import Selector

# What a record takes while pyarrow hashes or sorts it, beyond its bytes.
_ARROW_COST = 48
# Arrays of so many records stay in the processor's cache, and malloc reuses their pages.
_RECORDS_AT_ONCE = 1 << 16
# Each count hashes the distinct records again, so it waits for this many times as many new ones.
_NEW_PER_KNOWN = 8
_MOST_LENGTHS = 32
_EMPTY = one_value(b"")[0]


class Grouper:
    """Counts equal records.

    Records whose timestamp could be parsed here are counted with their time in its place.
    """

    def __init__(self, step: Step, task: Task) -> None:
        bound = step.mappers[0]
        fields = Selector(bound, task).fields
        self.timestamps = TimestampReader.of(bound, fields, task)
        self.rounder = TimeRounder.of(bound, fields)
        self.sessions = SessionThinner.of(step, fields)
        if self.sessions and self.timestamps and self.timestamps.companion is not None:
            self.timestamps = None
        self._parses_every_time = parses_every_time(bound)
        self._wanted = bound.wanted
        self._room = task.memory // 8
        self._pieces: list[Columns] = []
        self._size = self._records = 0
        self._as_stored = ArrayCounter(self._wanted, step, task)
        timed = [self.timestamps.position, *self.timestamps.fallbacks] if self.timestamps else []
        # The places among the wanted columns of the timestamp and its fallbacks, and of the others.
        self._timed = list(map(self._wanted.index, timed))
        self._others = [place for place in range(len(self._wanted)) if place not in self._timed]
        time = self.sessions.field if self.sessions else TIME
        self._with_time = ArrayCounter([*(self._wanted[i] for i in self._others), time], step, task)

    def add(self, columns: Columns) -> Iterator[Counted]:
        """Add the records in these columns, which are arrays or lists."""
        columns = [each if isinstance(each, pa.Array) else column_of(each) for each in columns]
        if not self.timestamps:
            yield from self._as_stored.add(joined(columns))
            return
        if self._timed[1:]:
            _coalesce(columns, self._timed)
        self._pieces.append(columns)
        self._size += sum(map(_size_in_arrow, columns))
        self._records += len(columns[0])
        if self._size > self._room or self._records >= _RECORDS_AT_ONCE:
            yield from self._count()

    def close(self) -> Iterator[Counted]:
        """Yield all the records that have not been yielded yet."""
        yield from self._count()
        yield from self._as_stored.close()
        yield from self._with_time.close()

    def _count(self) -> Iterator[Counted]:
        pieces = list(zip(*self._pieces, strict=True))
        self._pieces = []
        self._size = self._records = 0
        if not (pieces and self.timestamps):
            return
        columns = list(map(pa.concat_arrays, pieces))
        del pieces
        place = self._timed[0]
        if self.timestamps.companion is None:
            for alike in _by_length(columns, place):
                yield from self._count_with_times(alike, place)
            return
        companions = columns[self._wanted.index(self.timestamps.companion)]
        for value in call("unique", companions):
            has_value = call("equal", companions, value)
            for alike in _by_length([keep(column, has_value) for column in columns], place):
                yield from self._count_with_times(alike, place, decode(value.as_py()))

    def _count_with_times(self, columns: Columns, place: int, *companion: str) -> Iterator[Counted]:
        """Count records whose timestamps are in the column at `place`."""
        assert self.timestamps is not None
        is_read, seconds, notes = self.timestamps.read(columns[place], *companion)
        if is_read.false_count:
            unread = call("invert", is_read)
            yield from self._as_stored.add(joined([keep(column, unread) for column in columns]))
            columns = [keep(column, is_read) for column in columns]
        if not len(seconds):
            return
        if self._parses_every_time:
            self.timestamps.count_notes(columns[place], notes)
        elif call("max", notes).as_py():
            # Only the core knows which records pass the filter, so it has to count their notes.
            # It gets one timestamp for all those that have the same note and rounded time.
            if self.rounder:
                kinds = joined([self.rounder.rounded(seconds), as_digits(notes)])
                firsts = call("index_in", kinds, options=kernels.SetLookupOptions(kinds))
                columns[place] = take(columns[place], firsts)
            yield from self._as_stored.add(joined(columns))
            return
        others = [columns[place] for place in self._others]
        if self.sessions:
            yield from self._with_time.batches(*self.sessions.thinned(others, seconds))
        else:
            times = self.rounder.rounded(seconds) if self.rounder else as_digits(seconds)
            yield from self._with_time.add(joined([*others, times]))


def _size_in_arrow(values: Array) -> int:
    size: int = values.buffers()[2].size + _ARROW_COST * len(values)
    return size


def _by_length(columns: Columns, place: int) -> Iterator[Columns]:
    """Divide records by the length of one field, as timestamps that drop final zeros differ."""
    lengths = call("binary_length", columns[place])
    distinct = call("unique", lengths)
    if not 1 < len(distinct) <= _MOST_LENGTHS:
        yield columns
        return
    for length in distinct:
        has_length = call("equal", lengths, length)
        yield [keep(column, has_length) for column in columns]


def _coalesce(columns: Columns, places: Sequence[int]) -> None:
    """Put in the first of these columns the first value that is not empty, and empty the others."""
    first, *fallbacks = places
    for place in fallbacks:
        is_empty = call("equal", columns[first], _EMPTY)
        columns[first] = call("if_else", is_empty, columns[place], columns[first])
        columns[place] = pa.repeat(_EMPTY, len(is_empty))


class ArrayCounter:
    """Counts equal records in Arrow arrays. They become Python texts only when it is flushed."""

    def __init__(self, keys: Sequence[int | str], step: Step, task: Task) -> None:
        self._keys = keys
        self._step = step
        self._room = task.memory
        self._records: Array = None
        self._times: Array = None
        # The records that wait to be counted, with their number and size.
        self._waiting: list[Array] = []
        self._length = self._size = 0

    def add(self, records: Array) -> Iterator[Counted]:
        """Add records whose values are joined by TAB. Yield all so far if they fill the memory."""
        self._waiting.append(records)
        self._length += len(records)
        self._size += _size_in_arrow(records)
        enough = max(_RECORDS_AT_ONCE, _NEW_PER_KNOWN * len(self._records or ()))
        if self._length >= enough or self._size > self._room // 4:
            self._count()
            if self._size_of(self._records) > self._room:
                yield from self.close()

    def close(self) -> Iterator[Counted]:
        """Yield the records that have been added, and start again."""
        if self._waiting:
            self._count()
        records, times = self._records, self._times
        self._records = self._times = None
        if records is not None:
            yield from self.batches(records, times)

    def _count(self) -> None:
        earlier = [] if self._records is None else [self._records]
        counts = call("value_counts", pa.chunked_array([*earlier, *self._waiting]))
        self._waiting = []
        self._length = self._size = 0
        records, times = counts.field(0), counts.field(1)
        if earlier:
            # Values come in the order in which they were first met, so the earlier ones lead.
            known = len(self._records)
            sums = call("add", times.slice(0, known), call("subtract", self._times, number(1)))
            times = pa.concat_arrays([sums, times.slice(known)])
        self._records, self._times = records, times

    def batches(self, records: Array, times: Array) -> Iterator[Counted]:
        """Yield records that occur so many `times`, in batches that fit the task's memory."""
        pieces = -(-self._size_of(records) // self._room)
        step = max(1, -(-len(records) // max(1, pieces)))
        for start in range(0, len(records), step):
            values = concatenated(records.slice(start, step), b"\t")
            yield counted(self._keys, decode(values), numbers_in(times.slice(start, step)))

    def _size_of(self, records: Array) -> int:
        return size_of(len(records), records.nbytes, self._keys, self._step)
