"""Take a wrapper off the lines of a log: one line at a time, or a block at once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mrcore.model import true_text, wire
from mrcore.model.block_parsing import BlockParser, count_lines, declined_lines, lines_with
from mrcore.model.capabilities import capability
from mrcore.model.importer import Importer, block_parser_of, reads_by_line

# The field in which a wrapper keeps the time of its line.
_TIMESTAMP = "timestamp"


class Unwrapper:
    """Gives the line that each record of a wrapper holds, and the time that it was logged."""

    def __init__(self, wrapper: Importer) -> None:
        self.wrapper = wrapper
        names = wrapper.names
        self._payload = names.index(wrapper.payload)
        self._timestamp = names.index(_TIMESTAMP) if _TIMESTAMP in names else None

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

    def block_parser(self, inner: BlockParser | None, with_time: bool) -> BlockParser | None:
        """Return a parser of wrapped blocks: the `inner` parser's columns, and then the time."""
        positions = [self._payload]
        if with_time and self._timestamp is not None:
            positions.append(self._timestamp)
        outer = self._own_parser(sorted(positions))
        if outer is None or inner is None:
            return None

        def parse(block: bytes) -> list[Any] | None:
            found = outer(block)
            if found is None:
                return None
            by_position = dict(zip(sorted(positions), found, strict=True))
            declined = declined_lines(found[0])
            lines = self._texts(by_position[self._payload], declined, "unwrapped")
            within = wire.encode("\n".join([*lines, ""]))
            is_plain = count_lines(within) == len(lines) and not true_text.has_marks(within)
            parsed = inner(within) if is_plain else None
            if parsed is None:
                return None
            columns: list[Any] = [list(parsed[0]), *parsed[1:]]
            for index in (*declined, *lines_with(within, b"\t\r")):
                columns[0][index] = None
            if with_time:
                timestamps = by_position[positions[-1]] if positions[1:] else [""] * len(lines)
                columns.append(self._texts(timestamps, declined, "dated"))
            return columns

        return parse

    def _own_parser(self, wanted: Sequence[int]) -> BlockParser | None:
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
