"""Decide when a period of `--every` is over, so that its rows can be printed once."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from mrcore.model.periods import Periods


class _Open(NamedTuple):
    """A period that has records, and is not printed yet."""

    end: int
    # When its latest record came, by the clock.
    seen_at: float


def start_of(label: str) -> int:
    return int(datetime.fromisoformat(label).timestamp())


class OpenPeriods:
    """Closes periods in order, each once it has had no record for a grace time.

    It must also be past: a later period has a record, or the log keeps up with the clock and the
    clock has left the period. So an old log that is replayed is cut by its own times. The period
    that the clock is in stays open, whatever a record from the future says.
    """

    def __init__(self, periods: Periods, started: float) -> None:
        self.periods = periods
        self._open: dict[int, _Open] = {}
        # The end of the last period that was closed. A record from before then is late.
        self.closed_until: int | None = None
        # Where empty periods are counted from, or None while the log lags behind the clock.
        self._idle_from: int | None = periods.start(int(started))

    def is_late(self, label: str) -> bool:
        return bool(label) and self.closed_until is not None and start_of(label) < self.closed_until

    def saw(self, labels: Iterable[str], clock: float) -> None:
        for start in map(start_of, filter(None, labels)):
            self._open[start] = _Open(self.periods.after(start), clock)

    def close(self, clock: float, grace: float) -> list[str]:
        """Close the periods that are over, and return their labels."""
        closed = []
        for start in sorted(self._open):
            end, seen_at = self._open[start]
            is_current = start <= clock < end + grace
            kept_up = start <= seen_at < end + grace
            if is_current or clock - seen_at < grace or not (kept_up or len(self._open) > 1):
                break
            del self._open[start]
            self.closed_until = end
            self._idle_from = end if kept_up else None
            closed.append(self.periods.label(start))
        return closed

    def close_empty(self, clock: float, grace: float) -> list[str]:
        """Close the periods that have passed with no record, as in an outage."""
        closed = []
        while self._idle_from is not None and self._idle_from < min(self._open, default=clock):
            end = self.periods.after(self._idle_from)
            if clock < end + grace:
                break
            closed.append(self.periods.label(self._idle_from))
            self._idle_from = self.closed_until = end
        return closed
