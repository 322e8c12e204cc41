"""Records of several lines, such as a message and its stack trace."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import attrs

from mrcore import Importer, LinePattern, Unparsable, WrongFormat, decode, format_option
from mrcore.model.block_parsing import RecordParser, count_lines
from mrcore.model.importer import Format

Item = Sequence[str] | Unparsable | None

MULTILINE_HINT = f"if it continues the record above, add {format_option(multiline=True)}"

# Short lines take many times the room of their text.
MOST_LINES = 100_000
# A date in any usual order, a time of day or seconds since the epoch, perhaps after a level.
_STARTS_WITH_TIMESTAMP = (
    r"(?:\[?[A-Z]{1,8}\]?[ :]{1,5})?\[?(?:\d\d?:\d\d:\d\d|1\d{9}(?:\d{3})?\b|\d{4} \d\d:\d\d:"
    r"|(?:\d{1,4}[-/. ]\w{1,3}[-/. ]\d{1,4}|\d{6,8}|(?:\w{3},? )?\w{3} +\d\d?(?:,? \d{4})?)"
    r"[T :,_-]{1,2}\d\d?:\d\d)"
)
_JOINED_A_RECORD = (
    "lines that start with a timestamp were joined to the record above, since the format does not "
    "read them; if they are records, it must allow for them"
)


def lines_in(blocks: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines of some blocks, decoding no block before it is needed."""
    for block in blocks:
        yield from decode(block).removesuffix("\n").split("\n")


def comments_in(blocks: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines of some blocks that start with #, and decode no others."""
    for block in blocks:
        if b"#" in block:
            yield from map(decode, re.findall(rb"\n(#.*)", b"\n" + block))


class AlwaysMultiline(Importer):
    """A format in which a line that `parse` refuses joins the record before it."""

    multiline = True

    @property
    def splittable(self) -> bool:  # type: ignore[override]
        return not self.multiline

    @property
    def looks_ahead(self) -> bool:  # type: ignore[override]
        return self.multiline

    @property
    def read(self) -> Callable[[Iterator[str]], Iterator[Item]]:
        # The engine has a quicker way for an importer whose `read` is the plain one.
        return self._read_joined if self.multiline else super().read

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        for number, line in enumerate(islice(lines_in(after), MOST_LINES)):
            if line and self._starts_record(line):
                return number, None
        return None

    def _starts_record(self, line: str) -> bool:
        try:
            self._silent_twin.parse(line)
        except Unparsable:
            return False
        return True

    @cached_property
    def _silent_twin(self) -> Importer:
        """An importer that can try a line, with no effect on this one's notes."""
        return Format.of(self).build(self.names)

    def _parser_from(
        self, first_line: LinePattern | None, wanted: Sequence[int]
    ) -> RecordParser | None:
        """Return a record parser, given a pattern of just the lines that `parse` accepts."""
        parser = first_line.record_parser(wanted) if first_line and self.multiline else None
        if parser is None:
            return None
        # Only `read` refuses a record of too many lines.
        return lambda block: parser(block) if count_lines(block) < MOST_LINES else None

    def _read_joined(self, lines: Iterator[str]) -> Iterator[Item]:
        """Yield each record with its further lines, once the next one's first line is read."""
        items = self._items(lines)
        for _, held in items:
            more: list[str] = []
            for line, item in items:
                if isinstance(held, Sequence) and (not line or isinstance(item, Unparsable)):
                    more.append(line)
                    if len(more) >= MOST_LINES:
                        raise WrongFormat(f"a record has over {MOST_LINES:,} lines")
                else:
                    yield self._joined(held, more)
                    held, more = item, []
            yield self._joined(held, more)

    def _items(self, lines: Iterator[str]) -> Iterator[tuple[str, Item]]:
        for line in lines:
            try:
                yield line, self.parse(line) if line else None
            except Unparsable as reason:
                yield line, reason

    def _joined(self, item: Item, more: list[str]) -> Item:
        if not (more and isinstance(item, Sequence)):
            return item
        return self.join_lines(item, "\n" + "\n".join(more))

    def join_lines(self, record: Sequence[str], further: str) -> Sequence[str]:
        """Return a record with further lines added to its last visible field."""
        if missed := len(self._missed_start.findall(further)):
            self.notes[_JOINED_A_RECORD] += missed
        joined = list(record)
        # Blank lines at the end only set records apart.
        joined[self._last_field] += further.rstrip("\n")
        return joined

    @cached_property
    def _missed_start(self) -> re.Pattern[str]:
        """The pattern of a further line, with its LF, that looks as if it started a record."""
        return re.compile(rf"\n{_STARTS_WITH_TIMESTAMP}")

    @cached_property
    def _last_field(self) -> int:
        return sum(not name.startswith("_mr_") for name in self.names) - 1


@attrs.define(slots=False)
class Multiline(AlwaysMultiline):
    """A format that joins lines only with `--multiline`."""

    multiline: bool = attrs.field(
        default=False,
        kw_only=True,
        metadata={"help": "Join a line that starts no record to the last field of the one before."},
    )
