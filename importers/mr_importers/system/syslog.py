"""System logs."""

import copy
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, islice, tee
from typing import Any

import attrs

from mr_fields import iso_seconds, record_time
from mr_importers.multiline import MULTILINE_HINT, Multiline, lines_in
from mr_importers.sampling import first_lines
from mr_importers.system.syslog_header import (
    CRI_HINT,
    FIELDS,
    USUAL_YEARLESS_START,
    is_cri,
    line_patterns,
    split_syslog,
)
from mr_importers.system.syslog_years import (
    YEAR_OPTION,
    Calendar,
    dated_seconds,
    lacks_year,
    wall_clock,
)
from mrcore import (
    Derived,
    LinePattern,
    Noted,
    Unparsable,
    UsageError,
    decode,
    format_option,
    time_zone,
)
from mrcore.model.block_parsing import BlockParser, count_lines
from mrcore.model.derived import YEAR, Translated

_TIMESTAMP = FIELDS.index("timestamp")
_SAMPLE_LINES = 1000
_LEVELS = (
    *("SILLY", "TRACE", "VERBOSE", "DEBUG", "INFO", "NOTICE"),
    *("WARN", "WARNING", "ERROR", "SEVERE", "CRITICAL", "FATAL"),
)

_NO_HEADER = f"expected a syslog header, with a timestamp and a host; {MULTILINE_HINT}"
_NO_DATE = (
    f"the time is empty, since the timestamp is missing or no date of its year: check {YEAR_OPTION}"
)
_NO_YEAR = f"the time is empty, since the timestamp is missing or has no year: give {YEAR_OPTION}"
_BY_FILE_DATE = (
    "timestamps have no year, so it was taken from their file's date. "
    f"If that is wrong, give {YEAR_OPTION}"
)
_BY_FILE_DATE_AND_TZ = (
    "timestamps have no year or zone, so those were taken from their file's date and from --tz. "
    f"If either is wrong, give {format_option('syslog', year=..., timezone=...)}"
)
_YEAR_NOT_KEPT = (
    f"lines of another year get that of {YEAR_OPTION}, since these records have no room for their "
    "own: import such files into a new dataset"
)

_SEVERITIES = ("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug")
_FACILITIES = (
    *("kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news"),
    *("uucp", "cron", "authpriv", "ftp", "ntp", "audit", "alert", "clock"),
    *(f"local{number}" for number in range(8)),
)


def _facility(priority: str) -> str:
    return _FACILITIES[int(priority) // 8] if _is_priority(priority) else ""


def _severity(priority: str) -> str:
    return _SEVERITIES[int(priority) % 8] if _is_priority(priority) else ""


def _is_priority(text: str) -> bool:
    return len(text) <= 3 and text.isdecimal() and int(text) < 192


@attrs.define(slots=False)
class Syslog(Multiline):
    """System logs: RFC 3164, RFC 5424 and rsyslog's file formats.

    The kinds may be mixed; a field that a line lacks is empty. A time such as "Mar  3 10:15:30"
    takes its year from the file's date, or from --year, and New Year from the order of the lines.

    Example: mr import syslog --timezone Europe/Paris /var/log/syslog* -o logs
    """

    name = "syslog"
    fields = FIELDS
    payload = "message"
    certainty = 1

    year: str = attrs.field(
        default="",
        converter=str,
        metadata={
            "help": "The year of a file's first line. Default: from the file's date.",
            "varies": True,
        },
    )
    timezone: str = attrs.field(
        default="",
        converter=str,
        metadata={"help": "The zone of timestamps that have none: UTC, +01:00, Europe/Paris."},
    )
    after: int = attrs.field(
        default=0,
        kw_only=True,
        converter=int,
        metadata={
            "help": "The epoch time of the record that a file follows. --append sets it.",
            "varies": True,
        },
    )

    def __attrs_post_init__(self) -> None:
        if self.year and not (len(self.year) == 4 and self.year.isdecimal()):
            raise UsageError(f"the year must have four digits, not {self.year!r}")
        if self.timezone:
            time_zone(self.timezone)

    @property
    def splittable(self) -> bool:  # type: ignore[override]
        # Even with no column for it, a New Year under --year must be seen, and reported.
        return not (self.multiline or self.year or self._marks_years)

    @cached_property
    def derived(self) -> Sequence[Derived]:  # type: ignore[override]
        fields = [
            Derived("facility", ("priority",), _facility, help="Who wrote the line: auth, cron."),
            Translated("severity", ("priority",), _severity, help="From emerg to debug."),
        ]
        return fields if self.time_field or self.time_format else [*fields, *self._times()]

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        headers = list(filter(None, map(split_syslog, first_lines(lines, _SAMPLE_LINES))))
        if sum(map(_is_surely_syslog, headers)) * 2 < len(headers):
            self.certainty = 0
        lacks_years = any(lacks_year(header[1]) for header in headers)
        # A subclass's own `parse` would not expect the column.
        marks = lacks_years and type(self).parse is Syslog.parse
        return (*self.fields, YEAR) if marks else self.fields

    def parse(self, line: str) -> Sequence[str]:
        values = split_syslog(line)
        if values is None:
            raise Unparsable(CRI_HINT if is_cri(line) else _NO_HEADER)
        timestamp = values[1]
        calendar = self._calendar
        if not self._marks_years:
            if (
                self.year
                and lacks_year(timestamp)
                and calendar.mark(timestamp)[:4] not in ("", self.year)
            ):
                self.note(_YEAR_NOT_KEPT)
            return values
        mark = calendar.mark(timestamp) if lacks_year(timestamp) else ""
        if calendar.warning:
            self.note(calendar.warning)
        return values + (mark,)  # noqa: RUF005 (quicker)

    def block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        if self.names[: len(FIELDS)] != FIELDS or (self.year and not self._marks_years):
            return None
        if not self._marks_years:
            return _header_parser(wanted)
        if self.unwrap:
            return None  # A wrapper may leave single lines to `parse`.
        # The calendar must see every timestamp, whether or not it is wanted.
        captured = sorted({_TIMESTAMP, *wanted} - {len(FIELDS)})
        parser = _header_parser(captured)

        def with_years(block: bytes) -> list[Sequence[str | None]] | None:
            # A line that was left to `parse` would come to the calendar out of its turn.
            found = None if b"\t" in block or b"\r" in block else parser(block)
            if found is None or None in found[0]:
                return None
            columns: dict[int, Any] = dict(zip(captured, found, strict=True))
            columns[len(FIELDS)] = self._calendar.marks(columns[_TIMESTAMP], self.notes)
            return [columns[position] for position in wanted]

        return with_years

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Find a record's start. If years depend on earlier lines, the state is the calendar."""
        if type(self).parse is not Syslog.parse:
            return None
        after, again = tee(after)
        found = super().record_start(before, after)
        if found is None or not (self.year or self._marks_years):
            return found
        passed = found[0]
        batches = chain(map(_timestamps, before), [_timestamps_of(islice(lines_in(again), passed))])
        for timestamps in filter(None, batches):
            self._calendar.marks(timestamps, Counter())
        return passed, copy.copy(self._calendar)

    def dated(self, timestamp: str) -> str:
        """Add the latest year that does not put a timestamp after its file's date."""
        if not lacks_year(timestamp):
            return timestamp
        modified = time.time() if self.file_modified is None else self.file_modified
        return f"{timestamp} {_year_of(timestamp[:6], int(modified))}"

    def unwrapped(self, payload: str) -> str:
        """Return the message without the second space that some senders put before it."""
        return payload.lstrip(" ")

    @cached_property
    def _marks_years(self) -> bool:
        return YEAR in self.names

    @cached_property
    def _calendar(self) -> Calendar:
        if isinstance(self.split_state, Calendar):
            return copy.copy(self.split_state)
        modified = time.time() if self.file_modified is None else self.file_modified
        zone = time_zone(self.timezone or "UTC")
        after = datetime.fromtimestamp(self.after, zone) if self.after else None
        return Calendar(int(self.year) if self.year else None, modified, after)

    def _times(self) -> list[Derived]:
        """Return the ways to compute the time: from the marked years, or else from `year` alone."""
        marked = record_time(("timestamp", YEAR), _seconds, self.timezone, unreadable=_NO_DATE)
        unmarked = record_time(
            ("timestamp",),
            partial(_seconds, mark=self.year),
            self.timezone,
            unreadable=_NO_DATE if self.year else _NO_YEAR,
        )
        return [marked if self.year else _saying_whose_year(marked), unmarked]


@lru_cache(maxsize=1024)
def _year_of(day: str, modified: int) -> str:
    return Calendar(None, modified).mark(f"{day} 00:00:00")[:4]


def _header_parser(wanted: Sequence[int]) -> BlockParser:
    """Return a block parser that goes on to a more general pattern once it needs one."""
    usual, rfc5424, general = line_patterns()
    parser_of: Callable[[LinePattern], BlockParser] = cache(
        lambda pattern: pattern.block_parser(wanted)
    )
    traditional = usual

    def parse_block(block: bytes) -> Sequence[Sequence[str | None]] | None:
        nonlocal traditional
        if re.match(rb"<\d+>1 ", block):
            return parser_of(rfc5424)(block)
        columns = parser_of(traditional)(block)
        if traditional is usual and columns and None in columns[0]:
            traditional = general
            columns = parser_of(general)(block)
        return columns

    return parse_block


def _timestamps(block: bytes) -> list[str]:
    """Return the timestamp of each record in a block."""
    usual = re.findall(USUAL_YEARLESS_START, "\n" + decode(block), re.ASCII)
    return usual if len(usual) == count_lines(block) else _timestamps_of(lines_in([block]))


def _timestamps_of(lines: Iterable[str]) -> list[str]:
    return [header[_TIMESTAMP] for header in map(split_syslog, lines) if header]


def _seconds(timestamp: str, mark: str) -> int:
    if lacks_year(timestamp):
        return wall_clock(timestamp, mark)
    return dated_seconds(timestamp) if timestamp[:1].isalpha() else iso_seconds(timestamp)


def _saying_whose_year(field: Derived) -> Derived:
    """Make a time field warn that its year is from the file's date, which copying may change."""

    def function(timestamp: str, mark: str, tz: str) -> object:
        time = field.function(timestamp, mark, tz)
        if not mark:
            return time
        if not isinstance(time, Noted):
            return Noted(time, _BY_FILE_DATE)
        return time if time.value == "" else Noted(time.value, _BY_FILE_DATE_AND_TZ)

    return Derived(field.name, field.needs, function)


def _is_surely_syslog(header: Sequence[str]) -> bool:
    """Return whether a header is syslog's, and not an application's own timestamp and level."""
    priority, timestamp, host, program = header[:4]
    if host.upper() in _LEVELS:
        return False
    if priority or timestamp[:1].isalpha():
        return True
    # As in `shop info: ok` and `shop.pay: INFO: ok`.
    first_word = header[-1].partition(" ")[0].strip("[]:")
    if program.upper() in _LEVELS or (not host and first_word.upper() in _LEVELS):
        return False
    return bool(program)
