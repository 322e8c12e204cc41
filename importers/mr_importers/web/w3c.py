"""The W3C Extended Log File Format, which IIS and CloudFront write."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from functools import cached_property

import attrs

from mr_fields import TimeFormat, iso_seconds, month_number, record_time
from mr_importers.columns import CR_HINT, Columns, column_names, field_list
from mr_importers.escapes import single_spaced
from mr_importers.multiline import comments_in
from mr_importers.tables.rows import quoted_rows
from mr_importers.web.vocabulary import (
    DURATION_HELP,
    duration_unit_option,
    identifier,
    request_header_field,
    seconds,
    with_stand_ins,
)
from mrcore import Derived, Importer, Noted, Unparsable, WrongFormat, format_option
from mrcore.model.table_parsing import Table

_FIELDS = {
    "c-ip": "ip",
    "c-port": "client_port",
    "cs-bytes": "bytes_received",
    "cs-host": "http_host",
    "cs-method": "method",
    "cs-protocol": "scheme",
    "cs-protocol-version": "protocol",
    "cs-uri": "uri",
    "cs-uri-query": "query_string",
    "cs-uri-stem": "uri_path",
    "cs-username": "user_id",
    "cs-version": "protocol",
    "s-ip": "server_ip",
    "s-port": "port",
    "sc-bytes": "result_size",
    "sc-status": "status",
    "time": "time_of_day",
    "timestamp": "epoch",
    "timestamp(ms)": "epoch_ms",
    "x-forwarded-for": "forwarded_for",
    "x-host-header": "host",
}

_DAY = 86400
# Lines are written a little out of order, so only a longer step back is a new day.
_DISORDER = 3600

# What the directives above a line say about it.
_DATE, _UNIT = "_mr_date", "_mr_duration_unit"
_NO_HEADER = "no #Fields line comes before the data"
# IIS, Microsoft's other servers and ProxySG depart from the standard, which has seconds.
_COUNTS_MILLISECONDS = r"(?i)microsoft|\biis\b|internet information|sgos"
_SECONDS = (
    "time-taken was taken for seconds, as the standard has it and #Software is not IIS: "
    f"{format_option('w3c', duration_unit='ms')} or s settles it"
)
_MILLISECONDS = (
    "this dataset takes a whole time-taken for milliseconds, which may not suit this #Software: "
    "import such files apart"
)


def header_names(columns: str | Sequence[str]) -> tuple[str, ...]:
    """Return the web formats' names for what follows `#Fields:`, or for the option `fields`."""
    if isinstance(columns, str):
        columns = re.sub(r"(?i)^\s*#fields:", "", columns).replace(",", " ").split()
    else:
        columns = field_list(columns)
    return column_names(with_stand_ins([_field_name(word.lower()) for word in columns]))


def _field_name(column: str) -> str:
    if header := re.fullmatch(r"(cs|sc)\((.+)\)", column):
        if header[1] == "cs":
            return request_header_field(header[2])
        return f"sent_http_{identifier(header[2])}"
    return _FIELDS.get(column) or identifier(column)


def cells(line: str, width: int) -> list[str]:
    """Split a row. Columns that were lined up with spaces or TABs are read as well."""
    row = line.split("\t") if "\t" in line else _words(line.rstrip(" "), width)
    if len(row) == width and (" \t" not in line and "\t " not in line):
        return row
    if "\t" in line:
        trimmed = [cell.strip(" ") for cell in row]
        filled = trimmed if len(row) == width else list(filter(None, trimmed))
        if len(filled) == width:
            return filled
    squeezed = _words(single_spaced(line), width)
    return squeezed if len(squeezed) == width else row


def _words(line: str, width: int) -> list[str]:
    # The standard quotes strings. IIS does not, so its values may hold stray quotes.
    if line.startswith('"') or ' "' in line:
        row = next(quoted_rows(iter([line]), " "))
        if isinstance(row, list) and len(row) == width:
            return row
    return line.split(" ")


class Calendar:
    """Starts on the day of a `#Date` line, and moves on when the times pass midnight."""

    def __init__(self, directive: str) -> None:
        self._first: date | None = None
        self._latest = 0
        with suppress(ValueError):
            if found := re.match(r" *(\d{4})-(\d\d)-(\d\d)", directive):
                self._first = date(*map(int, found.groups()))
            elif found := re.match(r" *(\d\d?)-(\w{3})-(\d{4})", directive):
                self._first = date(int(found[3]), month_number(found[2]), int(found[1]))

    def date_of(self, time_of_day: str) -> str:
        """Return the date of the file's next line, or nothing if that is not known."""
        time = re.match(r"([01]?\d|2[0-3]):([0-5]\d)", time_of_day)
        if not self._first or not time:
            return ""
        seconds = int(time[1]) * 3600 + int(time[2]) * 60
        days = max(0, -((seconds + _DISORDER - self._latest) // _DAY))
        self._latest = max(self._latest, days * _DAY + seconds)
        try:
            return str(self._first + timedelta(days))
        except OverflowError:
            return ""


@attrs.define(slots=False)
class W3C(Importer):
    """The W3C Extended Log File Format of IIS and CloudFront.

    Columns are matched by name from each #Fields line, so they may change within a file or
    between files. They get the names of the other web formats: c-ip is ip, sc-status is status.

    Example: mr import w3c u_ex2403*.log -o logs
    """

    name = "w3c"
    splittable = False

    fields: tuple[str, ...] = attrs.field(
        default=(),
        converter=header_names,
        metadata={"help": "The columns of a file with no #Fields line: date,time,c-ip."},
    )
    duration_unit: str = duration_unit_option(
        "The unit of time-taken. Default: by #Software.", applies_to_datasets=True
    )

    def __attrs_post_init__(self) -> None:
        self._calendar = Calendar("")

    @cached_property
    def _in_force(self) -> dict[str, str]:
        """The value of each directive where this split starts."""
        return dict(self.split_state or ())

    @cached_property
    def _columns(self) -> Columns | None:
        header = self._in_force.get("fields")
        return None if header is None else Columns(header_names(header), self.names)

    @cached_property
    def _unit(self) -> str:
        return _unit(self._in_force.get("software", ""))

    @cached_property
    def derived(self) -> Sequence[Derived]:  # type: ignore[override]
        fields = [
            Derived("duration", ("time_taken", _UNIT), self._duration, help=DURATION_HELP),
            Derived("duration", ("time_taken",), self._duration, help=DURATION_HELP),
        ]
        if not self.time_field:
            for needs in (("date", _DATE), ("date",), (_DATE,)):
                fields.append(record_time(("time_of_day", *needs), self._time, self.timezone))
            # IIS's Advanced Logging has these in place of the standard's, which are in UTC.
            fields.append(record_time(("time_local", "date_local"), self._local, self.timezone))
        if "uri_path" in self.names and "query_string" not in self.names:
            # With no column for the query, some servers leave it on the stem.
            fields.append(Derived("uri", ("uri_path",), str, help="The stem, with any query."))
        return fields

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        """Return the columns of a file's #Fields lines, and those that its directives fill."""
        names = dict.fromkeys(self.fields)
        seen: set[str] = set()
        undated = _is_undated(self.fields)
        strays: list[str] = []
        for line in lines:
            if line.startswith("#"):
                if "\r" in line.rstrip("\r"):
                    raise WrongFormat(CR_HINT)
                directive, value = _directive(line)
                if directive == "fields":
                    header = header_names(value)
                    names.update(dict.fromkeys(header))
                    undated = undated or _is_undated(header)
                elif directive != "software" or _unit(value):
                    seen.add(directive)
            elif not names and len(strays) < 20 and line.strip():
                strays.append(line)
        if strays and not names:
            advice = format_option("w3c", fields=...)
            raise WrongFormat(f"{_NO_HEADER}; {advice} can name the columns", strays)
        if undated and "date" in seen:
            names[_DATE] = None
        if "time_taken" in names and "software" in seen:
            names[_UNIT] = None
        return list(names)

    def parse(self, line: str) -> Sequence[str] | None:
        if line.startswith("#"):
            self._obey(*_directive(line))
            return None
        if self._columns is None and self.fields:
            self._columns = Columns(self.fields, self.names)
        columns = self._columns
        if columns is None:
            raise Unparsable(_NO_HEADER)
        row = cells(line, columns.width)
        if len(row) != columns.width:
            raise Unparsable(f"the line has {len(row)} fields, but #Fields names {columns.width}")
        if columns.dropped:
            self.note(columns.dropped_note)
        values = columns.arrange(row)
        places = self._places
        if places:
            if _DATE in places:
                values[places[_DATE]] = self._calendar.date_of(values[places["time_of_day"]])
            if _UNIT in places:
                values[places[_UNIT]] = self._unit
        return values

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Cut at any line. The state is the directives that hold there."""
        if _DATE in self.names:
            return None  # A row's date then depends on the times of all the rows before it.
        self._in_force.update(map(_directive, comments_in(before)))
        return 0, {name: value for name, value in self._in_force.items() if name}

    def table_for(self, block: bytes) -> Table | None:
        """Say how the next rows are read, unless they need a note or a directive's value."""
        columns = self._columns
        # A wrapper may leave single lines to `parse`, and a directive must be read in its turn.
        if columns is None or columns.dropped or columns.width < 2 or self._places or self.unwrap:
            return None
        if b"\t" in block:
            return Table("\t", columns.width, columns.sources, unless=(b"\n#", b" \t", b"\t "))
        return Table(" ", columns.width, columns.sources, unless=(b"\n#", b'\n"', b' "', b" \n"))

    @cached_property
    def _places(self) -> dict[str, int]:
        """Where each field lies, if some are to be filled from the directives."""
        places = {name: place for place, name in enumerate(self.names)}
        return places if _DATE in places or _UNIT in places else {}

    def _obey(self, directive: str, value: str) -> None:
        """Take on a directive, which holds for the lines after it."""
        if directive == "fields":
            self._columns = Columns(header_names(value), self.names)
        elif directive == "date":
            self._calendar = Calendar(value)
        elif directive == "software":
            self._unit = _unit(value)
            has_no_room = "time_taken" in self.names and _UNIT not in self.names
            if self._unit and not self.duration_unit and has_no_room:
                self.note(_MILLISECONDS)

    def _time(self, time_of_day: str, date: str, directive_date: str = "") -> int:
        timestamp = f"{directive_date if date in ('', '-') else date} {time_of_day}"
        if self.time_format:
            return self._timestamp_format.seconds(timestamp)
        return iso_seconds(timestamp if self.timezone else f"{timestamp}Z")

    def _local(self, time_of_day: str, date: str) -> int:
        timestamp = f"{date} {time_of_day}"
        return (
            self._timestamp_format.seconds(timestamp)
            if self.time_format
            else iso_seconds(timestamp)
        )

    @cached_property
    def _timestamp_format(self) -> TimeFormat:
        return TimeFormat(self.time_format)

    def _duration(self, time_taken: str, unit: str = "") -> str | Noted:
        if self.duration_unit:
            return seconds(time_taken, self.duration_unit)
        # CloudFront names no software, and writes seconds with a fraction.
        if "." in time_taken:
            return seconds(time_taken, "s")
        duration = seconds(time_taken, "s" if unit else "ms")
        return Noted(duration, _SECONDS) if unit and duration else duration


def _directive(line: str) -> tuple[str, str]:
    name, colon, value = line[1:].partition(":")
    name = name.lower().removeprefix("start-")
    return name if colon and name in ("fields", "date", "software") else "", value


def _unit(software: str) -> str:
    """Return `s` for software that is taken to follow the standard, and else nothing."""
    return "" if re.search(_COUNTS_MILLISECONDS, software) or not software.strip() else "s"


def _is_undated(names: Sequence[str]) -> bool:
    return "time_of_day" in names and "date" not in names
