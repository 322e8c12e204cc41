"""Take a wrapper off the lines of a log: one line at a time, or a block at once."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

from mrcore.model import true_text, wire
from mrcore.model.block_parsing import (
    BlockParser,
    PatternParser,
    count_lines,
    declined_lines,
    lines_with,
)
from mrcore.model.capabilities import capability
from mrcore.model.importer import Format, Importer, block_parser_of, preset, reads_by_line
from mrcore.model.table_parsing import TableParser

# The field in which a wrapper keeps the time of its line.
_TIMESTAMP = "timestamp"
# How far a record's start is looked for, from a place to cut a file.
_MOST_BLOCKS_SEARCHED = 8

# An importer's `record_start`.
RecordFinder = Callable[[Iterator[bytes], Iterator[bytes]], tuple[int, object] | None]


class Unwrapped(NamedTuple):
    """The lines within a block, their times, and which were declined and so are left blank."""

    block: bytes
    times: Sequence[str]
    declined: Sequence[int] = ()


class _NeedsEarlierLines(Exception):
    """An importer cannot start at a record without the lines before it."""


class Unwrapper:
    """Gives the line that each record of a wrapper holds, and the time that it was logged."""

    def __init__(self, wrapper: Importer) -> None:
        self.wrapper = wrapper
        names = wrapper.names
        self._payload = names.index(wrapper.payload)
        self._timestamp = names.index(_TIMESTAMP) if _TIMESTAMP in names else None
        self._parser = cache(self._own_parser)
        # A wrapper may give the block within and its times itself, with no column of lines between.
        describes = ("parse", "read", "block_parser", "unwrapped", "dated")
        self._unwrap_block = capability(wrapper, "unwrap_block", describes) or self._by_columns

    def line(self, row: Sequence[str]) -> str:
        """Return the line within a record."""
        return self.wrapper.unwrapped(row[self._payload])

    def time(self, row: Sequence[str]) -> str:
        """Return a record's timestamp, or an empty text."""
        return "" if self._timestamp is None else self.wrapper.dated(row[self._timestamp])

    def whole_records(self, first: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
        """Yield a block, and then further ones for as long as the wrapper is inside a record."""
        yield first
        while self.wrapper.inside_record and (block := next(rest, None)) is not None:
            yield block

    def unwrap(self, block: bytes, with_time: bool = False) -> Unwrapped | None:
        """Take the wrapper off a block. Return None if that must be done a line at a time."""
        found = self._unwrap_block(block, with_time)
        if found is None:
            return None
        within = Unwrapped(*found)
        is_odd = true_text.has_marks(within.block) or needs_escaping([within.times])
        return None if is_odd else within

    def _by_columns(self, block: bytes, with_time: bool) -> Unwrapped | None:
        """Take the wrapper off a block with the wrapper's block parser."""
        positions = [self._payload]
        if with_time and self._timestamp is not None:
            positions.append(self._timestamp)
        outer = self._parser(*sorted(positions))
        found = outer(block) if outer else None
        if found is None:
            return None
        by_position = dict(zip(sorted(positions), found, strict=True))
        declined = declined_lines(found[0])
        lines = self._texts(by_position[self._payload], declined, "unwrapped")
        within = wire.encode("\n".join([*lines, ""]))
        if count_lines(within) != len(lines):
            return None
        times: Sequence[str] = ()
        if with_time:
            timestamps = by_position[positions[-1]] if positions[1:] else [""] * len(lines)
            times = self._texts(timestamps, declined, "dated")
        return Unwrapped(within, times, declined)

    def unwrap_all(self, block: bytes, with_time: bool = False) -> Unwrapped | None:
        """Do as `unwrap` does, but return None if any line is declined."""
        is_plain = block.endswith(b"\n") and b"\r" not in block
        found = self.unwrap(block, with_time) if is_plain else None
        return None if found is None or found.declined else found

    def block_parser(self, inner: BlockParser | None, with_time: bool) -> BlockParser | None:
        """Return a parser of wrapped blocks: the `inner` parser's columns, and then the time."""
        if inner is None or self._parser(self._payload) is None:
            return None
        return _WrappedParser(self, inner, with_time)

    def starts_record(self, inner: Importer, line: bytes) -> bool:
        """Tell whether a wrapped line starts a record that the `inner` importer can read alone."""
        if reads_by_line(self.wrapper) and not self.wrapper.splittable:
            return False  # It keeps a state, so it must get its lines in order.
        within = self.unwrap_all(line)
        if within is None:
            return False
        try:
            return inner.record_start(iter(_refuse, b""), iter([within.block])) == (0, None)
        except _NeedsEarlierLines:
            return False

    def lines_to_finish(self, before: Iterable[bytes], after: Iterable[bytes]) -> int | None:
        """Return how many lines of `after` the wrapper needs to end the lines that it has begun."""
        if reads_by_line(self.wrapper):
            return 0
        found = self.wrapper.record_start(iter(before), iter(after))
        return found[0] if found else None

    def record_start(
        self, inner: Importer, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Find a line at which both the wrapper and the `inner` importer start a record."""
        lines = io.BytesIO(b"".join(islice(after, _MOST_BLOCKS_SEARCHED))).readlines()
        passed = 0
        while passed < len(lines):
            more = self.lines_to_finish(before, map(lines.__getitem__, range(passed, len(lines))))
            if more is None:
                return None
            passed += more
            if passed < len(lines) and self.starts_record(inner, lines[passed]):
                return passed, None
            before = iter(lines[passed : passed + 1])
            passed += 1
        return None

    def _own_parser(self, *wanted: int) -> BlockParser | None:
        if reads_by_line(self.wrapper):
            return block_parser_of(self.wrapper, wanted)
        # A wrapper that joins lines declines each block in which it would.
        offer = capability(self.wrapper, "block_parser", ("parse", "read"))
        parser: BlockParser | None = offer(wanted) if offer else None
        return parser

    def _texts(self, column: Sequence[Any], declined: Sequence[int], method: str) -> Sequence[str]:
        """Put a column through a method of the wrapper, with a blank for each declined line."""
        if declined:
            column = list(column)
            for index in declined:
                column[index] = ""
        if getattr(type(self.wrapper), method) is getattr(Importer, method):
            return column
        convert: Callable[[str], str] = getattr(self.wrapper, method)
        return list(map(convert, column))


class _WrappedParser:
    """Gives the lines within a block to the block parser of their own format."""

    def __init__(self, unwrapper: Unwrapper, inner: BlockParser, with_time: bool) -> None:
        self._unwrapper = unwrapper
        self._inner = inner
        self._with_time = with_time
        self.is_trusted = is_trusted(inner)

    def __call__(self, block: bytes) -> list[Any] | None:
        within = self._unwrapper.unwrap(block, self._with_time)
        parsed = self._inner(within.block) if within else None
        if within is None or parsed is None:
            return None
        columns: list[Any] = list(parsed)
        if declined := [*within.declined, *lines_with(within.block, b"\t\r")]:
            columns[0] = list(columns[0])
            for index in declined:
                columns[0][index] = None
        return [*columns, within.times] if self._with_time else columns


def record_finder(
    format: Format, names: tuple[str, ...], modified: float | None
) -> RecordFinder | None:
    """Return a function that says where a file which is not `splittable` can be cut, if any."""
    if format.is_binary or format.options["encoding"] != "utf-8":
        return None
    importer = format.build(names)
    wrapper = format.wrapper.build() if format.wrapper else None
    unsplittable = [each for each in (importer, wrapper) if each and not each.splittable]
    for each in unsplittable:
        preset(each, "file_modified", modified)
        # Where `read` is the plain one, any state between lines is kept by `parse`.
        describes = ("parse", "read") if reads_by_line(each) else ("read",)
        if not capability(each, "record_start", describes):
            return None
    if wrapper is None or importer.splittable:
        return unsplittable[0].record_start if unsplittable else None
    return partial(Unwrapper(wrapper).record_start, importer)


def is_trusted(parser: BlockParser) -> bool:
    """Tell whether a block parser's columns need no checking, which it may declare itself.

    They have an item for each line, and only a line with a TAB or CR gives a value to be escaped.
    """
    return type(parser) in (PatternParser, TableParser) or getattr(parser, "is_trusted", False)


def needs_escaping(columns: Sequence[Sequence[Any]]) -> bool:
    """Tell whether some value is not a text that a batch can hold as it is."""
    try:
        text = "\0".join(["\0".join(filter(None, column)) for column in columns])
    except TypeError:
        return True  # A value that is not text yet.
    return true_text.MARK in text or not wire.needs_no_escape(text)


def _refuse() -> bytes:
    raise _NeedsEarlierLines
