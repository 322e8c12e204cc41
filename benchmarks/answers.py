"""Read results, work out the expected ones without the product, and compare the two."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from commands import BenchmarkError

_REQUEST_COLUMN = 4
_GET = re.compile(rb"GET\s+(\S+)\s")
_PATH = re.compile(rb"[A-Za-z_-]+ +(?:\w+://[^/ ]*)?(/[^? ]*)")


def parts(dataset: Path) -> list[Path]:
    return sorted(dataset.glob("part-*"))


def lines(path: Path) -> Iterator[bytes]:
    """The lines of a file, or of a dataset's part files."""
    for name in parts(path) if path.is_dir() else [path]:
        with open(name, "rb") as file:
            yield from file


def top_files(dataset: Path) -> list[bytes]:
    """What examples/top_file.py should give."""
    matches = map(_GET.search, _requests(dataset))
    return _top_ten(Counter(match[1] for match in matches if match))


def top_paths(dataset: Path) -> list[bytes]:
    """Unlike top_file, `--by path` takes every method and leaves out the query."""
    matches = map(_PATH.match, _requests(dataset))
    return _top_ten(Counter(match[1] if match else b"" for match in matches))


def first_field_counts(records: Iterable[bytes]) -> list[bytes]:
    counts = Counter(line.partition(b"\t")[0] for line in records)
    return [b"%s\t%d\n" % pair for pair in counts.items()]


def check_same(ours: Iterable[bytes], expected: Iterable[bytes]) -> None:
    number = 0
    for number, (got, wanted) in enumerate(itertools.zip_longest(ours, expected), 1):
        if got != wanted:
            raise BenchmarkError(f"the answers differ at line {number}:\n  {got!r}\n  {wanted!r}")
    if not number:
        raise BenchmarkError("both answers are empty, which shows nothing")


def check_sorted_copy(output: Path, expected: Iterable[bytes]) -> None:
    """The same lines, in byte order; checked in constant memory, whatever the size."""
    if sum(map(hash, lines(output))) != sum(map(hash, expected)):
        raise BenchmarkError("the output does not hold the expected lines")
    for before, after in itertools.pairwise(line[:-1] for line in lines(output)):
        if before > after:
            raise BenchmarkError(f"the output is out of order:\n  {before!r}\n  {after!r}")


def _requests(dataset: Path) -> Iterator[bytes]:
    return (line.split(b"\t", _REQUEST_COLUMN + 1)[_REQUEST_COLUMN] for line in lines(dataset))


def _top_ten(counts: Counter[bytes]) -> list[bytes]:
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return [b"%s\t%d\n" % pair for pair in ranked[:10]]
