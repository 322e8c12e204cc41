"""The format `app`: any log whose records start with a timestamp."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from mr_fields import WallClock, iso_seconds, record_time, timestamp_seconds
from mr_importers.apps.app_line import FIRST_LINE, LEVEL_ON_NEXT_LINE, USUAL_FIRST_LINE
from mr_importers.multiline import AlwaysMultiline
from mr_importers.sampling import Sample, first_lines
from mrcore import Derived, LinePattern, Unparsable, UsageError, format_option, time_zone
from mrcore.model.block_parsing import RecordParser
from mrcore.model.derived import YEAR

_CONTEXT = "_mr_context"
# The groups of each column. If several take part in a match, spaces join their texts.
_GROUPS = {
    "timestamp": ("timestamp",),
    "level": ("early_level", "level"),
    "message": ("message",),
    _CONTEXT: ("early_context", "context", "late_context"),
    YEAR: ("spark_year",),
}
# The groups that the pattern's own conditions refer to.
_ALWAYS_CAPTURED = ("early_level", "partial", "rest")

_UNREADABLE = (
    "the time is empty, since a timestamp lacks its date or year, or its order is unclear: "
    f"give {format_option('app', time_format=...)}"
)
_SAMPLE_LINES = 1000


@cache
def _first_line() -> re.Pattern[str]:
    return re.compile(FIRST_LINE, re.ASCII)


class App(AlwaysMultiline):
    """Any log whose records start with a timestamp, perhaps with a level nearby.

    It reads the usual logs of Python, Java, Go, Rust, PHP, Ruby and Node. A line that starts no
    record, as in a stack trace, joins the message before it. What stands between the timestamp and
    the level, or in one bracket with them, such as a thread or a logger, is the derived field
    "context".

    Example: mr import app --timezone Europe/Paris app.log* -o logs
    """

    name = "app"
    fields = ("timestamp", "level", "message")
    certainty = 1
    # Detection takes any other format that fits first.
    is_last_resort = True

    @cached_property
    def derived(self) -> Sequence[Derived]:  # type: ignore[override]
        context = Derived("context", (_CONTEXT,), str, alias=True, help="A thread or a logger.")
        return [context] if self.time_field or self.time_format else [context, self._time()]

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        """Name the fields. Only Spark's logs have the last, since it slows reading the time."""
        matches = map(_first_line().match, first_lines(lines, _SAMPLE_LINES))
        is_spark = any(match and match["spark_year"] for match in matches)
        return tuple(_GROUPS) if is_spark else tuple(_GROUPS)[:-1]

    def certainty_for(self, sample: Sample) -> int:
        """Refuse a text that merely has a date on one of its many lines."""
        matches = list(filter(None, map(_first_line().match, sample.lines)))
        has_levels = any(match["level"] or match["early_level"] for match in matches)
        return int(has_levels or len(matches) > 1 or len(sample.lines) <= 2)

    def parse(self, line: str) -> Sequence[str]:
        match = _first_line().match(line)
        if not match:
            raise Unparsable("the line has no timestamp, and follows no record that it could join")
        _, early_level, early, timestamp, year, _, context, level, late, message = match.groups("")
        record = (timestamp, early_level or level, message, _joined(early, context, late), year)
        return record[: len(self.names)]

    def join_lines(self, record: Sequence[str], further: str) -> Sequence[str]:
        timestamp, level, message, _, *rest = record
        if not level and (second := re.match(LEVEL_ON_NEXT_LINE, further)):
            # java.util.logging has the class and the method on the first line.
            return [timestamp, second[1], further[second.end() :].rstrip("\n"), message, *rest]
        return super().join_lines(record, further)

    def record_parser(self, wanted: Sequence[int]) -> RecordParser:
        """Return a parser that uses the usual pattern until a record needs the general one."""
        general = cache(lambda: self._parser_of(FIRST_LINE, wanted))
        usual = None if YEAR in self.names else self._parser_of(USUAL_FIRST_LINE, wanted)

        def parse_records(block: bytes) -> tuple[list[list[str]], list[str]] | None:
            nonlocal usual
            found = usual(block) if usual else None
            if found and not any(map(_first_line().match, "".join(found[1]).split("\n"))):
                return found
            found = general()(block)
            if found:
                usual = None
            return found

        return parse_records

    def _parser_of(self, first_line: str, wanted: Sequence[int]) -> RecordParser:
        """Return the record parser of a pattern, whose groups it merges into columns."""
        pattern = LinePattern(first_line, re.ASCII, within_line=True)
        columns = [
            [group for group in _GROUPS[self.names[position]] if group in pattern.fields]
            for position in wanted
        ]
        needed = {*_ALWAYS_CAPTURED, *(group for groups in columns for group in groups)}
        captured = [group for group in pattern.fields if group in needed]
        parser = self._parser_from(pattern, [pattern.fields.index(group) for group in captured])
        assert parser is not None

        def parse_records(block: bytes) -> tuple[list[list[str]], list[str]] | None:
            found = parser(block)
            if found is None:
                return None
            by_group = dict(zip(captured, found[0], strict=True))
            return [_merged(*(by_group[group] for group in groups)) for groups in columns], found[1]

        return parse_records

    def _time(self) -> Derived:
        if YEAR not in self.names:
            return record_time(("timestamp",), _seconds, self.timezone, unreadable=_UNREADABLE)
        needs = ("timestamp", YEAR)
        return record_time(needs, _spark_seconds, self.timezone, unreadable=_UNREADABLE)


def _merged(*columns: list[str]) -> list[str]:
    """Make one column of several, of which most are usually empty."""
    filled = [column for column in columns if any(column)] or [columns[0]]
    return filled[0] if len(filled) == 1 else list(map(_joined, *filled))


def _joined(*texts: str) -> str:
    return " ".join(filter(None, texts))


def _seconds(timestamp: str) -> int:
    """Read a timestamp, with the liberties that logging libraries take."""
    text = re.sub(r"(?<=\d:\d\d:\d\d):(?=\d{3})", ".", " ".join(timestamp.split()))
    rest, _, zone = text.rpartition(" ")
    if not re.fullmatch(r"[A-Z][a-z]+/\S+", zone):
        return timestamp_seconds(text)
    # PHP names its zone in full.
    clock = timestamp_seconds(rest)
    try:
        return clock.seconds(time_zone(zone)) if isinstance(clock, WallClock) else clock
    except UsageError:
        raise ValueError(timestamp) from None


def _spark_seconds(timestamp: str, year: str) -> int:
    return iso_seconds(f"20{timestamp}") if year else _seconds(timestamp)
