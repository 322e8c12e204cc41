"""From the sorted entries of a table to its totals and leading names, for each period."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

from mr_report.counting import BY_MINUTE, ERROR_AT, ERRORS, ROUNDED
from mr_report.timeline import DAY_LENGTH, MONTH_LENGTH, MOST_DAYS_BY_HOUR, Range, containing

PERCENTILES = (50, 95, 99)
_FEW_ROWS = 100
_NO_ERRORS = {f"{ERRORS} 0"}

# The table, shard, name, period, requests and amount.
Rows = Iterable[Sequence[str]]
# A name's requests and amount in each period. A failing route adds the times of its first and last
# error, and whatever has durations adds its percentiles.
Figures = dict[str, list[Any]]
# How many names, their requests, their amount, and the leading ones as [name, *figures].
Summary = list[Any]


def summaries(table: str, rows: Rows, kept: int) -> Iterator[tuple[str, str, Summary]]:
    """Yield a table, a period and its summary, from the rows of one shard of a table."""
    if table == "seconds":
        for month, group in groupby(rows, itemgetter(3)):
            yield table, month, list(Range.around(int(row[-1]) for row in group))
    elif table.startswith(BY_MINUTE):
        for minute, group in groupby(rows, itemgetter(3)):
            yield table, minute, [1, sum(int(row[4]) for row in group), 0, []]
    elif table == "routes":
        # One table gives two, so that a failing route has its response times however rare it is.
        failing, latency = _Summarizer("failing", kept), _Summarizer("latency", kept)
        for name, group in groupby(rows, itemgetter(2)):
            errors, durations = _route_figures(group)
            failing.add(name, errors)
            latency.add(name, durations)
        yield from failing.summaries()
        yield from latency.summaries()
    elif table == "clients":
        yield from _client_summaries(rows, kept)
    else:
        summarizer = _Summarizer(table, kept)
        figures_of = _percentiles if table == "durations" else _sums
        for name, group in groupby(rows, itemgetter(2)):
            summarizer.add(name, figures_of(group))
        yield from summarizer.summaries()


def _client_summaries(rows: Rows, kept: int) -> Iterator[tuple[str, str, Summary]]:
    """Summarize the clients of each month. For a day or an hour, only count them."""
    summarizer = _Summarizer("clients", kept)
    days: Counter[str] = Counter()
    hours: Counter[str] = Counter()
    for name, group in groupby(rows, itemgetter(2)):
        figures: Figures = {}
        periods: set[str] = set()
        for _, _, _, month, requests, amount in group:
            size, *visits = amount.split()
            _add(figures, month, int(requests), int(size))
            periods.update(visits)
        summarizer.add(name, figures)
        own_days = {period[:DAY_LENGTH] for period in periods}
        days.update(own_days)
        if len(days) <= MOST_DAYS_BY_HOUR:
            hours.update(periods - own_days)
    yield from summarizer.summaries()
    for period, visitors in (days + hours if len(days) <= MOST_DAYS_BY_HOUR else days).items():
        yield "clients", period, [visitors, 0, 0, []]


class _Summarizer:
    """Totals the names of one table for each period, and keeps the leading ones."""

    def __init__(self, table: str, kept: int) -> None:
        self._table = table
        self._kept = kept
        self._rank = ranking(table)
        self._by_period: dict[str, Summary] = defaultdict(lambda: [0, 0, 0, []])
        # The position of the figure that ranks a name, and the least of it that may still lead.
        self._ranked_by = _ranked_by(table)
        self._least: dict[str, int] = defaultdict(int)
        self._days: set[str] = set()

    def add(self, name: str, by_period: Figures) -> None:
        for period, figures in by_period.items():
            if len(period) == DAY_LENGTH:
                self._days.add(period)
            elif len(period) > DAY_LENGTH and len(self._days) > MOST_DAYS_BY_HOUR:
                continue  # No chart will go by the hour.
            summary = self._by_period[period]
            summary[0] += 1
            summary[1] += figures[0]
            summary[2] += figures[1]
            if len(period) <= MONTH_LENGTH and figures[self._ranked_by] >= self._least[period]:
                leaders = summary[3]
                leaders.append([name, *figures])
                if len(leaders) > 4 * self._kept:
                    leaders[:] = self._leading(leaders)
                    self._least[period] = leaders[-1][1 + self._ranked_by]

    def summaries(self) -> Iterator[tuple[str, str, Summary]]:
        needs_hours = len(self._days) <= MOST_DAYS_BY_HOUR
        for period, (*totals, leaders) in self._by_period.items():
            if needs_hours or len(period) <= DAY_LENGTH:
                yield self._table, period, [*totals, self._leading(leaders)]

    def _leading(self, leaders: list[list[Any]]) -> list[list[Any]]:
        return sorted(leaders, key=self._rank)[: self._kept]


def ranking(table: str) -> Callable[[Sequence[Any]], tuple[int, str]]:
    """Return the sort key of a table's rows: most errors or most requests first, then by name."""
    position = 1 + _ranked_by(table)
    return lambda leader: (-leader[position], leader[0])


def _ranked_by(table: str) -> int:
    return 1 if table == "failing" else 0


def _route_figures(rows: Rows) -> tuple[Figures, Figures]:
    """Return a route's figures for the periods in which it failed, and for those with durations."""
    rows = iter(rows)
    first = list(islice(rows, _FEW_ROWS))
    if len(first) < _FEW_ROWS and {row[-1] for row in first} == _NO_ERRORS:
        return {}, {}  # As for most routes.
    counts: Figures = defaultdict(lambda: [0, 0])
    error_times: dict[str, Range] = {}
    durations: dict[str, Counter[str]] = defaultdict(Counter)
    for _, _, _, when, requests, amount in chain(first, rows):
        kind, _, value = amount.partition(" ")
        for period in containing(when):
            if kind == ERRORS:
                counts[period][0] += int(requests)
                counts[period][1] += int(value)
            elif kind == ERROR_AT:
                error_times[period] = Range.around([*error_times.get(period, ()), int(value)])
            else:
                durations[period][value] += int(requests)
    latency = {period: [each.total(), 0, *_ranked(each)] for period, each in durations.items()}
    failing = {
        period: [*sums, error_times.get(period), *latency.get(period, ())[2:]]
        for period, sums in counts.items()
        if sums[1]
    }
    return failing, latency


def _sums(rows: Rows) -> Figures:
    """Add up one name's requests and amounts, for each period and those that hold it."""
    figures: Figures = {}
    for _, _, _, when, requests, amount in rows:
        _add(figures, when, int(requests), int(amount))
    return figures


def _add(figures: Figures, when: str, requests: int, amount: int) -> None:
    for period in containing(when):
        if sums := figures.get(period):
            sums[0] += requests
            sums[1] += amount
        else:
            figures[period] = [requests, amount]


def _percentiles(rows: Rows) -> Figures:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for _, _, _, when, requests, duration in rows:
        for period in containing(when):
            counts[period][duration] += int(requests)
    return {period: [each.total(), 0, *_ranked(each)] for period, each in counts.items()}


def _ranked(counts: Counter[str]) -> Iterator[str]:
    """Yield each percentile: the value at rank ceil(q * n), as `Quantile` takes it.

    Rounding keeps the order, so a value is exact unless another was rounded to it.
    """
    total = counts.total()
    passed = 0
    waiting = list(PERCENTILES)
    for value in sorted({duration.removesuffix(ROUNDED) for duration in counts}, key=Decimal):
        passed += counts[value] + counts[value + ROUNDED]
        while waiting and 100 * passed >= waiting[0] * total:
            del waiting[0]
            yield value + ROUNDED if counts[value + ROUNDED] else value
