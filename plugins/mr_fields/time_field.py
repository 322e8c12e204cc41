"""The field `_time`: which of a record's fields holds its timestamp, and how that is read."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from operator import methodcaller
from typing import NamedTuple

from mr_fields.shapes import Place, cut_by_shape, place_of, reads_at
from mr_fields.timestamps import (
    AmbiguousDate,
    WallClock,
    clock_fraction,
    fraction_digits,
    fraction_place,
    seconds_place,
    timestamp_seconds,
)
from mrcore import TZ, Derived, Importer, Noted, UsageError, time_zone
from mrcore.model.derived import FILE_DATE, FRACTION, TIME, WRAPPER_TIME, coalesce
from mrcore.model.timestamps import TimestampParser

# In the order of preference.
_USUAL_NAMES = (
    "dt_tm",
    "timestamp",
    "@timestamp",
    "time",
    "ts",
    "epoch",
    "epoch_ms",
    "epoch_us",
)
# For the names that tell a count's unit: how many of its digits are a fraction of a second.
_EPOCH_DECIMALS = {"epoch": 0, "epoch_ms": 3, "epoch_us": 6}
# Before a field's name: that field, or the wrapper's timestamp where it is empty.
_OR_WRAPPER = "_wrapper_or_"
# The years 2 to 9998, so that every zone has a date for it.
_EARLIEST, _LATEST = -62_104_060_800, 253_370_764_799

# A command that lacks these flags words them as options of the format.
_FORMAT_OR_FIELD = "give its layout with --time-format, or name another field with --time-field"
_UNREADABLE = f"the time could not be read, and is empty: {_FORMAT_OR_FIELD}"
_NO_ZONE = (
    "timestamps have no zone, so they were read in the zone of --tz, which is UTC by default. "
    "If the log is in another zone, give --timezone"
)
_ABBREVIATED = "the time is empty, since a zone's short name is ambiguous: give --timezone"
_OTHER_ZONE = "timestamps name another zone than the format's timezone, which was used"
_EITHER_ORDER = "; a date such as 03/04/2024 may have its day or its month first"
_NO_YEAR = "timestamps have no year, so each got the latest that is not after its file's date"


class RecordTime(Derived):
    """A `_time` that also knows where its texts keep the fraction of a second."""

    fraction: Callable[..., str]


class _Reader(NamedTuple):
    """How the texts of some fields give a time. Both functions may raise ValueError."""

    needs: Sequence[str]
    seconds: Callable[..., int]
    fraction: Callable[..., str]


def record_time(
    needs: Sequence[str],
    read: Callable[..., int],
    timezone: str = "",
    *,
    fraction: Callable[..., str] | None = None,
    unreadable: str = _UNREADABLE,
    no_zone: str = _NO_ZONE,
) -> RecordTime:
    """Make `_time` from `read`, which takes the texts of `needs` as `timestamp_seconds` takes one.

    `timezone` is the importer's option. `fraction` takes the same texts, and is needed only if a
    fraction of a second is in an unusual place. The other two are notes that the user may get.
    """
    own_zone = time_zone(timezone) if timezone else None

    def placed(clock: WallClock, tz: str) -> int | Noted:
        if own_zone is None:
            if clock.zone_name:
                return Noted("", _ABBREVIATED)
            return Noted(clock.seconds(time_zone(tz)), no_zone)
        if clock.zone_name and not clock.is_in(own_zone):
            return Noted(clock.seconds(own_zone), _OTHER_ZONE)
        return clock.seconds(own_zone)

    def time(*texts_and_tz: str) -> int | Noted:
        try:
            seconds = read(*texts_and_tz[:-1])
        except AmbiguousDate:
            return Noted("", unreadable + _EITHER_ORDER)
        except (ValueError, OverflowError):
            return Noted("", unreadable)
        if not _EARLIEST <= seconds <= _LATEST:
            return Noted("", unreadable)
        return placed(seconds, texts_and_tz[-1]) if type(seconds) is WallClock else seconds

    place_in = place_of(read)

    def times(texts: Sequence[str], tz: str) -> list[int | Noted]:
        assert place_in
        return cut_by_shape(texts, place_in, int, lambda text: time(text, tz))

    field = RecordTime(TIME, (*needs, TZ), time, vector=times if place_in else None)
    field.fraction = fraction or (fraction_digits if len(needs) == 1 else clock_fraction)
    return field


def fraction_of(time: Derived) -> Derived:
    """Make the `_fraction` that belongs to a `_time`, from the same fields."""
    read = time.fraction if isinstance(time, RecordTime) else clock_fraction

    def fraction(*texts: str) -> str:
        try:
            return read(*texts).rstrip("0")
        except (ValueError, OverflowError):
            return ""  # The time is empty too, and has its own note.

    vector = None
    if place_in := place_of(read):
        trim = methodcaller("rstrip", "0")
        vector = partial(cut_by_shape, place_in=place_in, convert=trim, otherwise=fraction)
    return Derived(FRACTION, _fields_of(time), fraction, vector=vector)


def _in_unit(decimals: int, place_in: Place) -> Place:
    """Limit `place_in` to the shapes of counts whose size agrees with their field's unit."""
    whole = "0" * (10 + decimals)
    return lambda shape: (
        place_in(shape) if shape.partition(".")[0] == whole and seconds_place(shape) else None
    )


def find_time(stored: Sequence[str], importer: Importer | None) -> Derived | None:
    """Return `_time`, if one of the fields is known to hold a timestamp."""
    options = importer or Importer()
    own = [field.name for field in options.derived if _is_computable(field, stored)]
    if options.time_field:
        choices = _named_fields(options.time_field, [*stored, *own])
    else:
        choices = _usual_fields(stored, own)
    where = repr(",".join(choices[0])) if choices else "the wrapper"
    if WRAPPER_TIME in stored and not options.time_format:
        choices = _or_the_wrappers(choices)
    if not choices:
        return None
    unreadable = f"the time in {where} could not be read: {_advice(importer)}"
    readers = [_reader(fields, options, stored) for fields in choices]
    times = [
        record_time(needs, seconds, options.timezone, fraction=fraction, unreadable=unreadable)
        for needs, seconds, fraction in readers
    ]
    time = times[0] if len(times) == 1 else _first_readable(times, options.time_format)
    return _noting_the_year(time) if FILE_DATE in time.needs else time


def other_timestamps(stored: Sequence[str], importer: Importer | None) -> list[Derived]:
    """Return what fills in for the field of the timestamp, in files that have another instead."""
    names = [name for usual in _USUAL_NAMES for name in stored if name.lower() == usual]
    if importer is None or importer.time_field or len(names) < 2:
        return []
    first = _in_any_case(names[0].lower(), stored)
    if first.lower() in ("time", *_EPOCH_DECIMALS):
        return []  # These have rules of their own for reading.
    names.remove(first)
    date = _in_any_case("date", stored)
    needs = (*names, date) if date and _in_any_case("time", names) else tuple(names)
    kinds = ["" if importer.time_format else name.lower() for name in names]
    return [Derived(first, needs, partial(_first_timestamp, kinds))]


def _first_timestamp(names: Sequence[str], *texts: str) -> str:
    """Return the first of the named fields that has a timestamp. A further text is a date."""
    date = "".join(texts[len(names) :]).strip()
    for name, text in zip(names, texts, strict=False):
        if not text:
            continue
        if name in _EPOCH_DECIMALS:
            return _count_as_timestamp(_EPOCH_DECIMALS[name], text)
        if name == "time" and date and re.match(r" *[0-9]{1,2}:", text):
            return f"{date} {text.strip()}"
        # A small number is how long something took.
        if name != "time" or not re.fullmatch(r" *[0-9]{0,8}(\.[0-9]*)? *", text):
            return text
    return ""


def _count_as_timestamp(decimals: int, count: str) -> str:
    """Return a count since the epoch in a form that needs no field's name to tell its unit."""
    try:
        moment = datetime(1970, 1, 1) + timedelta(seconds=_count_seconds(decimals, count))
        return f"{moment.isoformat()}.{_count_fraction(decimals, count) or 0}Z"
    except (ValueError, OverflowError):
        return count


def wrapper_fallbacks(time: Derived) -> list[Derived]:
    """Return the fields that a `_time` needs to fall back on the timestamp of a line's wrapper."""
    return [
        Derived(need, (need.removeprefix(_OR_WRAPPER), WRAPPER_TIME), coalesce)
        for need in _fields_of(time)
        if need.startswith(_OR_WRAPPER)
    ]


def _or_the_wrappers(choices: list[list[str]]) -> list[list[str]]:
    """Let a record that has no timestamp take its wrapper's."""
    if len(choices) != 1:
        return [*choices, [WRAPPER_TIME]]
    first, *others = choices[0]
    if others or first == TIME or first.lower() in _EPOCH_DECIMALS:
        return choices
    # One column of timestamps is parsed much faster than a choice between two.
    return [[_OR_WRAPPER + first]]


def _advice(importer: Importer | None) -> str:
    if importer is None:
        return "emit it as ISO 8601, or as a count since the epoch"
    if importer.time_format:
        return f"it does not fit --time-format {importer.time_format!r}"
    return _FORMAT_OR_FIELD


def _is_computable(field: Derived, stored: Sequence[str]) -> bool:
    return all(need in stored for need in _fields_of(field))


def _in_any_case(name: str, names: Sequence[str]) -> str:
    """Return the field of this name in any letter case, or nothing."""
    if name in names:
        return name
    return next((each for each in names if each.lower() == name.lower()), "")


def _named_fields(option: str, names: Sequence[str]) -> list[list[str]]:
    """Return the one choice that `time_field` leaves: a field, or several to be joined."""
    parts = [option] if _in_any_case(option, names) else option.split(",")
    fields = [_in_any_case(part.strip(), names) for part in parts]
    if all(fields):
        return [fields]
    if not names:
        return []
    listed = ", ".join(name for name in names[:30] if not name.startswith("_"))
    raise UsageError(f"the time field {option!r} is not one of the fields: {listed}")


def _usual_fields(stored: Sequence[str], own: Sequence[str]) -> list[list[str]]:
    """List where a record may have its time, best first. Each choice is fields to be joined."""
    # Splunk's exports have the first, and an importer that derives the second knows best.
    if TIME in stored:
        return [[TIME]]
    if "time" in own and "time" not in stored:
        return [["time"]]
    names = [*stored, *own]
    found = list(filter(None, (_in_any_case(name, names) for name in _USUAL_NAMES)))
    if not found:
        return []
    if found[0].lower() != "time":
        return [found[:1]]
    # A field `time` may be a whole timestamp, a time of day, or how long something took.
    date = _in_any_case("date", names)
    choices = [[date, found[0]]] if date else []
    return [*choices, *([name] for name in found)]


def _reader(fields: Sequence[str], options: Importer, stored: Sequence[str]) -> _Reader:
    """Return the reader of one choice of fields."""
    extra: tuple[str, ...] = ()
    seconds: Callable[..., int] = timestamp_seconds
    fraction: Callable[..., str] = fraction_digits
    if options.time_format:
        from mr_fields.time_format import TimeFormat

        format = TimeFormat(options.time_format)
        if not format.tells_day:
            raise UsageError(
                f"the time format {options.time_format!r} needs a month and a day, and %p with %I"
            )
        if not format.tells_date:
            if FILE_DATE not in stored:
                raise UsageError(
                    f"the time format {options.time_format!r} needs a year, since this input does"
                    " not keep the dates of its files"
                )
            extra = (FILE_DATE,)
        seconds, fraction = format.seconds, format.fraction
    elif fields[0].lower() in _EPOCH_DECIMALS:
        decimals = _EPOCH_DECIMALS[fields[0].lower()]
        seconds = reads_at(_in_unit(decimals, seconds_place))(partial(_count_seconds, decimals))
        fraction = reads_at(_in_unit(decimals, fraction_place))(partial(_count_fraction, decimals))
    if len(fields) == 1:
        return _Reader((*fields, *extra), seconds, fraction)

    def joined(texts: Sequence[str]) -> list[str]:
        timestamp = " ".join(text.strip() for text in texts[: len(fields)])
        return [timestamp, *texts[len(fields) :]]

    return _Reader(
        (*fields, *extra),
        lambda *texts: seconds(*joined(texts)),
        lambda *texts: fraction(*joined(texts)),
    )


def _first_readable(choices: Sequence[RecordTime], time_format: str) -> RecordTime:
    """Combine the times in a field `time` and in its rivals, to choose among them for each record.

    A bare number in `time` may be a duration, so it is the last resort. It is never joined with a
    date, where 1250 ms would pass for 12:50.
    """
    needs = list(dict.fromkeys(need for choice in choices for need in _fields_of(choice)))
    time = next(position for position, need in enumerate(needs) if need.lower() == "time")
    in_order = [
        (TimestampParser(choice.function), choice, list(map(needs.index, _fields_of(choice))))
        for choice in choices
    ]
    rivals_first = [each for each in in_order if time not in each[2]]
    rivals_first += [each for each in in_order if each[2] == [time]]

    def choose(texts: Sequence[str], tz: str) -> tuple[object, RecordTime, list[str]]:
        is_number = not time_format and not texts[time].strip("0123456789.eE+ ")
        failures = []
        attempts = rivals_first if is_number else in_order
        for parser, choice, positions in attempts:
            own = [texts[position] for position in positions]
            result = parser.parse(*own, tz)
            if not isinstance(result, Noted) or result.value != "" or result.note == _ABBREVIATED:
                return result, choice, own
            failures.append((result, choice, own))
        return failures[0]

    def fraction(*texts: str) -> str:
        _, choice, own = choose(texts, "UTC")
        return choice.fraction(*own)

    field = RecordTime(TIME, (*needs, TZ), lambda *given: choose(given, given[-1])[0])
    field.fraction = fraction
    return field


def _fields_of(field: Derived) -> tuple[str, ...]:
    """Return the needs of a field that are not options."""
    return tuple(need for need in field.needs if isinstance(need, str))


def _count_seconds(decimals: int, count: str) -> int:
    """Read a count since the epoch whose field names its unit, so that it may be of any size."""
    if _has_a_usual_size(decimals, count):
        return timestamp_seconds(count)
    if count.isdecimal():
        return int(count) // int(10**decimals)
    return math.floor(_exact_count(decimals, count))


def _count_fraction(decimals: int, count: str) -> str:
    if _has_a_usual_size(decimals, count):
        return fraction_digits(count)
    seconds = _exact_count(decimals, count)
    return format(seconds - math.floor(seconds), "f").partition(".")[2]


def _has_a_usual_size(decimals: int, count: str) -> bool:
    """Tell whether a count's size says more than its name: `epoch` often holds milliseconds."""
    is_long = len(count.partition(".")[0]) > 8 and not count.startswith("-")
    return (is_long and not decimals) or "e" in count.lower()


def _exact_count(decimals: int, count: str) -> Decimal:
    if not re.fullmatch(r" *[+-]?[0-9]{1,20}(\.[0-9]*)? *", count):
        raise ValueError(count)
    return Decimal(f"{count.strip()}e-{decimals}")


def _noting_the_year(field: RecordTime) -> Derived:
    """Make a `_time` say where its year came from, since a copy of a log may have another date."""

    def time(*arguments: str) -> object:
        result = field.function(*arguments)
        if not isinstance(result, Noted):
            return Noted(result, _NO_YEAR)
        if result.value == "":
            return result
        return Noted(result.value, f"{_NO_YEAR}; {result.note}")

    noting = RecordTime(field.name, field.needs, time)
    noting.fraction = field.fraction
    return noting
