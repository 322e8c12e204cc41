"""Records of several lines, such as a message and its stack trace."""

import re
from collections.abc import Callable, Iterator, Sequence

import attrs

from mrcore import Importer, Unparsable, WrongFormat, format_option

Item = Sequence[str] | Unparsable | None

MULTILINE_HINT = f"if it continues the record above, add {format_option(multiline=True)}"

# Short lines take many times the room of their text.
_MOST_LINES = 100_000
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


@attrs.define(slots=False)
class Multiline(Importer):
    """A format with `--multiline`: a line that `parse` refuses joins the record before it."""

    multiline: bool = attrs.field(
        default=False,
        kw_only=True,
        metadata={"help": "Join a line that starts no record to the last field of the one before."},
    )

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

    def _read_joined(self, lines: Iterator[str]) -> Iterator[Item]:
        """Yield each record with its further lines, once the next one's first line is read."""
        items = self._items(lines)
        for _, held in items:
            more: list[str] = []
            for line, item in items:
                if isinstance(held, Sequence) and (not line or isinstance(item, Unparsable)):
                    more.append(line)
                    if re.match(_STARTS_WITH_TIMESTAMP, line):
                        self.note(_JOINED_A_RECORD)
                    if len(more) >= _MOST_LINES:
                        raise WrongFormat(f"a record has over {_MOST_LINES:,} lines")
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
        """Return a record with further lines added to its last visible field."""
        # Blank lines at the end only set records apart.
        text = "\n".join(more).rstrip("\n")
        if not isinstance(item, Sequence) or not text:
            return item
        last = sum(not name.startswith("_mr_") for name in self.names) - 1
        return [*item[:last], f"{item[last]}\n{text}", *item[last + 1 :]]
