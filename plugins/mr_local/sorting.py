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
    start, total, longest = file.tell(), 0, 0
    for lines in batches:
        for first in range(0, len(lines), _LINES_PER_WRITE):
            some = lines[first : first + _LINES_PER_WRITE]
            longest = max(longest, max(map(len, some)))
            file.write(_as_block(some))
        total += len(lines)
    return SortedRun(file.name, start, file.tell(), total, longest)


class Spiller:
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


def _line_from(file: IO[bytes], run: SortedRun, offset: int) -> tuple[int, bytes | None]:
    """The first line that starts at or after `offset`, and where it starts."""
    file.seek(max(offset - 1, run.start))
    if offset > run.start:
        file.readline()
    start = file.tell()
    return start, file.readline()[:-1] if start < run.end else None


def key_ranges(runs: Sequence[SortedRun], key_fields: int, wanted: int) -> list[bytes]:
    """Choose lines that cut the runs into ranges of about equal size, between groups."""
    step = max(1, sum(run.end - run.start for run in runs) // (wanted * 100))
    samples, offset = [], step // 2
    for run in runs:
        with open(run.path, "rb") as file:
            while offset < run.end - run.start:
                if line := _line_from(file, run, run.start + offset)[1]:
                    cells = line.split(b"\t", key_fields)
                    samples.append(line[: -len(cells[-1]) or None] if cells[key_fields:] else line)
                offset += step
        offset -= run.end - run.start
    samples.sort()
    return sorted({samples[len(samples) * i // wanted] for i in range(1, wanted) if samples})


def narrowed(run: SortedRun, low: bytes | None, high: bytes | None) -> SortedRun:
    """The part of a run from `low` up to, and without, `high`."""
    with open(run.path, "rb") as file:

        def first_from(bound: bytes) -> int:
            def reached(offset: int) -> bool:
                line = _line_from(file, run, offset)[1]
                return line is None or line >= bound

            offset = run.start + bisect_right(range(run.start, run.end), False, key=reached)
            return _line_from(file, run, offset)[0]

        start = run.start if low is None else first_from(low)
        end = run.end if high is None else first_from(high)
    lines = 1 + run.lines * (end - start) // (run.end - run.start)
    return run._replace(start=start, end=end, lines=lines)


def merge(runs: Sequence[SortedRun], memory: int, prefix: str) -> Iterator[bytes]:
    """Sorted blocks. When the runs are too many for memory, some are first merged on disk."""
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
    heads = [(_Head(run, memory // (4 * len(runs)))) for run in runs]
    while heads := [head for head in heads if head.refill()]:
        bound = min(head.lines[-1] for head in heads)
        batch: list[str] = []
        for head in heads:
            cut = bisect_right(head.lines, bound)
            batch += head.lines[:cut]
            del head.lines[:cut]
        batch.sort()
        yield batch


class _Head:
    """The next lines of a run. No file stays open, so that any number of runs can be merged."""

    def __init__(self, run: SortedRun, memory: int) -> None:
        size = run.end - run.start
        chunk = memory * size // (size + _LINE_OVERHEAD * run.lines)
        self._blocks = wire.whole_lines(self._chunks(run, max(64, min(chunk, _LARGEST_CHUNK))))
        self._low = 0
        self.lines: list[str] = []

    @staticmethod
    def _chunks(run: SortedRun, size: int) -> Iterator[bytes]:
        for offset in range(run.start, run.end, size):
            with open(run.path, "rb", buffering=0) as file:
                chunk = os.pread(file.fileno(), min(size, run.end - offset), offset)
            yield chunk

    def refill(self) -> bool:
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
