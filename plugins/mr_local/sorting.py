"""An external sort: map tasks spill sorted runs, and reduce tasks merge key ranges of them.

Lines are held as Latin-1 text, which has the order of the bytes and which Python sorts fastest.
"""

import os
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import IO, NamedTuple

from mrcore.model import wire
from mrcore.storage.scratch import scratch_directory

_LINE_OVERHEAD = 70
_SEARCH_BUFFER = 64 << 10
_LARGEST_RUN = 48 << 20
_LARGEST_CHUNK = 128 << 10
_MOST_RUNS_MERGED = 512
_LINES_PER_WRITE = 512


class SortedRun(NamedTuple):
    """Sorted lines of one partition, in a stretch of a spill file."""

    path: str
    start: int
    end: int
    lines: int
    longest: int


def _as_lines(block: bytes) -> list[str]:
    return block.decode("latin-1").split("\n")[:-1]


def _as_block(lines: list[str]) -> bytes:
    return "\n".join([*lines, ""]).encode("latin-1")


def _write_run(file: IO[bytes], batches: Iterable[list[str]]) -> SortedRun:
    start = file.tell()
    total = longest = 0
    for lines in batches:
        for first in range(0, len(lines), _LINES_PER_WRITE):
            some = lines[first : first + _LINES_PER_WRITE]
            longest = max(longest, max(map(len, some)))
            file.write(_as_block(some))
        total += len(lines)
    return SortedRun(file.name, start, file.tell(), total, longest)


class Spiller:
    """Buffers a map task's lines, and spills them as a sorted run for each partition."""

    def __init__(self, prefix: str, partitions: int, key_fields: int, memory: int) -> None:
        self.runs: dict[int, list[SortedRun]] = {}
        self._paths = (f"{prefix}-{number}" for number in count())
        self._partitions, self._key_fields = partitions, key_fields
        # Runs that fit the processor's cache sort faster than fewer, larger ones.
        self._room = min(memory // 2, _LARGEST_RUN)
        self._lines: list[str] = []
        self._used = 0

    def write(self, block: bytes) -> None:
        lines = _as_lines(block)
        self._lines += lines
        self._used += len(block) + _LINE_OVERHEAD * len(lines)
        if self._used > self._room:
            self.spill()

    def spill(self) -> None:
        if not self._lines:
            return
        self._lines.sort()
        with open(next(self._paths), "wb") as file:
            for partition, lines in self._partitioned().items():
                self.runs.setdefault(partition, []).append(_write_run(file, [lines]))
        self._lines, self._used = [], 0

    def _partitioned(self) -> dict[int, list[str]]:
        """Divide the sorted lines among the partitions, hashing each key once."""
        if self._partitions == 1:
            return {0: self._lines}
        partitions: dict[int, list[str]] = {}
        prefix, lines = "\n", list[str]()
        for line in self._lines:
            if not line.startswith(prefix):
                cells = line.split("\t", self._key_fields)
                key = "\t".join(cells[: self._key_fields])
                prefix = key + "\t"
                partition = zlib.crc32(key.encode("latin-1")) % self._partitions
                lines = partitions.setdefault(partition, [])
            lines.append(line)
        return partitions


def _line_start(file: IO[bytes], run: SortedRun, offset: int) -> int:
    """Move to the first line that starts at or after `offset`, and return where that is."""
    file.seek(max(offset - 1, run.start))
    if offset > run.start:
        # The line of an aggregator's state may be megabytes long, and is not worth holding.
        while file.readline(_SEARCH_BUFFER)[-1:] not in (b"\n", b""):
            pass
    return file.tell()


def key_ranges(runs: Sequence[SortedRun], key_fields: int, wanted: int) -> list[bytes]:
    """Choose lines that cut the runs into ranges of about equal size, between groups."""
    step = max(1, sum(run.end - run.start for run in runs) // (wanted * 100))
    samples: list[bytes] = []
    offset = step // 2
    for run in runs:
        with open(run.path, "rb", _SEARCH_BUFFER) as file:
            start, key = -1, b""
            while offset < run.end - run.start:
                if run.start + offset > start:
                    start = _line_start(file, run, run.start + offset)
                    key = _key_of(file.readline()[:-1], key_fields) if start < run.end else b""
                if key:
                    samples.append(key)
                offset += step
        offset -= run.end - run.start
    samples.sort()
    return sorted({samples[len(samples) * i // wanted] for i in range(1, wanted) if samples})


def _key_of(line: bytes, key_fields: int) -> bytes:
    cells = line.split(b"\t", key_fields)
    return line[: -len(cells[-1]) or None] if cells[key_fields:] else line


def narrowed(run: SortedRun, low: bytes | None, high: bytes | None) -> SortedRun:
    """Return the part of a run from `low` up to, and without, `high`."""
    with open(run.path, "rb", _SEARCH_BUFFER) as file:

        def first_from(bound: bytes) -> int:
            def reached(offset: int) -> bool:
                if _line_start(file, run, offset) >= run.end:
                    return True
                return file.readline(len(bound) + 1).removesuffix(b"\n") >= bound

            offset = run.start + bisect_right(range(run.start, run.end), False, key=reached)
            return _line_start(file, run, offset)

        start = run.start if low is None else first_from(low)
        end = run.end if high is None else first_from(high)
    lines = 1 + run.lines * (end - start) // (run.end - run.start)
    return run._replace(start=start, end=end, lines=lines)


def blocks_of(run: SortedRun) -> Iterator[bytes]:
    """Read a run as blocks of whole lines, to send to another machine."""
    return wire.whole_lines(_chunks(run, _LARGEST_CHUNK))


def save_runs(blocks: Iterable[bytes], path: str) -> list[SortedRun]:
    """Write blocks from `blocks_of` to a file, and return the runs that they make there.

    They may come in any order. A block continues a run if it sorts after the one before it.
    """
    runs: list[SortedRun] = []
    last = b""
    with open(path, "wb") as file:
        for block in blocks:
            lines = block.split(b"\n")[:-1]
            start = file.tell()
            file.write(block)
            run = SortedRun(path, start, file.tell(), len(lines), max(map(len, lines)))
            if runs and last <= lines[0]:
                before = runs.pop()
                longest = max(before.longest, run.longest)
                run = SortedRun(path, before.start, run.end, before.lines + run.lines, longest)
            runs.append(run)
            last = lines[-1]
    return runs


def _chunks(run: SortedRun, size: int) -> Iterator[bytes]:
    for offset in range(run.start, run.end, size):
        with open(run.path, "rb", buffering=0) as file:
            chunk = os.pread(file.fileno(), min(size, run.end - offset), offset)
        yield chunk


def merge(runs: Sequence[SortedRun], memory: int, prefix: str) -> Iterator[bytes]:
    """Yield the runs' lines in sorted blocks. If memory is short, some first merge on disk."""
    runs = [run for run in runs if run.end > run.start]
    if not runs:
        return
    longest = max(run.longest for run in runs)
    at_once = max(2, min(_MOST_RUNS_MERGED, memory // (4 * longest + 4096)))
    for number in count():
        if len(runs) <= at_once:
            break
        taken = runs[: min(at_once, len(runs) - at_once + 1)]
        with open(f"{prefix}-{number}", "wb") as file:
            runs = [*runs[len(taken) :], _write_run(file, _merged_lines(taken, memory))]
        for run in taken:
            if run.path.startswith(prefix + "-"):
                os.unlink(run.path)
    for lines in _merged_lines(runs, memory):
        for first in range(0, len(lines), _LINES_PER_WRITE):
            yield _as_block(lines[first : first + _LINES_PER_WRITE])


def _merged_lines(runs: Sequence[SortedRun], memory: int) -> Iterator[list[str]]:
    """Merge a batch at a time: `sort` finds the runs in a batch and merges them in C."""
    readers = [_RunReader(run, memory // (4 * len(runs))) for run in runs]
    while readers := [reader for reader in readers if reader.refill()]:
        bound = min(reader.lines[-1] for reader in readers)
        batch: list[str] = []
        for reader in readers:
            cut = bisect_right(reader.lines, bound)
            batch += reader.lines[:cut]
            del reader.lines[:cut]
        batch.sort()
        yield batch


class _RunReader:
    """Holds the next lines of a run. No file stays open, so any number of runs can be merged."""

    def __init__(self, run: SortedRun, memory: int) -> None:
        size = run.end - run.start
        chunk = memory * size // (size + _LINE_OVERHEAD * run.lines)
        self._blocks = wire.whole_lines(_chunks(run, max(64, min(chunk, _LARGEST_CHUNK))))
        self._low = 0
        self.lines: list[str] = []

    def refill(self) -> bool:
        """Read more lines if few are left, and tell whether there are any."""
        if len(self.lines) <= self._low and (block := next(self._blocks, None)):
            fresh = _as_lines(block)
            self._low = len(fresh) // 2
            self.lines += fresh
        return bool(self.lines)


def sorted_lines(blocks: Iterable[bytes], memory: int) -> Iterator[bytes]:
    """Sort blocks of whole lines as bytes, spilling what does not fit `memory`."""
    with scratch_directory() as scratch:
        spiller = Spiller(os.path.join(scratch, "run"), 1, 1, memory)
        for block in blocks:
            spiller.write(block)
        spiller.spill()
        yield from merge(spiller.runs.get(0, []), memory, os.path.join(scratch, "merged"))
