"""Divide input files among map tasks."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import attrs

from mrcore.model import wire
from mrcore.seams import Split, Step

# Logs shrink about this much, which matters only to how evenly tasks are filled.
_COMPRESSION_RATIO = 10


class Division(NamedTuple):
    """How many tasks can run at once, and the least and most bytes of input for one."""

    tasks: int
    smallest: int
    largest: int


def weight(split: Split, packed: bool) -> int:
    """Return about how many bytes a split has once it is unpacked."""
    return split.size * (_COMPRESSION_RATIO if packed else 1)


def divide(whole: Iterable[Split], step: Step, division: Division) -> list[list[Split]]:
    """Fill tasks evenly and in input order: cut large files, and put small ones together."""
    can_cut = [bound.layout.splittable for bound in step.mappers]
    weighed = [(split, split.is_packed()) for split in whole if split.size or split.is_pipe]
    total = sum(weight(split, packed) for split, packed in weighed)
    rounds = max(1, -(-total // (division.tasks * division.largest)))
    share = max(division.smallest, -(-total // (division.tasks * rounds)))

    tasks: dict[int, list[Split]] = {}
    filled = 0
    for split, packed in weighed:
        cuttable = can_cut[split.source] and split.can_be_cut and not packed
        for piece in _cut(split, -filled % share or share, share) if cuttable else [split]:
            tasks.setdefault((filled + weight(piece, packed) // 2) // share, []).append(piece)
            filled += weight(piece, packed)
    return list(tasks.values())


def _cut(split: Split, first: int, share: int) -> Iterator[Split]:
    """Cut a split between lines: after about `first` bytes, and then after each `share`."""
    start, stop = split.start, split.start + split.size
    for target in range(start + first, stop, share):
        if target <= start:
            continue
        with split.store.open(split.file, target - 1) as stream:
            rest = stream.readline(wire.LINE_LIMIT)
        if not rest.endswith(b"\n") or (end := target - 1 + len(rest)) >= stop:
            break
        yield attrs.evolve(split, start=start, end=end)
        start = end
    yield attrs.evolve(split, start=start)
