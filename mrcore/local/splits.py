"""Divide input files among map tasks."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from mrcore import wire
from mrcore.stages.plan import Layout, Source
from mrcore.storage import files
from mrcore.storage.inputs import InputFile, Pipe

# Logs shrink about this much, which matters only to how evenly tasks are filled.
_COMPRESSION_RATIO = 10


class FileSplit(NamedTuple):
    source: int
    path: str
    # The name that messages use.
    label: str
    size: int
    # Where whole lines start and end in a plain file. None is the end of any file.
    start: int = 0
    end: int | None = None
    pipe: Pipe | None = None
    # Lines before the file's first, in the log that it was copied from, and lines to pass over.
    omitted: int = 0
    skip: int = 0
    # A plain file is known not to be compressed. One of this run's own needs no cleaning either.
    plain: bool = False
    own: bool = False

    @classmethod
    def whole(cls, source: int, file: InputFile) -> "FileSplit":
        return cls(source, file.path, file.path, file.size, pipe=file.pipe, plain=file.plain)

    @classmethod
    def of_own(cls, path: str, label: str) -> "FileSplit":
        return cls(0, path, label, os.path.getsize(path), plain=True, own=True)

    def blocks(
        self, layout: Layout, size: int, advance: Callable[[int], None], careful: bool
    ) -> Iterator[bytes]:
        chunks = self.pipe.chunks() if self.pipe else self._chunks(size, advance, careful)
        if self.own:
            return wire.whole_lines(chunks)
        return files.as_blocks(chunks, layout, self.label, at_start=self.start == 0)

    def _chunks(self, size: int, advance: Callable[[int], None], careful: bool) -> Iterator[bytes]:
        with files.open_file(self.path) as file:
            done = file.seek(self.start)
            for chunk in (
                files.read_stream(file, self.label, size, careful=careful, plain=self.plain)
                if self.end is None
                else files.read_range(file, self.start, self.end, size)
            ):
                advance(file.tell() - done)
                done = file.tell()
                yield chunk


class Division(NamedTuple):
    tasks: int
    smallest: int
    largest: int


def divide(
    whole: Iterable[FileSplit], sources: Sequence[Source], division: Division
) -> list[list[FileSplit]]:
    """Fill tasks evenly and in input order: cut large files, and put small ones together."""
    can_cut = [source.layout.splittable for source in sources]
    weighed = [(split, _is_compressed(split)) for split in whole if split.size or split.pipe]
    total = sum(split.size * (_COMPRESSION_RATIO if packed else 1) for split, packed in weighed)
    rounds = max(1, -(-total // (division.tasks * division.largest)))
    share = max(division.smallest, -(-total // (division.tasks * rounds)))

    tasks: dict[int, list[FileSplit]] = {}
    filled = 0
    for split, packed in weighed:
        cuttable = can_cut[split.source] and not (packed or split.pipe or split.skip)
        for piece in _cut(split, -filled % share or share, share) if cuttable else [split]:
            weight = piece.size * (_COMPRESSION_RATIO if packed else 1)
            tasks.setdefault((filled + weight // 2) // share, []).append(piece)
            filled += weight
    return list(tasks.values())


def _is_compressed(split: FileSplit) -> bool:
    if split.plain or split.pipe or not split.size:
        return False
    with files.open_file(split.path) as file:
        return files.compression_of(file.read(files.MAGIC_LENGTH)) is not None


def _cut(split: FileSplit, first: int, share: int) -> Iterator[FileSplit]:
    start = 0
    if first < split.size:
        with files.open_file(split.path) as file:
            for target in range(first, split.size, share):
                if target <= start:
                    continue
                file.seek(target - 1)
                if not file.readline(wire.LINE_LIMIT).endswith(b"\n") or file.tell() >= split.size:
                    break
                yield split._replace(start=start, end=file.tell(), size=file.tell() - start)
                start = file.tell()
    # A log may grow as we read. Its last split goes on to the end that it has by then.
    yield split._replace(start=start, size=split.size - start)
