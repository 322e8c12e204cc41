"""Pruning: leave out the parts, and spans of parts, in which no record can meet the conditions."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import attrs

from mr_parts import hive
from mr_parts.fields import options_of
from mrcore import Condition, Derived
from mrcore.model.bound_field import BoundField
from mrcore.model.conditions import asked_values, simple_parts
from mrcore.model.derived import TIME
from mrcore.model.expressions.comparisons import is_time
from mrcore.model.periods import window_size
from mrcore.reporter import Reporter
from mrcore.run.pruning import Pruner
from mrcore.seams import BoundMapper, Part, Split, Step
from mrcore.streaming.plan import Argument, Predicate

_KEYS_SHOWN = 5
# A longer range of times, as one stray timestamp makes, is read without a test.
_MOST_WINDOWS = 10_000


class PartPruner(Pruner):
    """Prunes by the time index, by a dataset's partitions, and by other tools' Hive directories."""

    name = "parts"

    def prune(self, step: Step, splits: Sequence[Split], reporter: Reporter) -> list[Split]:
        filters = [_SourceFilter(bound) for bound in step.mappers]
        pieces = [piece for split in splits for piece in filters[split.source].pieces(split)]
        if splits and not pieces:
            # A healthy run may well find no status=503, but hardly no record in its time range.
            has_range = any(check.key == TIME for each in filters for check, _ in each.tests)
            warn = reporter.warn if has_range else reporter.advise
            warn(_nothing_left(filters, [split.part for split in splits if split.part]))
        return pieces

    def path_fields(self, paths: Sequence[str]) -> Callable[[], Sequence[Derived]]:
        return partial(hive.key_fields, hive.key_names(paths))


class _ByteRange(NamedTuple):
    """One span of a part, or several in a row."""

    start: int
    end: int
    records: int


class _CalendarTest:
    """A condition on a field that follows from the time alone, such as `day>=2024-03-01`."""

    def __init__(self, field: BoundField, test: Callable[[str], bool], window: int) -> None:
        self._field = field
        self._test = test
        self._window = window

    @classmethod
    def of(cls, bound: BoundMapper, check: Predicate) -> "_CalendarTest | None":
        derivation = bound.derivations.get(str(check.key))
        if not derivation or TIME not in derivation.needs or not _names_dates(check.condition):
            return None
        field = derivation.offer()[derivation.position]
        arguments = [need for need in derivation.needs if isinstance(need, Argument)]
        if not field.time_unit or any(argument.is_file for argument in arguments):
            return None
        options = [need.text if isinstance(need, Argument) else None for need in derivation.needs]
        return cls(BoundField(field, options), check.condition.test(), window_size(field.time_unit))

    def may_hold(self, first: int, last: int) -> bool:
        """Tell whether a record from `first` to `last`, or one with no time, can meet it."""
        if (last - first) // self._window > _MOST_WINDOWS:
            return True
        # The value changes at most once in a window, so its two ends show all that it takes.
        starts = range(first - first % self._window, last + 1, self._window)
        ends = (end for start in starts for end in (start, start + self._window - 1))
        times = chain([""], (str(min(max(end, first), last)) for end in ends))
        return any(map(self._holds_at, times))

    def _holds_at(self, time: str) -> bool:
        try:
            value = self._field.value(time)
        except Exception:
            return True  # The task will report it, with the record.
        return not isinstance(value, str) or self._test(value)


def _names_dates(condition: Condition) -> bool:
    """Tell whether all of a condition's constants are dates or times.

    Any other, as in `hour=8`, may be a mistake, whose warning needs the records' values.
    """
    parts = simple_parts(condition) or [condition]
    return all(is_time(text) for part in parts for text in asked_values(part) or [part.operand])


class _SourceFilter:
    """The conditions on one source, tested on what is known of a split before it is read."""

    def __init__(self, bound: BoundMapper) -> None:
        self._bound = bound
        self.tests = [(check, check.condition.test()) for check in bound.checks if check.filters]
        limits = [check.condition for check, _ in self.tests if check.key == TIME]
        self._since = max(
            (float(c.operand) for c in limits if c.operator == ">="), default=-math.inf
        )
        self._until = min((float(c.operand) for c in limits if c.operator == "<"), default=math.inf)
        calendar = (_CalendarTest.of(bound, check) for check, _ in self.tests)
        self._calendar_tests = [each for each in calendar if each]

    def pieces(self, split: Split) -> Iterator[Split]:
        """Yield what must be read of a split.

        An encoded part is cut at its spans, so that several tasks can share it.
        """
        part = split.part
        if not self._may_have_keys(split) or (part and not self._overlaps(part.times)):
            return
        if not (part and part.spans and split.store.seekable):
            yield split
            return
        ends = [span[0] for span in part.spans[1:]] + [split.file.size]
        ranges: list[_ByteRange] = []
        for (start, records, *times), end in zip(part.spans, ends, strict=True):
            if not self._overlaps(times):
                continue
            # Neighbours in a plain part stay together, since an engine can cut it anywhere.
            if split.is_plain and ranges and ranges[-1].end == start:
                ranges[-1] = _ByteRange(ranges[-1].start, end, ranges[-1].records + records)
            else:
                ranges.append(_ByteRange(start, end, records))
        bare = part._replace(spans=None)
        for start, end, records in ranges:
            yield attrs.evolve(split, start=start, end=end, records=records, part=bare)

    def _overlaps(self, times: Sequence[int] | None) -> bool:
        """Return whether a range of times, which may be unknown, can meet the conditions."""
        if not times:
            return True
        first, last = times
        if last < self._since or first >= self._until:
            return False
        return all(each.may_hold(first, last) for each in self._calendar_tests)

    def _may_have_keys(self, split: Split) -> bool:
        """Return whether the split's partition meets the conditions on its fields."""
        for check, test in self.tests:
            value = self._known_value(check, split)
            if value is not None and not test(value):
                return False
        return True

    def _known_value(self, check: Predicate, split: Split) -> str | None:
        """Return the value that every record of the split has for a condition's field, if known."""
        field = check.condition.field
        if isinstance(check.key, str) and check.key != field:
            return None  # The job defines a field of this name, which is not the partition's.
        derivation = self._bound.derivations.get(str(check.key))
        if derivation and getattr(derivation.offer, "func", None) is hive.key_fields:
            return hive.keys_of(split.file.path).get(field)
        if split.manifest and split.part:
            for level, value in zip(split.manifest.partition_levels, split.part.keys, strict=False):
                # A day in one zone says little of the day in another.
                if level["field"] == field and level["options"] == options_of(
                    self._bound, check.key
                ):
                    return value
        return None


def _nothing_left(filters: Sequence[_SourceFilter], parts: Sequence[Part]) -> str:
    """Return the warning that no split can meet the conditions, with what the input does hold."""
    conditions = (check.condition for each in filters for check, _ in each.tests)
    asked = dict.fromkeys("the time range" if c.field == TIME else str(c) for c in conditions)
    message = f"no record met {' and '.join(asked)}."
    if times := [second for part in parts for second in part.times or ()]:
        first, last = (time.strftime("%FT%TZ", time.gmtime(t)) for t in (min(times), max(times)))
        message += f" The input goes from {first} to {last}."
    if keys := list(dict.fromkeys(repr(part.key) for part in parts if part.key is not None)):
        message += f" It is partitioned by values such as {', '.join(keys[:_KEYS_SHOWN])}."
    return message
