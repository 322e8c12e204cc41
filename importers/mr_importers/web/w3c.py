"""The W3C Extended Log File Format, which IIS and CloudFront write."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import attrs

from mr_fields import StampFormat, iso_seconds, record_time
from mr_importers.tables.columns import CR_HINT, Columns
from mr_importers.web.units import duration_unit_option, seconds
from mr_importers.web.vocabulary import DURATION_HELP
from mr_importers.web.w3c_columns import cells, header_names
from mr_importers.web.w3c_dates import Calendar
from mrcore import Derived, Importer, Noted, Unparsable, WrongFormat, format_option

# What the directives above a line say about it.
_DATE, _UNIT = "_mr_date", "_mr_duration_unit"
_NO_HEADER = "no #Fields line comes before the data"
# IIS, Microsoft's other servers and ProxySG depart from the standard, which has seconds.
_COUNTS_MILLISECONDS = r"(?i)microsoft|\biis\b|internet information|sgos"
_SECONDS = (
    "time-taken was taken for seconds, as the standard has it and #Software is not IIS: "
    f"{format_option('w3c', duration_unit='ms')} or s settles it"
)
_TIMING = {"time_taken", _UNIT}
_MILLISECONDS = (
    "this dataset takes a whole time-taken for milliseconds, which may not suit this #Software: "
    "import such files apart"
)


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
        self._columns: Columns | None = None
        self._calendar = Calendar("")
        self._unit = ""

    @cached_property
    def derived(self) -> Sequence[Derived]:  # type: ignore[override]
        fields = [
            Derived("duration", ("time_taken", _UNIT), self._duration, help=DURATION_HELP),
            Derived("duration", ("time_taken",), self._duration, help=DURATION_HELP),
        ]
        if not self.time_field:
            for date in (("date", _DATE), ("date",), (_DATE,)):
                fields.append(record_time(("time_of_day", *date), self._time, self.timezone))
            # IIS's Advanced Logging has these in place of the standard's, which are in UTC.
            fields.append(record_time(("time_local", "date_local"), self._local, self.timezone))
        if "uri_path" in self.names and "query_string" not in self.names:
            # With no column for the query, some servers leave it on the stem.
            fields.append(Derived("uri", ("uri_path",), str, help="The stem, with any query."))
        return fields

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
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
                    names.update(dict.fromkeys(header := header_names(value)))
                    undated = undated or _is_undated(header)
                elif directive != "software" or _unit(value):
                    seen.add(directive)
            elif not names and len(strays) < 20 and line.strip():
                strays.append(line)
        if strays and not names:
            advice = format_option("w3c", fields=...)
            raise WrongFormat(f"{_NO_HEADER}; {advice} can name the columns", strays)
        dated = [_DATE] if undated and "date" in seen else []
        return [*names, *dated, *([_UNIT] if "time_taken" in names and "software" in seen else [])]

    def parse(self, line: str) -> Sequence[str] | None:
        if line.startswith("#"):
            self._obey(*_directive(line))
            return None
        if self._columns is None and self.fields:
            self._columns = Columns(self.fields, self.names)
        if (columns := self._columns) is None:
            raise Unparsable(_NO_HEADER)
        row = cells(line, columns.width)
        if len(row) != columns.width:
            raise Unparsable(f"the line has {len(row)} fields, but #Fields names {columns.width}")
        if columns.dropped:
            self.note(columns.dropped_note)
        values = columns.arrange(row)
        if places := self._places:
            if _DATE in places:
                values[places[_DATE]] = self._calendar.date_of(values[places["time_of_day"]])
            if _UNIT in places:
                values[places[_UNIT]] = self._unit
        return values

    @cached_property
    def _places(self) -> dict[str, int]:
        """Where each field lies, if some are to be filled from the directives."""
        places = {name: place for place, name in enumerate(self.names)}
        return places if _DATE in places or _UNIT in places else {}

    def _obey(self, directive: str, value: str) -> None:
        if directive == "fields":
            self._columns = Columns(header_names(value), self.names)
        elif directive == "date":
            self._calendar = Calendar(value)
        elif directive == "software":
            self._unit = _unit(value)
            if self._unit and not self.duration_unit and {"time_taken"} == {*self.names} & _TIMING:
                self.note(_MILLISECONDS)

    def _time(self, time_of_day: str, date: str, directive_date: str = "") -> int:
        stamp = f"{directive_date if date in ('', '-') else date} {time_of_day}"
        if self.time_format:
            return self._stamp_format.seconds(stamp)
        return iso_seconds(stamp if self.timezone else f"{stamp}Z")

    def _local(self, time_of_day: str, date: str) -> int:
        timestamp = f"{date} {time_of_day}"
        return self._stamp_format.seconds(timestamp) if self.time_format else iso_seconds(timestamp)

    @cached_property
    def _stamp_format(self) -> StampFormat:
        return StampFormat(self.time_format)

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
    """`s` for software that is taken to follow the standard, and else nothing."""
    return "" if re.search(_COUNTS_MILLISECONDS, software) or not software.strip() else "s"


def _is_undated(names: Sequence[str]) -> bool:
    return "time_of_day" in names and "date" not in names
