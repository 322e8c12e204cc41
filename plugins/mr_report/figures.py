"""From the job's output to the report's figures, which are what `-o FILE.json` holds."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from typing import Any

from mr_report import timeline
from mr_report.counting import BY_MINUTE, ROUNDED
from mr_report.panels import CONTENTS, PANELS, Panel, why_left_out
from mr_report.summaries import PERCENTILES, Summary, ranking
from mr_report.timeline import DAY_LENGTH, WHOLE, Range
from mrcore import encode
from mrcore.model.periods import DAY, MINUTE

Json = dict[str, Any]

# Rows that are kept beyond --top, since the site's own name may have to leave the referrers.
SPARE_ROWS = 1
# A lone --since or --until that is further than this from any request was not meant as an axis.
_FURTHEST_BOUND = 31 * DAY
# These embed other sites' images in their results.
_SEARCH_ENGINE = re.compile(
    r"(?:.*\.)?(?:google|bing|duckduckgo|yahoo|yandex|baidu|ecosia)(?:\.[a-z]{2,3}){1,2}"
)


class Figures:
    """Collects the job's summaries, and arranges them as the report's figures."""

    def __init__(self, zone: tzinfo, top: int, sites: Sequence[str]) -> None:
        self.zone, self.top, self.sites = zone, top, sites
        # The first and the last request of each month.
        self.ranges: dict[str, Range] = {}
        self.summaries: dict[tuple[str, str], Summary] = defaultdict(lambda: [0, 0, 0, []])

    def read(self, fields: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Add up the shards of each table."""
        for table, period, text in rows:
            if table == "seconds":
                self.ranges[period] = Range(*json.loads(text))
                continue
            sums = zip(self.summaries[table, period], json.loads(text), strict=True)
            *totals, leaders = (ours + theirs for ours, theirs in sums)
            leaders.sort(key=ranking(table))
            self.summaries[table, period] = [*totals, leaders[: self.top + SPARE_ROWS]]

    def as_json(self, since: int | None = None, until: int | None = None) -> Json:
        """Return the figures. Charts cover the time from `since` to `until`, where given."""
        months = sorted(self.ranges)
        left_out = {
            panel.key: why_left_out(field)
            for panel in PANELS
            for field in reversed(panel.needs)
            if self._lacks(field)
        }
        shown = [panel for panel in PANELS if panel.key not in left_out]
        requests = {month: self._requests("requests", month) for month in months}
        outliers = timeline.outlying_months(self.ranges, requests)
        times = [time for month in months if month not in outliers for time in self.ranges[month]]
        span = _charted_range(times, since, until)
        whole = self._view(WHOLE, span, shown, by_hour=True)
        views = {}
        for month in months:
            own = self.ranges[month]
            if span and month not in outliers:
                first, last = timeline.month_range(month, self.zone)
                own = Range(max(first, span.first), min(last, span.last))
            views[month] = self._view(month, own, shown, by_hour=whole["step"] == "hour")
        return {
            "first": self._iso(self.ranges[months[0]].first) if months else None,
            "last": self._iso(self.ranges[months[-1]].last) if months else None,
            "own_sites": list(map(_text, self._own_sites())),
            "left_out": left_out,
            "notes": list(self._notes(outliers)),
            **whole,
            "months": views,
        }

    def _view(self, period: str, span: Range | None, shown: list[Panel], by_hour: bool) -> Json:
        """Return the figures of the whole range or of one month."""
        totals = self._traffic(period)
        totals["pages"] = None if self._lacks("path") else self._requests("pages", period)
        has_agents = self._requests("devices", period)
        totals["bots"] = self._requests("bots", period) if has_agents else None
        overall = self.summaries["durations", period][3]
        totals["latency"] = _percentiles(overall[0][3:]) if overall else None
        view: Json = {"totals": totals, "range": None, "step": None, "series": []}
        view |= {"days": None, "minutes": None}
        if span and totals["requests"]:
            step, periods = timeline.steps(span, self.zone, by_hour and self._has_hours())
            view |= {"step": step, "series": self._series(periods)}
            if step == "hour":
                view["days"] = self._series(timeline.days_of(span, self.zone))
                view["minutes"] = self._minutes(span)
        if span:
            view["range"] = list(map(self._iso, span))
        return view | {"tables": {panel.key: self._table(panel, period) for panel in shown}}

    def _has_hours(self) -> bool:
        """Return whether there are so few days with requests that the job has kept every hour."""
        days = sum(
            table == "requests" and len(period) == DAY_LENGTH and summary[1] > 0
            for (table, period), summary in self.summaries.items()
        )
        return days <= timeline.MOST_DAYS_BY_HOUR

    def _series(self, periods: Sequence[str]) -> list[Json]:
        return [{"period": period, **self._traffic(period)} for period in periods]

    def _minutes(self, span: Range) -> Json | None:
        """Return the requests and errors in steps of minutes, if the range is short."""
        # The mappers count minutes only while all the times that they have seen are close.
        everything = Range.around(time for each in self.ranges.values() for time in each)
        periods = timeline.minute_steps(span, self.zone)
        if not periods or everything.length > timeline.LONGEST_BY_MINUTE:
            return None
        tables = {"requests": "requests", "client_errors": "4xx", "server_errors": "5xx"}
        series = []
        for start in range(periods.start(span.first), span.last + 1, periods.seconds):
            minutes = range(start // MINUTE, (start + periods.seconds) // MINUTE)
            point: Json = {"period": periods.label(start)}
            for key, table in tables.items():
                point[key] = sum(self._requests(BY_MINUTE + table, str(m)) for m in minutes)
            if self._lacks("status"):
                point.update(client_errors=None, server_errors=None)
            series.append(point)
        return {"step": periods.seconds // MINUTE, "series": series}

    def _iso(self, seconds: int) -> str:
        return datetime.fromtimestamp(seconds, self.zone).isoformat()

    def _traffic(self, period: str) -> Json:
        _, requests, size, _ = self.summaries["requests", period]
        has_status = not self._lacks("status")
        return {
            "requests": requests,
            "visitors": None if self._lacks("ip") else self.summaries["clients", period][0],
            "bytes": None if self._lacks("result_size") else size,
            "client_errors": self._requests("4xx", period) if has_status else None,
            "server_errors": self._requests("5xx", period) if has_status else None,
        }

    def _table(self, panel: Panel, period: str) -> Json:
        names, requests, _, leaders = self.summaries[panel.key, period]
        if panel.key == "referrers":
            # The totals still hold the site's own, which may not be among the leaders.
            own = self._own_sites()
            names = requests = None
            leaders = [leader for leader in leaders if leader[0] not in own]
        rows = [self._row(panel, leader) for leader in leaders[: self.top]]
        if panel.amount == "bytes" and self._lacks("result_size"):
            rows = [row | {"bytes": None} for row in rows]
        return {"distinct": names, "requests": requests, "rows": rows}

    def _row(self, panel: Panel, leader: list[Any]) -> Json:
        name, requests, amount, *more = leader
        row = {"name": _text(name), "requests": requests}
        if panel.amount:
            row[panel.amount] = amount
        if panel.key == "failing":
            times = more.pop(0)
            row["first_error"], row["last_error"] = map(self._iso, times) if times else (None, None)
        return row | _percentiles(more) if more else row

    def _own_sites(self) -> Sequence[str]:
        """Return the sites of --site, or else the one that refers most of the referred assets."""
        _, assets, _, leaders = self.summaries["embedding", WHOLE]
        return self.sites or [
            site
            for site, requests, _ in leaders
            if 2 * requests > assets and not _SEARCH_ENGINE.fullmatch(site)
        ]

    def _notes(self, outliers: Sequence[str]) -> Iterable[str]:
        """Yield what a reader must know of the requests that some figure leaves out."""
        if outliers:
            count = sum(self._requests("requests", month) for month in outliers)
            yield (
                f"Requests dated over a year from the rest ({', '.join(outliers[:3])}), which are"
                f" in the totals but not in the charts of the whole range: {count:,}."
            )
        total = self._requests("requests", WHOLE)
        if untimed := total - sum(self._requests("requests", month) for month in self.ranges):
            yield f"Requests with no time, which are in no chart and no month: {untimed:,}."
        for field, unit in (("result_size", "bytes"), ("duration", "seconds")):
            if requests := self._requests(f"unreadable {field}", WHOLE):
                yield f"Values of {field} that are not {unit}, and are left out: {requests:,}."
        lacking = {CONTENTS[f]: self._requests(f"lacking {f}", WHOLE) for f in CONTENTS}
        for contents, requests in lacking.items():
            if 0 < requests < total:
                yield f"Requests from logs with no {contents}: {requests:,}."

    def _lacks(self, field: str) -> bool:
        """Return whether no log has a field."""
        return 0 < self._requests(f"lacking {field}", WHOLE) == self._requests("requests", WHOLE)

    def _requests(self, table: str, period: str) -> int:
        return int(self.summaries[table, period][1])


def _charted_range(times: list[int], since: int | None, until: int | None) -> Range | None:
    """Return the range that was asked for, with the requests' own where an end is open."""
    bounds = [bound for bound in (since, until and until - 1) if bound is not None]
    if len(bounds) == 1 and times and min(abs(bounds[0] - t) for t in times) > _FURTHEST_BOUND:
        bounds = []
    return Range.around(times + bounds) if times or bounds else None


def _percentiles(values: Sequence[str]) -> Json:
    texts = {f"p{p}": text for p, text in zip(PERCENTILES, values, strict=True)}
    return {
        **{name: float(text.removesuffix(ROUNDED)) for name, text in texts.items()},
        "estimates": [name for name, text in texts.items() if text.endswith(ROUNDED)],
    }


def _text(name: str) -> str:
    """Return a name with escapes for the bytes that are not UTF-8, which JSON cannot hold."""
    return encode(name).decode(errors="backslashreplace")
