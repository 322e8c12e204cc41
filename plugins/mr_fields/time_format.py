"""Timestamps that were written from a strftime format, in English."""

import re
from datetime import date, timedelta

from mr_fields.timestamps import clock_seconds, hour_of_day, month_number
from mrcore import UsageError

_CODE = r"%([-_0^#:]*\d?)[EO]?(.?)"
_SHORTHANDS = {
    "F": "%Y-%m-%d",
    "T": "%H:%M:%S",
    "X": "%H:%M:%S",
    "R": "%H:%M",
    "D": "%m/%d/%y",
    "x": "%m/%d/%y",
    "r": "%I:%M:%S %p",
    "c": "%a %b %e %H:%M:%S %Y",
    "h": "%b",
    "t": "\t",
    "N": "%f",
    "L": "%f",
}
_WIDTHS = {**dict.fromkeys("CHIMSUVWdegklmy", 2), "j": 3}
_PATTERNS = {
    **dict.fromkeys("GY", r"\d{4}"),
    **dict.fromkeys("ab", "[A-Za-z]{3}"),
    **dict.fromkeys("AB", "[A-Za-z]{3,9}"),
    **dict.fromkeys("uw", r"\d"),
    **dict.fromkeys("pP", "[APap][Mm]"),
    "f": r"\d{1,9}",
    "s": r"\d{1,12}",
    "z": r"(?:Z|[+-]\d\d(?::?\d\d)?)",
    "Z": r"[A-Za-z+\d-]{1,6}",
}
_LITERAL_ZONE = r"(?<!%)(?:Z|UTC|GMT|[+-](?:0\d|1[0-4]):?(?:00|30|45))(?=\]?$)"
# The longest wait for a 29 February.
_YEARS_BACK = 8


class TimeFormat:
    """Reads the timestamps of a strftime format.

    `shape` is a pattern, with no groups, for just what the format writes. Reading is more lenient:
    a number may lack its padding.
    """

    def __init__(self, format: str) -> None:
        self.codes: list[str] = []
        self.shape = ""
        lenient = ""
        expanded = re.sub(_CODE, lambda code: _SHORTHANDS.get(code[2], code[0]), format)
        for piece in re.finditer(f"{_CODE}|[^%]+", expanded):
            flags, code = piece.groups()
            if code is None or code == "%":
                literal = re.escape(code or piece[0])
                self.shape += literal
                lenient += re.sub(r"(?:\\ )+", " {1,9}", literal)
            elif code in _PATTERNS or code in _WIDTHS:
                self.codes.append(code)
                self.shape += _PATTERNS.get(code) or _number(code, flags)
                lenient += f"({_PATTERNS.get(code) or ' ?' + _number(code, '-')})"
            else:
                raise UsageError(f"cannot read {piece[0]} in the time format {format!r}")
        self._reader = re.compile(lenient, re.ASCII)
        literal_zone = re.search(_LITERAL_ZONE, expanded)
        self._zone = literal_zone[0] if literal_zone else ""

    @property
    def tells_day(self) -> bool:
        """Whether it gives the day of the year, and leaves no hour open between AM and PM."""
        has_day = self._has("mbB", "de") or self._has("j")
        return self._has("s") or (has_day and (self._has("HkpP") or not self._has("Il")))

    @property
    def tells_date(self) -> bool:
        """Whether it gives the year as well as the day."""
        return self.tells_day and self._has("sYy")

    @property
    def tells_time(self) -> bool:
        """Whether it gives the hour as well as the date."""
        return self.tells_date and self._has("sHkIl")

    def _has(self, *choices: str) -> bool:
        """Tell whether the format has a code from each of these sets."""
        return all(set(codes) & set(self.codes) for codes in choices)

    def seconds(self, timestamp: str, file_date: str = "") -> int:
        """Return seconds since the epoch or a `WallClock`, or raise ValueError.

        With no year in the format, it is the latest that does not put the day after `file_date`.
        """
        found = self._parts(timestamp)
        if "s" in found:
            return int(found["s"])
        if "Y" in found:
            day = _date_in(int(found["Y"]), found)
        elif "y" in found:
            # POSIX puts the years 69 to 99 in the last century.
            day = _date_in((int(found["y"]) - 69) % 100 + 1969, found)
        else:
            day = _latest_date(found, date.fromisoformat(file_date))
        hour = hour_of_day(int(_first(found, "HkIl") or 0), _first(found, "pP"))
        minute, second = int(found.get("M", 0)), int(found.get("S", 0))
        zone = _first(found, "zZ") or self._zone
        return clock_seconds(day.year, day.month, day.day, hour, minute, second, zone)

    def fraction(self, timestamp: str, file_date: str = "") -> str:
        """Return the digits of a timestamp's fraction of a second, or raise ValueError."""
        return self._parts(timestamp).get("f", "")

    def _parts(self, timestamp: str) -> dict[str, str]:
        """Return the text of each code."""
        match = self._reader.fullmatch(timestamp)
        if not match:
            raise ValueError(timestamp)
        return dict(zip(self.codes, match.groups(), strict=True))


def _first(found: dict[str, str], codes: str) -> str:
    """Return the text of the first of these codes that the format has."""
    for code in codes:
        if code in found:
            return found[code]
    return ""


def _number(code: str, flags: str) -> str:
    """Return the pattern of a number that is padded as its flags say."""
    width = _WIDTHS[code]
    if "-" in flags:
        return rf"\d{{1,{width}}}"
    spaced = "_" in flags or (code in "ekl" and "0" not in flags)
    return (r"[ \d]" if spaced else r"\d") * (width - 1) + r"\d"


def _date_in(year: int, found: dict[str, str]) -> date:
    if _first(found, "de") and _first(found, "mbB"):
        month = int(found["m"]) if "m" in found else month_number(_first(found, "bB"))
        return date(year, month, int(_first(found, "de")))
    day = date(year, 1, 1) + timedelta(int(_first(found, "j")) - 1)
    if day.year != year:
        raise ValueError("no such day of the year")
    return day


def _latest_date(found: dict[str, str], file_date: date) -> date:
    # The file's date is in UTC, and the timestamp's zone may be a day ahead.
    latest = file_date + timedelta(days=1)
    for year in range(latest.year, latest.year - _YEARS_BACK - 1, -1):
        try:
            day = _date_in(year, found)
        except ValueError:
            continue
        if day <= latest:
            return day
    raise ValueError("no such day in any year")
