"""The geometry of the charts over time. A bar is one unit wide, and a chart 100 high."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import count, groupby
from typing import NamedTuple

from mr_report import wording
from mr_report.figures import Json

_MOST_TICKS = 5
# So that one or two periods do not fill the chart with a slab.
_FEWEST_SLOTS = 7
# Over more days than this, the days are charted as well as the hours.
_MOST_DAYS_BY_HOUR_ALONE = 3
_MOST_GAPS_NAMED = 3
_ROUND = (2, 3, 4, 5, 6, 8, 10, 12, 14, 16)


class Timeline(NamedTuple):
    """A series of figures over time, with the names that the page gives its step and periods."""

    step: str
    series: list[Json]
    names: list[str]
    # The titles of the charts that are drawn from it.
    charted: Sequence[str]


class Layer(NamedTuple):
    """One of the figures that are stacked in a chart's bars."""

    key: str
    label: str


class Chart(NamedTuple):
    """All that the template needs to draw a chart."""

    title: str
    layers: Sequence[Layer]
    slots: int
    # Each layer's outline as an SVG path.
    paths: list[str]
    # What hovering over each bar says.
    tips: list[str]
    # The top, the middle and the bottom of the scale.
    scale: list[str]
    # Labels of the time axis, each with its place in percent.
    ticks: list[tuple[float, str]]
    peak: str
    # The start and the width of each run of periods with no request, and the longest in words.
    gaps: list[tuple[int, int]]
    silence: str
    # When server errors began and ended.
    incident: str


_CHARTS = {
    "Requests": [Layer("requests", "requests")],
    "Visitors": [Layer("visitors", "visitors")],
    "Errors": [Layer("server_errors", "server (5xx)"), Layer("client_errors", "client (4xx)")],
    "Data sent": [Layer("bytes", "sent")],
}


def timelines(view: Json) -> list[Timeline]:
    """Return the series of a view. A short range has minutes beside its hours, and a week days."""
    if not view["series"]:
        return []
    everything, incidents = list(_CHARTS), ["Requests", "Errors"]
    minutes, days = view["minutes"], view["days"] or []
    if minutes:
        step = "minute" if minutes["step"] == 1 else f"{minutes['step']} minutes"
        found = [
            (step, minutes["series"], incidents),
            ("hour", view["series"], ["Visitors", "Data sent"]),
        ]
    elif len(days) > _MOST_DAYS_BY_HOUR_ALONE:
        found = [("day", days, everything), ("hour", view["series"], incidents)]
    elif len(days) > 1:
        found = [("day", days, []), ("hour", view["series"], everything)]
    else:
        found = [(view["step"], view["series"], everything)]
    return [Timeline(step, series, _names(series), charted) for step, series, charted in found]


def _names(series: list[Json]) -> list[str]:
    """Name each period, with its offset from UTC if the clocks change within the series."""
    clocks_change = len({point["period"][16:] for point in series}) > 1
    return [wording.period(point["period"], clocks_change) for point in series]


def charts(view: Json) -> Iterator[Chart]:
    """Yield the charts of a view, but for those whose figures the logs lack."""
    for timeline in timelines(view):
        for title in timeline.charted:
            if view["totals"][_CHARTS[title][0].key] is not None:
                yield _chart(title, timeline)


def _chart(title: str, timeline: Timeline) -> Chart:
    step, series, names, _ = timeline
    layers = _CHARTS[title]
    is_bytes = layers[0].key == "bytes"
    write: Callable[[int], str] = wording.size if is_bytes else wording.count
    stacks = [[max(point[layer.key], 0) for layer in layers] for point in series]
    heights = list(map(sum, stacks))
    highest = max(heights)
    top = _round_top(highest)
    tips = [
        f"{name}: " + ", ".join(f"{write(point[key])} {label}" for key, label in layers)
        for name, point in zip(names, series, strict=True)
    ]
    slots = max(len(series), _FEWEST_SLOTS)
    ticks = _ticks([point["period"] for point in series], step)
    gaps = _gaps(series)
    return Chart(
        title=f"{title} per {step}",
        layers=layers,
        slots=slots,
        paths=[_path(stacks, level, top) for level in range(len(layers))],
        tips=tips,
        scale=[(wording.size if is_bytes else wording.brief)(v) for v in (top, top / 2)] + ["0"],
        ticks=[(100 * (index + 0.5) / slots, label) for index, label in ticks],
        peak=f"Peak: {write(highest)}, {names[heights.index(highest)]}" if highest else "None",
        gaps=gaps,
        silence=_silence(timeline, gaps) if title == "Requests" else "",
        incident=_incident(series) if title == "Errors" else "",
    )


def _round_top(highest: int) -> int:
    """Return the least round number that holds the bars and whose half is whole."""
    tops: Iterator[int] = (factor * 10**power for power in count() for factor in _ROUND)
    return next(top for top in tops if top >= highest and top % 2 == 0)


def _path(stacks: list[list[int]], level: int, top: int) -> str:
    """Return the SVG path of one layer's bars."""

    def y(value: int) -> float:
        return 100 - max(100 * value / top, 1) if value else 100  # A single request must show.

    return "".join(
        f"M{x}.1 {y(sum(stack[:level])):.1f}V{y(sum(stack[: level + 1])):.1f}h.8"
        f"V{y(sum(stack[:level])):.1f}z"
        for x, stack in enumerate(stacks)
        if stack[level]
    )


def _gaps(series: list[Json]) -> list[tuple[int, int]]:
    """Return the start and the length of each run of periods that have no request."""
    gaps = []
    start = 0
    for is_busy, run in groupby(bool(point["requests"]) for point in series):
        length = len(list(run))
        if not is_busy:
            gaps.append((start, length))
        start += length
    return gaps


def _incident(series: list[Json]) -> str:
    """Name the first and the last period with a server error."""
    failed = [point["period"] for point in series if point["server_errors"]]
    return f"First and last 5xx: {wording.between(failed[0], failed[-1])}" if failed else ""


def _silence(timeline: Timeline, gaps: list[tuple[int, int]]) -> str:
    """Name the longest gaps, in order of time."""
    longest = sorted(sorted(gaps, key=lambda gap: -gap[1])[:_MOST_GAPS_NAMED])
    periods = [point["period"] for point in timeline.series]
    texts = []
    for start, length in longest:
        last = periods[start + length - 1]
        if last[10:]:  # An hour or some minutes, which last until the minute before the next.
            minutes = {"hour": 60, "5 minutes": 5}.get(timeline.step, 1)
            end = datetime.fromisoformat(last) + timedelta(minutes=minutes - 1)
            last = end.isoformat(timespec="minutes")
        texts.append(wording.between(periods[start], last))
    more = len(gaps) - len(longest)
    return "; ".join(texts) + (f"; and {more:,} more" if more else "")


def _ticks(periods: list[str], step: str) -> list[tuple[int, str]]:
    """Return the labels of the time axis, each with the number of its period."""
    if step in ("month", "day"):
        write = wording.short_month if step == "month" else wording.day
        ticks = [(index, write(period)) for index, period in enumerate(periods)]
        return ticks[:: -(-len(ticks) // _MOST_TICKS)]
    minutes = [int(period[11:13]) * 60 + int(period[14:16]) for period in periods]
    for interval in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440):
        indexes = [index for index, minute in enumerate(minutes) if minute % interval == 0]
        if len(indexes) <= _MOST_TICKS:
            break
    indexes = indexes[:: -(-len(indexes) // _MOST_TICKS)] if indexes else [0]
    if interval == 1440:
        return [(index, wording.day(periods[index])) for index in indexes]
    # The date goes under the first label of each day.
    ticks = []
    previous = ""
    for index in indexes:
        day = wording.day(periods[index])
        ticks.append((index, periods[index][11:16] + (f"\n{day}" if day != previous else "")))
        previous = day
    return ticks
