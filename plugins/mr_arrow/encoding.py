"""Dictionary-encoded columns, and their rows as `Groups`.

pyarrow does all that is done for each row. Python sees each distinct text, each group, and each
distinct pair of a group and the texts that one aggregator reads.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from mr_arrow.statistics import ArrowStatistics, Runs
from mr_arrow.vectors import Array, call, number, numbers, numbers_in, pa, paired, take
from mrcore import MISSING, Groups
from mrcore.model.projections import Projected, Projection

# What a group takes while it is folded, in itself and for each projection.
_GROUP_COST = 300
# What one of its distinct rows takes: for each column, and for each byte.
_CELL_COST = 150
_BYTE_COST = 6
# Statistics are computed unless there are this many rows for each possible (group, value) pair.
_FEW = 8


class Column(NamedTuple):
    """Each row's code, and the text that each code stands for. Every code is in use."""

    codes: Array
    texts: Sequence[str]

    def texts_of(self, codes: Array) -> list[str]:
        return list(map(self.texts.__getitem__, numbers_in(codes)))

    def sliced(self, start: int, length: int) -> "Column":
        encoded = call("dictionary_encode", self.codes.slice(start, length))
        return Column(encoded.indices, self.texts_of(encoded.dictionary))

    def without_repeats(self) -> "Column":
        """Merge the codes whose texts are equal, as when a field derives one value from two."""
        code_of: dict[str, int] = defaultdict(count().__next__)
        codes = numbers(map(code_of.__getitem__, self.texts), "i")
        if len(code_of) == len(self.texts):
            return self
        return Column(take(codes, self.codes), list(code_of))


def groups_of(
    columns: Mapping[str, Column],
    key: Sequence[str],
    projections: Sequence[Projection],
    memory: int,
) -> Iterator[tuple[list[str], dict[Projection, Projected]]]:
    """Yield the keys of groups, and the groups under each projection.

    If all that would not fit `memory`, it is done for one range of rows after another.
    """
    rows = len(next(iter(columns.values())).codes)
    group_numbers, key_texts = _distinct([columns[name] for name in key], rows)
    size = len(key_texts[0]) if key else 1
    runs = Runs(group_numbers, size)
    needed = _size_of(key_texts) + _GROUP_COST * size * (1 + len(projections))
    found: dict[Projection, Projected] = {}
    for projection in projections:
        own = {name: columns[name] for name in projection.names}
        if statistics := _statistics(runs, projection, own):
            found[projection] = statistics
        else:
            found[projection] = groups = _rows_of(group_numbers, size, own)
            needed += _size_of(list(groups.columns.values()))
    if needed <= memory or rows == 1:
        yield list(map("\t".join, zip(*key_texts, strict=True))) if key else [""], found
        return
    del group_numbers, key_texts, runs, found
    step = -(-rows // (needed // memory + 1))
    for start in range(0, rows, step):
        some = {name: column.sliced(start, step) for name, column in columns.items()}
        yield from groups_of(some, key, projections, memory)


def _statistics(
    runs: Runs, projection: Projection, columns: Mapping[str, Column]
) -> ArrowStatistics | None:
    """Return a projection as statistics, if it may be, and if its distinct rows could be many."""
    if projection.to_number is None:
        return None
    ((codes, texts),) = columns.values()
    if runs.size * len(texts) * _FEW < len(codes):
        return None
    values = [None if text in MISSING else projection.to_number(text) for text in texts]
    return ArrowStatistics.of(runs, codes, values)


def _rows_of(group_numbers: Array, size: int, columns: Mapping[str, Column]) -> Groups:
    """Return groups with only these columns, and with their equal rows counted."""
    codes, texts = _distinct(list(columns.values()), len(group_numbers))
    width = len(texts[0]) if texts else 1
    counts = call("value_counts", paired(group_numbers, codes, size, width))
    groups = call("divide", counts.field(0), number(width))
    codes = call("subtract", counts.field(0), call("multiply", groups, number(width)))
    by_name = {
        name: Column(codes, own).texts_of(codes) for name, own in zip(columns, texts, strict=True)
    }
    return Groups(size, numbers_in(groups), numbers_in(counts.field(1)), by_name)


def _distinct(columns: Sequence[Column], rows: int) -> tuple[Array, list[Sequence[str]]]:
    """Number the distinct rows from 0. Return each row's number, and the distinct rows' columns."""
    if len(columns) == 1:
        return columns[0].codes, [columns[0].texts]
    codes, size = pa.repeat(number(0, "i"), rows), 1
    if not columns:
        return codes, []
    for column in columns:
        pairs = call("dictionary_encode", paired(codes, column.codes, size, len(column.texts)))
        codes, size = pairs.indices, len(pairs.dictionary)
    # Numbers are given out in order, so the highest so far rises at each one's first row.
    ends = call("run_end_encode", call("cumulative_max", codes)).run_ends
    firsts = pa.concat_arrays([numbers([0], "i"), ends.slice(0, len(ends) - 1)])
    return codes, [column.texts_of(take(column.codes, firsts)) for column in columns]


def _size_of(columns: Sequence[Sequence[str]]) -> int:
    return sum(_CELL_COST * len(each) + _BYTE_COST * sum(map(len, each)) for each in columns)
