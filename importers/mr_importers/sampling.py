"""Samples of a file's first lines, from which its fields and its format are told."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from mrcore import Unparsable

# Within the first megabyte, which is all that can be seen of a pipe or a file on HDFS.
_SAMPLE_CHARACTERS = 250_000


class StatusMessage(Unparsable):
    """A line that is no record, but that a format's program writes among its records.

    It is rejected like any other, but detection does not hold it against the format.
    """


class Sample(NamedTuple):
    """The first lines of a file, with the clues that settle a close call."""

    lines: Sequence[str]
    file: str = ""
    # The fields that the question names.
    fields: Collection[str] = ()


def first_lines(lines: Iterator[str], most: int) -> list[str]:
    """Return a sample to take field names from, which is the same wherever the file lies."""
    sample = []
    size = 0
    for line in islice(lines, most):
        sample.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS:
            break
    return sample
