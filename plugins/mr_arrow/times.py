"""Times as vectors: parse timestamps, and merge those that a job cannot tell apart.

Nearly every record of a log has its own timestamp, so no two would be equal. Once a job's times are
reduced to what it asks of them, such as the day, most records are.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple

from mr_arrow.vectors import (
    Array,
    Columns,
    as_digits,
    call,
    cast,
    column_of,
    cut,
    flags,
    joined,
    keep,
    kernels,
    number,
    numbers,
    pa,
    take,
    texts_in,
)
from mrcore import decode
from mrcore.model.bound_field import BoundField
from mrcore.model.capabilities import capability
from mrcore.model.derived import FILE_DATE, TIME, YEAR, is_coalesced
from mrcore.model.periods import window_size
from mrcore.model.timestamps import Clock, HourStart, TimestampParser, find_clock, seconds_into_hour
from mrcore.seams import BoundMapper, Step, Task
from mrcore.streaming.codegen import copied_fields
from mrcore.streaming.plan import Key, needs_of

Fields = Mapping[str, BoundField]

_TIMESTAMPS_SAMPLED = 20
_MOST_STAND_INS = 50_000
# Of hours, or of windows of time.
_MOST_CACHED = 1 << 14
_UNKNOWN = pa.nulls(1, pa.int32())[0]
# The years 1 to 9999 fit in this many seconds.
_ALL_TIME = 1 << 39
# Hidden fields that complete a timestamp, and have few values in a file.
_FEW_VALUES = (FILE_DATE, YEAR)
_REDUCER_METHODS = ("bind", "start", "add", "merge", "finish", "reduce")


class Times(NamedTuple):
    """Which of some timestamps were read. For those: their times, and the numbers of any notes."""

    is_read: Array
    seconds: Array
    notes: Array


class TimestampReader:
    """Parses a column of timestamps: the core's parser gets each hour, and pyarrow the rest."""

    def __init__(
        self,
        positions: Sequence[int],
        parser: TimestampParser,
        task: Task,
        companion: int | None = None,
    ) -> None:
        # The timestamp is at `position` or, where that is empty, at one of the `fallbacks`.
        self.position, *self.fallbacks = positions
        # The position of a hidden field that completes the timestamp, such as syslog's year.
        self.companion = companion
        self._parser = parser
        self._tally = task.tally
        # The number of each note that the parser has given. 0 stands for none.
        self._notes = {"": 0}
        self._hour_start = lru_cache(_MOST_CACHED)(self._parse_hour)

    @classmethod
    def of(cls, bound: BoundMapper, fields: Fields, task: Task) -> "TimestampReader | None":
        """Return a reader if the time comes from stored fields that nothing else reads."""
        parser = fields[TIME].parser if TIME in fields else None
        needs = needs_of(TIME, bound) if parser else []
        if parser is None or len(needs) not in (1, 2):
            return None
        positions = _sources(bound, fields, needs[0], TIME)
        companions = [need for need in needs[1:] if isinstance(need, int)]
        if not positions or companions != needs[1:]:
            return None
        if companions and bound.layout.columns[companions[0]] not in _FEW_VALUES:
            return None
        return cls(positions, parser, task, *companions)

    def read(self, timestamps: Array, *companion: str) -> Times:
        """Parse the timestamps that have their clock where the first ones do.

        If there is a `companion` field, all the records have this one text in it.
        """
        sample = map(decode, timestamps.slice(0, _TIMESTAMPS_SAMPLED).to_pylist())
        clock = next(filter(None, map(find_clock, filter(str.isascii, sample))), None)
        if clock is None:
            return Times(pa.repeat(flags([False])[0], len(timestamps)), numbers([]), numbers([]))
        offsets = _seconds_into_hours(timestamps, clock)
        no_clock = kernels.ReplaceSliceOptions(clock.start, clock.end, b"\t")
        hours = call("binary_replace_slice", timestamps, options=no_clock)
        hours = call("dictionary_encode", hours)
        found = [self._hour_start(text, clock, companion) for text in texts_in(hours.dictionary)]
        starts = numbers(hour.seconds if hour else 0 for hour in found)
        starts = call("if_else", flags(map(bool, found)), starts, _UNKNOWN)
        seconds = call("add", take(starts, hours.indices), offsets)
        notes = take(numbers(map(self._number_of_note, found), "i"), hours.indices)
        is_read = call("is_valid", seconds)
        if seconds.null_count:
            return Times(is_read, keep(seconds, is_read), keep(notes, is_read))
        return Times(is_read, seconds, notes)

    def _number_of_note(self, hour: HourStart | None) -> int:
        return self._notes.setdefault(hour.note, len(self._notes)) if hour and hour.note else 0

    def _parse_hour(self, text: str, clock: Clock, companion: tuple[str, ...]) -> HourStart | None:
        """Return the start of the hour of a timestamp that has a TAB in place of its clock."""
        head, _, tail = text.partition("\t")
        if len(head) != clock.start:
            return None
        return self._parser.hour_start(
            [head + clock.text("00:00", "0") + tail, *companion], 0, clock
        )

    def count_notes(self, timestamps: Array, notes: Array) -> None:
        """Warn of the notes of timestamps that were read, and that the core will not see."""
        for note, code in self._notes.items():
            if not note:
                continue
            noted = keep(timestamps, call("equal", notes, number(code)))
            if len(noted):
                self._tally.notes[note] += len(noted)
                if note not in self._tally.examples:
                    self._tally.add_examples(note, [decode(noted[0].as_py())])


def _seconds_into_hours(timestamps: Array, clock: Clock) -> Array:
    """Return what each timestamp's clock shows, or null unless it has a valid one in that place."""
    digits_start = clock.seconds_end + len(clock.point)
    clocks = cut(timestamps, clock.start, digits_start)
    offsets = call("index_in", clocks, options=_valid_clocks(clock.point))
    if not clock.point:
        return offsets
    digits = cut(timestamps, digits_start, clock.end)
    is_whole = call("equal", call("binary_length", digits), number(clock.end - digits_start))
    is_decimal = call("ascii_is_decimal", digits.view(pa.string()))
    return call("if_else", call("and", is_whole, is_decimal), offsets, _UNKNOWN)


@cache
def _valid_clocks(point: str) -> Any:
    """Return the clocks of an hour in their order, as the options of `index_in`."""
    return kernels.SetLookupOptions(column_of([text + point for text in seconds_into_hour()]))


class TimeRounder:
    """Lets one time stand for all those that a job cannot tell from it, such as those of a day.

    `views` are all that the job does with a time. If they agree at both ends of a `window` of
    seconds, they agree all through it.
    """

    def __init__(self, views: list[Callable[[str], Any]], window: int, is_tested: bool) -> None:
        self._views = views
        self._window = window
        self._is_tested = is_tested
        self._stand_ins: dict[tuple[Any, ...], int] = {}
        self._stand_in = lru_cache(_MOST_CACHED)(self._find_stand_in)

    @classmethod
    def of(cls, bound: BoundMapper, fields: Fields) -> "TimeRounder | None":
        """Return one if the time is only for --since, --until and fields with a `time_unit`."""
        conditions = [check.condition for check in bound.checks if check.key == TIME]
        if TIME in bound.keys or any(c.operator[0] not in "<>" for c in conditions):
            return None
        views: list[Callable[[str], Any]] = [condition.test() for condition in conditions]
        units = []
        for name in _dependents(bound, TIME):
            unit = fields[name].field.time_unit
            if unit is None:
                return None
            units.append(unit)
            views.append(fields[name].value)
        window = window_size(*units)
        return cls(views, window, bool(conditions)) if window > 1 else None

    def rounded(self, seconds: Array) -> Array:
        """Return the texts of the times that stand for these."""
        earliest = call("min", seconds)
        origin = earliest.as_py() // self._window * self._window
        windows = call("divide", call("subtract", seconds, number(origin)), number(self._window))
        windows = call("dictionary_encode", windows)
        found = [self._stand_in(origin + n * self._window) for n in windows.dictionary.to_pylist()]
        is_steady = take(flags(each is not None for each in found), windows.indices)
        if self._is_tested:
            # The warning of a condition that nothing met names the earliest time.
            is_steady = call("and", is_steady, call("not_equal", seconds, earliest))
        stand_ins = numbers(each or 0 for each in found)
        if not is_steady.false_count:
            return take(as_digits(stand_ins), windows.indices)
        return as_digits(call("if_else", is_steady, take(stand_ins, windows.indices), seconds))

    def _find_stand_in(self, first: int) -> int | None:
        """Return the time that stands for a window, or None if the job sees a change within it."""
        last = first + self._window - 1
        seen = self._seen_at(first)
        if seen != self._seen_at(last):
            return None
        if len(self._stand_ins) > _MOST_STAND_INS:
            self._stand_ins.clear()
        return self._stand_ins.setdefault(seen, last)

    def _seen_at(self, time: int) -> tuple[Any, ...]:
        return tuple([view(str(time)) for view in self._views])


class SessionThinner:
    """Thins out hits for a reducer of sessions: within one gap, only the first and last matter.

    `field` is the alias of the time that the reducer gets. No two whole seconds in a slot of this
    `width` are more than the gap apart.
    """

    def __init__(self, field: str, width: int) -> None:
        self.field = field
        self._width = width

    @classmethod
    def of(cls, step: Step, fields: Fields) -> "SessionThinner | None":
        """Return one if the reducer declares a `session_gap`, and nothing else uses the time."""
        assert step.reduction is not None
        bound, reducer = step.mappers[0], step.reduction.reducer
        gap = capability(reducer, "session_gap", _REDUCER_METHODS)
        aliases = _dependents(bound, TIME)
        if gap is None or len(aliases) != 1 or not fields[aliases[0]].field.alias:
            return None
        field = aliases[0]
        copied = [bound.keys[position] for position in copied_fields(bound) or ()]
        if copied != list(bound.keys) or copied[reducer.key_fields :] != [field]:
            return None
        if field in copied[: reducer.key_fields] or TIME in copied or _dependents(bound, field):
            return None
        if _is_tested(bound, TIME) or _is_tested(bound, field):
            return None
        return cls(field, int(min(gap, _ALL_TIME - 1)) + 1)

    def thinned(self, others: Columns, seconds: Array) -> tuple[Array, Array]:
        """Return distinct records that give the same sessions, and the number of hits of each."""
        offsets = call("subtract", seconds, call("min", seconds))
        keys = joined(others) if others else None
        owners = number(0)
        if others:
            owners = cast(call("dictionary_encode", keys).indices, pa.int64())
            owners = call("multiply_checked", owners, number(_ALL_TIME))
        order = call("array_sort_indices", call("add", owners, offsets))
        slots = take(call("add", owners, call("divide", offsets, number(self._width))), order)
        ends = cast(call("run_end_encode", slots).run_ends, pa.int64())
        starts = pa.concat_arrays([numbers([0]), ends.slice(0, len(ends) - 1)])
        firsts = take(order, starts)
        lasts = take(order, call("subtract", ends, number(1)))
        # The first takes the hits between, and the last too if it has the same time.
        differ = call("not_equal", take(seconds, firsts), take(seconds, lasts))
        hits = call("subtract", call("subtract", ends, starts), cast(differ, pa.int64()))
        lasts = keep(lasts, differ)
        kept = pa.concat_arrays([firsts, lasts])
        columns = [take(keys, kept)] if others else []
        columns.append(as_digits(take(seconds, kept)))
        return joined(columns), pa.concat_arrays([hits, pa.repeat(number(1), len(lasts))])


def parses_every_time(bound: BoundMapper) -> bool:
    """Tell whether the core would parse the time of every record, even one that it filters out."""
    if not any(check.filters for check in bound.checks):
        return True
    return any(_is_tested(bound, key) for key in (TIME, *_dependents(bound, TIME)))


def _sources(bound: BoundMapper, fields: Fields, key: Key, reader: str) -> list[int]:
    """Return the stored columns that a field coalesces, in order. A stored field gives itself.

    The list is empty if the field is computed in another way, or if anything besides the derived
    field `reader` uses the field or one of its columns.
    """
    if key in bound.keys or _is_tested(bound, key) or _dependents(bound, key) != [reader]:
        return []
    if isinstance(key, int):
        return [key]
    if key not in fields or not is_coalesced(fields[key].field):
        return []
    found = [_sources(bound, fields, need, key) for need in needs_of(key, bound)]
    return list(dict.fromkeys(chain.from_iterable(found))) if all(found) else []


def _dependents(bound: BoundMapper, key: int | str) -> list[str]:
    """List the derived fields that need a field."""
    return [name for name, derivation in bound.derivations.items() if key in derivation.needs]


def _is_tested(bound: BoundMapper, key: int | str) -> bool:
    return any(check.key == key for check in bound.checks)
