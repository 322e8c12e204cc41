"""Divide input files among map tasks."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import attrs

from mrcore.model import wire
from mrcore.seams import Layout, Split, Step

# Logs shrink about this much, which matters only to how evenly tasks are filled.
_COMPRESSION_RATIO = 10
# How much of what precedes a cut an importer may read, where reading it means fetching it twice.
_MOST_FETCHED = 1 << 20


class _TooFar(Exception):
    """To cut a remote file here, most of it would have to pass through this process."""


class Division(NamedTuple):
    """How many tasks can run at once, the bytes that are worth a task, and the most for one."""

    tasks: int
    smallest: int
    largest: int


def weight(split: Split, packed: bool) -> int:
    """Return about how many bytes a split has once it is unpacked."""
    return split.size * (_COMPRESSION_RATIO if packed else 1)


def divide(whole: Iterable[Split], step: Step, division: Division) -> list[list[Split]]:
    """Fill tasks evenly and in input order: cut large files, and put small ones together."""
    layouts = [bound.layout for bound in step.mappers]
    weighed = [(split, split.is_packed()) for split in whole if split.size or split.is_pipe]
    total = sum(weight(split, packed) for split, packed in weighed)
    rounds = max(1, -(-total // (division.tasks * division.largest)))
    shares = min(division.tasks * rounds, -(-total // division.smallest))
    share = -(-total // shares) if shares else 1

    tasks: dict[int, list[Split]] = {}
    filled = 0
    for split, packed in weighed:
        first = -filled % share or share
        pieces: Iterable[Split] = [split]
        if split.can_be_cut and not packed and split.size > first:
            pieces = _cut(split, layouts[split.source], first, share)
        for piece in pieces:
            tasks.setdefault((filled + weight(piece, packed) // 2) // share, []).append(piece)
            filled += weight(piece, packed)
    return list(tasks.values())


def _cut(split: Split, layout: Layout, first: int, share: int) -> Iterator[Split]:
    """Cut a split between records: after about `first` bytes, and then after each `share`."""
    finder = None
    if not layout.splittable:
        if not split.start:
            finder = layout.record_finder(split.file.modified)
        if finder is None:
            yield split
            return
    start, stop, state = split.start, split.start + split.size, split.state
    for target in range(start + first, stop, share):
        if target <= start:
            continue
        end, next_state = _after_lines(split, target - 1, 1), None
        if finder and end is not None:
            end, next_state = _next_record(split, finder, start, end)
        if end is None or end >= stop:
            break
        yield attrs.evolve(split, start=start, end=end, state=state)
        start, state = end, next_state
    yield attrs.evolve(split, start=start, state=state)


def _next_record(
    split: Split, finder: Callable[..., tuple[int, object] | None], start: int, place: int
) -> tuple[int | None, object]:
    """Return the offset of a record at or after `place`, if any, and the importer's state there."""
    most = None if split.store.name == "file" else _MOST_FETCHED
    with (
        closing(_blocks(split, start, place, most)) as before,
        closing(_blocks(split, place, split.file.size, None)) as after,
    ):
        try:
            found = finder(before, after)
        except (_TooFar, wire.LineTooLong):
            found = None
    if found is None:
        return None, None
    lines, state = found
    return _after_lines(split, place, lines), state


def _blocks(split: Split, start: int, end: int, most: int | None) -> Generator[bytes, None, None]:
    """Yield a range of a file in blocks of clean lines, as a task would get them."""
    with split.store.open(split.file, start) as stream:
        sizes = (min(wire.BLOCK_SIZE, end - at) for at in range(start, end, wire.BLOCK_SIZE))
        size = 0
        for block in wire.input_blocks(map(stream.read, sizes), drop_bom=not start, drop_nuls=True):
            size += len(block)
            if most is not None and size > most:
                raise _TooFar
            yield block


def _after_lines(split: Split, offset: int, lines: int) -> int | None:
    """Return the offset that is so many line ends further on, or None if there are fewer."""
    with split.store.open(split.file, offset) as stream:
        for _ in range(lines):
            line = stream.readline(wire.LINE_LIMIT)
            if not line.endswith(b"\n"):
                return None
            offset += len(line)
    return offset
