"""Checksums that identify a log, whatever it is called and however it is compressed."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple
from zlib import crc32

REMEMBERED_LINES = 16
# Each stretch is a share of what precedes it. So they are few however often a log is appended,
# and yet most of a shorter copy can be checked.
_SHORTEST_STRETCH = 1024
_STRETCH_SHARE = 4
_LAST_LINES_SEEN = 256
_FEWEST_TIMESTAMPS = 4
_CLOSEST_SAMPLES = 256

# A time of day, or a time since the epoch.
find_timestamp = re.compile(rb"\d\d:\d\d:\d\d|\b1\d{9}").search
# The same with its date, which a later log does not repeat.
_find_moment = re.compile(
    rb"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d[-/]\w{2,3}[-/]\d{4}|[A-Z][a-z]{2} [ \d]?\d)"
    rb'[T:\s,"]+\d\d:\d\d:\d\d(?:[.,]\d+)?|\b1\d{9,}'
).search


class Fingerprint(NamedTuple):
    """Identifies the imported lines of a log, after decompression and cleaning.

    The names of the fields are keys of `_sources.json`.
    """

    # The CRC of each of the first lines, by which the log is looked up.
    head: Sequence[int] = ()
    # The length and CRC of consecutive stretches, which together are all the whole lines taken.
    stretches: Sequence[tuple[int, int]] = ()
    # The CRC of a last line that was taken though it had no LF.
    tail: int | None = None
    # The CRC of some lines near the end. They give the log away when its start has been cut off.
    last: Sequence[int] = ()
    # The CRC of some lines on the way, for when both ends have been cut off.
    middle: Sequence[int] = ()
    # The CRC of the times of all those lines, which an edit of every line leaves as they are.
    moments: Sequence[int] = ()

    @property
    def length(self) -> int:
        return sum(length for length, _ in self.stretches)

    @property
    def key(self) -> tuple[int, ...]:
        """Return the checksums by which the log is looked up."""
        return tuple(self.head or ([] if self.tail is None else [self.tail]))


def joined(pieces: Sequence[Fingerprint]) -> Fingerprint:
    """Return the fingerprint of a log, given those of its splits in order."""
    moments = list(dict.fromkeys(moment for piece in pieces for moment in piece.moments))
    return Fingerprint(
        head=[crc for piece in pieces for crc in piece.head][:REMEMBERED_LINES],
        stretches=[stretch for piece in pieces for stretch in piece.stretches],
        tail=pieces[-1].tail,
        last=[crc for piece in pieces for crc in piece.last][-REMEMBERED_LINES:],
        middle=_thinned([crc for piece in pieces for crc in piece.middle], REMEMBERED_LINES),
        moments=_thinned(moments, 3 * REMEMBERED_LINES),
    )


def _thinned(items: list[int], most: int) -> list[int]:
    """Return at most `most` items, evenly spaced."""
    return items[:: 1 + len(items) // (most + 1)]


class _Line(NamedTuple):
    """Holds the checksums of a sampled line and of its dated timestamp."""

    crc: int
    moment: int | None

    @classmethod
    def of(cls, line: bytes) -> "_Line":
        return cls(crc32(line), moment_of(line))


class Fingerprinter:
    """Computes a fingerprint as a log is read.

    It extends an `earlier` one when given the log from its start, or begins at byte `offset`.
    """

    def __init__(self, earlier: Fingerprint | None = None, offset: int = 0) -> None:
        earlier = earlier or Fingerprint()
        self._head: list[_Line] = []
        self._middle: list[_Line] = []
        self._step = self._until_sample = _CLOSEST_SAMPLES
        self._known = earlier.length
        *self._closed, (self._length, self._crc) = earlier.stretches or [(0, 0)]
        self._start = offset + sum(length for length, _ in self._closed)
        self._recent: deque[bytes] = deque(maxlen=2)
        self._tail: int | None = None

    def watch(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the blocks unchanged, and add each to the fingerprint."""
        for block in blocks:
            if block.endswith(b"\n"):
                self._head += map(_Line.of, first_lines(block, REMEMBERED_LINES - len(self._head)))
                self._sample(block)
                self._extend(memoryview(block)[self._known :])
                self._known = max(0, self._known - len(block))
                self._recent.append(block)
            else:
                self._tail = crc32(block)
            yield block

    def _sample(self, block: bytes) -> None:
        """Sample lines at even steps, which double whenever there are too many samples."""
        while (place := self._until_sample) < len(block):
            start, end = block.rfind(b"\n", 0, place) + 1, block.index(b"\n", place)
            self._middle.append(_Line.of(block[start:end]))
            if len(self._middle) > REMEMBERED_LINES:
                self._middle = self._middle[::2]
                self._step *= 2
            self._until_sample = end + self._step
        self._until_sample -= len(block)

    def _extend(self, data: memoryview) -> None:
        """Add bytes to the last stretch, and start another whenever it is full."""
        while data:
            room = max(_SHORTEST_STRETCH, self._start // _STRETCH_SHARE) - self._length
            if room > 0:
                self._length += len(data[:room])
                self._crc = crc32(data[:room], self._crc)
                data = data[room:]
            else:
                self._closed.append((self._length, self._crc))
                self._start += self._length
                self._length = self._crc = 0

    def result(self) -> Fingerprint:
        lines = b"".join(self._recent).rsplit(b"\n", _LAST_LINES_SEEN)[-_LAST_LINES_SEEN:-1]
        # The lines of a stack trace, which have no timestamp, come again in any log.
        lines = list(filter(find_timestamp, lines)) if has_timestamps(lines) else lines
        last = list(map(_Line.of, lines[-REMEMBERED_LINES:]))
        middle = [line for line in self._middle if line not in (*self._head, *last)]
        moments = (line.moment for line in (*self._head, *middle, *last))
        return Fingerprint(
            head=[line.crc for line in self._head],
            stretches=[*self._closed, (self._length, self._crc)],
            tail=self._tail,
            last=[line.crc for line in last],
            middle=[line.crc for line in middle],
            moments=[moment for moment in dict.fromkeys(moments) if moment is not None],
        )


def moment_of(line: bytes) -> int | None:
    """Return the checksum of a line's dated timestamp, if it has one."""
    found = _find_moment(line)
    return crc32(found[0]) if found else None


def first_lines(block: bytes, count: int) -> list[bytes]:
    return block.split(b"\n", count)[:-1] if count else []


def has_timestamps(lines: Sequence[bytes]) -> bool:
    """Return whether these lines are of a log that writes timestamps."""
    timestamped = sum(1 for line in lines if find_timestamp(line))
    return timestamped >= _FEWEST_TIMESTAMPS or 0 < len(lines) <= timestamped * 2


class Cursor:
    """Takes exact amounts from a stream of blocks."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = iter(blocks)
        self._pending = b""

    def take(self, length: int) -> Iterator[bytes]:
        while length:
            block = self._pending or next(self._blocks, b"")
            if not block:
                return
            block, self._pending = block[:length], block[length:]
            length -= len(block)
            yield block

    def skip(self, length: int) -> "Cursor":
        for _ in self.take(length):
            pass
        return self

    def rest(self) -> Iterator[bytes]:
        if self._pending:
            yield self._pending
        yield from self._blocks


class Relation(Enum):
    """Tells how a file compares with what was imported from a log."""

    SAME = auto()
    GROWN = auto()
    # It agrees as far as can be told, which is not within its last stretch.
    SHORTER = auto()
    DIFFERENT = auto()


class Comparison(NamedTuple):
    """Holds the result of `compare`."""

    relation: Relation
    # Of a file that holds it all: the whole lines taken, and the bytes of a `tail` after them.
    lines: int = 0
    tail_length: int = 0


def compare(taken: Fingerprint, blocks: Iterable[bytes]) -> Comparison:
    """Compare a file's blocks with the fingerprint of a log."""
    cursor = Cursor(blocks)
    lines = 0
    for length, expected in taken.stretches:
        seen = crc = 0
        for block in cursor.take(length):
            seen += len(block)
            lines += block.count(b"\n")
            crc = crc32(block, crc)
        if crc != expected:
            return Comparison(Relation.SHORTER if seen < length else Relation.DIFFERENT)
    more = next(cursor.rest(), b"")
    if not more or crc32(more) == taken.tail:
        return Comparison(Relation.SAME, lines, len(more))
    if taken.tail is None:
        return Comparison(Relation.GROWN, lines)
    crc = 0
    for length, byte in enumerate(more.partition(b"\n")[0], 1):
        crc = crc32(bytes([byte]), crc)
        if crc == taken.tail:
            return Comparison(Relation.GROWN, lines, length)
    return Comparison(Relation.DIFFERENT)


def checksum(blocks: Iterable[bytes]) -> tuple[int, int]:
    """Return the length and the CRC of some blocks."""
    length = crc = 0
    for block in blocks:
        length += len(block)
        crc = crc32(block, crc)
    return length, crc
