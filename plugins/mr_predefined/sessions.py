"""Cut each key's hits into sessions."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from mr_predefined.arguments import whole_number
from mr_predefined.columns import converted
from mrcore import (
    Groups,
    Names,
    Number,
    Record,
    Reducer,
    UsageError,
    add_numbers,
    batched,
    format_number,
    number,
    unique_names,
)
from mrcore.model import true_text

# The start, end and hits of some of a session.
Stretch = tuple[Number, Number, int]
# How many stretches there may be before they are joined again, and the stretches.
State = tuple[int, list[Stretch]]

_FEWEST_JOINED = 32
_NO_TIME = "records with no time"


@true_text.takes_marked
class SessionReduce(Reducer):
    """From key and time in seconds, emit the key, start, end and hits of each session.

    A pause longer than `gap` seconds starts a new session. Records with no time are counted and
    left out.

    Example: mr run --map 'PickMap("ip", "time")' --reduce 'SessionReduce(gap=1800)' -i logs
    """

    def __init__(self, gap: float = 1800, key_fields: int | None = None) -> None:
        if not isinstance(gap, int | float | Decimal) or not gap >= 0:
            raise UsageError(f"gap must be a number of seconds, 0 or more, not {gap!r}")
        self.gap = gap if isinstance(gap, int) else Decimal(str(gap))
        if key_fields is not None:
            self.key_fields = whole_number("key_fields", key_fields, 0)

    @property
    def session_gap(self) -> Number:
        """The capability that lets a reader drop the hits between two that are within the gap."""
        return self.gap

    def bind(self, input_names: Names) -> Sequence[str]:
        *keys, time = input_names.span(0, self.key_fields + 1)
        self.fields = dict.fromkeys(keys, str) | {time: number}
        # A subclass's own `reduce` gets the records in the order of their times.
        self.order = () if type(self).reduce is Reducer.reduce else (time,)
        return unique_names([*keys, "start", "end", "hits"])

    def start(self) -> State:
        return _FEWEST_JOINED, []

    def add(self, state: State, record: Record, times: int = 1) -> State:
        time = record[-1]
        if time is None:
            self.increment(_NO_TIME, times)
            return state
        return self.merge(state, (0, [(time, time, times)]))

    @batched
    def _states(self, groups: Groups) -> list[State] | Groups:
        *_, field = self.fields or ()
        if not isinstance(self.fields, dict) or self.fields[field] is not number:
            return groups
        stretches: list[list[Stretch]] = [[] for _ in range(groups.size)]
        moments = converted(groups.columns[field], number)
        for group, time, times in zip(groups.numbers, moments, groups.times, strict=True):
            if time is None:
                self.increment(_NO_TIME, times)
            else:
                stretches[group].append((time, time, times))
        return [(_FEWEST_JOINED, self._joined(each)) for each in stretches]

    def merge(self, a: State, b: State) -> State:
        most, stretches = a
        stretches += b[1]
        if len(stretches) > most:
            stretches = self._joined(stretches)
            most = max(_FEWEST_JOINED, 2 * len(stretches))
        return most, stretches

    def finish(self, key: Any, state: State) -> Iterator[tuple[Any, ...]]:
        keys = (key,) if isinstance(key, str) else key
        for start, end, hits in self._joined(state[1]):
            yield (*keys, format_number(start), format_number(end), hits)

    def _joined(self, stretches: list[Stretch]) -> list[Stretch]:
        """Sort stretches, and join those with no more than `gap` between them."""
        if len(stretches) < 2:
            return stretches
        stretches.sort()
        joined = []
        gap = self.gap
        first, last, _ = stretches[0]
        total = 0
        for start, end, hits in stretches:
            are_ints = type(start) is type(last) is int
            pause = start - last if are_ints else add_numbers(start, last, -1)
            if pause > gap:
                joined.append((first, last, total))
                first, last, total = start, end, hits
            else:
                total += hits
                if end > last:
                    last = end
        joined.append((first, last, total))
        return joined
