"""Count requests into the report's tables, in memory, a batch of columns at a time."""

import decimal
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from functools import cache, lru_cache, partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any
from urllib.parse import unquote_to_bytes

from mr_report.packing import AGENT, ASSET, PACKED, TARGET, unpack, without_paths
from mr_report.timeline import (
    DAY_LENGTH,
    LONGEST_BY_MINUTE,
    MONTH_LENGTH,
    MOST_DAYS_BY_HOUR,
    WHOLE,
    Range,
    hour_of,
)
from mrcore import MISSING, Number, format_number, number
from mrcore.model.true_text import escaped

FIELDS = (
    *("_time", "ip", "status", "result_size", "duration", "path", "route", "asset"),
    *("referer_host", "host", "vhost", "browser", "os", "device", "bot", "country"),
)
# Ends a duration that has lost digits.
ROUNDED = "~"
# Starts the names of the tables whose periods are minutes since the epoch.
BY_MINUTE = "by minute: "
# The first word of an amount in the table "routes": so many errors, an error's time, a duration.
ERRORS, ERROR_AT, TOOK = "errors", "at", "took"

# A table, a name in it, a period, its requests, and an amount whose meaning goes by the table.
Entry = tuple[str, str, str, int, int | str]

_Columns = dict[str, list[str]]

# What a counter takes for a key, and for each text in it apart from the characters.
_BYTES_PER_KEY, _BYTES_PER_TEXT = 100, 60
# What the empty counters of a period take.
_BYTES_PER_MONTH, _BYTES_PER_HOUR = 2000, 300
# A client's totals are one number: so much for each request, plus the bytes, which never reach it.
_REQUEST = 1 << 119
_QUARTER = 15 * 60
_UNREADABLE = "?"
_STATUS = re.compile("[1-5][0-9][0-9]")
_SESSION_ID = re.compile(r"(?i);(?:jsessionid|phpsessid|sessionid|sid)=[^/;]*|/\(S\(\w+\)\)(?=/)")
# A run of escapes, as a browser or a server's log writes them. Those of % / ? # ; stay.
_ESCAPES = re.compile(r"(?i)(?:%(?!2[35f]|3[bf]|7f)[2-9a-f][0-9a-f]|\\x[89a-f][0-9a-f])+")
_THREE_DIGITS = decimal.Context(prec=3)


class Counts:
    """The counts of one mapper since it last passed them on.

    It is given marked texts, and the names in its entries are escaped ones.
    """

    def __init__(
        self, fields: Sequence[str], zone: tzinfo, sites: Sequence[str], seen: Range | None = None
    ) -> None:
        """Start with no counts of logs that have these `fields`.

        `seen` is the range of the times that were counted before.
        """
        self.fields = fields
        self.seen = seen
        self.sites = sites
        # These must not refer to `self`: counts in a cycle would stay after they have gone out.
        self.hour = lru_cache(maxsize=1024)(lambda minute: hour_of(minute * 60, zone))
        self.hour_of_quarter = lru_cache(maxsize=4096)(partial(_hour_of_quarter, self.hour))
        # An estimate of the bytes that the counters hold.
        self.size = 0
        self.requests = 0
        self.unreadable: Counter[str] = Counter()
        self.minutes: Counter[tuple[int, str]] = Counter()
        # Requests with no time are in the month `WHOLE`.
        self.months: dict[str, _Month] = defaultdict(_Month)

    def add(self, given: Mapping[str, list[str]]) -> None:
        """Count a batch of requests, given as columns. A packed field may replace its needs."""
        records = len(next(iter(given.values())))
        empty = [""] * records
        columns = dict(given)
        for field in PACKED:
            if field.name not in columns:
                needs = [columns.pop(str(need), empty) for need in field.needs]
                pack: Any = cache(field.function)
                columns[field.name] = list(map(pack, *needs))
        for name in ("_time", "ip", "status", "result_size", "referer_host"):
            columns.setdefault(name, empty)
        columns.setdefault("host", columns.pop("vhost", empty))
        columns["hour"], ranges = self._periods(columns["_time"])

        self.requests += records
        self.size += _BYTES_PER_MONTH * sum(name not in self.months for name in ranges)
        for name, span in ranges.items():
            month = self.months[name]
            if span:
                month.span = Range.around([*(month.span or ()), *span])
                self.seen = Range.around([*(self.seen or ()), *span])
        self._count_minutes(columns["_time"], columns["status"])
        for name, own in _by_month(columns, list(ranges)):
            self._count_month(self.months[name], own)

    def _periods(self, times: list[str]) -> tuple[list[str], dict[str, Range | None]]:
        """Return each record's hour, and the range of the times in each month that has records."""
        # Digits of one length are in the order of their numbers.
        in_order = sorted(times)
        if in_order[0].isdigit() and len(set(map(len, times))) == 1:
            span = Range(int(in_order[0]), int(in_order[-1]))
            first, last = self._hours(span)
            if first == last:
                return [first] * len(times), {first[:MONTH_LENGTH]: span}
        seconds = list(map(int, filter(None, times)))
        hours = self._hours(seconds)
        month_of = {hour: hour[:MONTH_LENGTH] for hour in set(hours)}
        by_month = dict.fromkeys(month_of.values(), seconds)
        if len(by_month) > 1:
            by_month = defaultdict(list)
            for second, hour in zip(seconds, hours, strict=True):
                by_month[month_of[hour]].append(second)
        ranges: dict[str, Range | None] = {m: Range.around(own) for m, own in by_month.items()}
        if len(seconds) < len(times):
            return _with_gaps(hours, times), ranges | {WHOLE: None}
        return hours, ranges

    def _hours(self, seconds: Iterable[int]) -> list[str]:
        of_quarter = self.hour_of_quarter
        return [of_quarter(second // _QUARTER) or self.hour(second // 60) for second in seconds]

    def _count_minutes(self, times: list[str], statuses: list[str]) -> None:
        """Count by the minute, until the times show that the report is too long for that."""
        if self.seen and self.seen.length > LONGEST_BY_MINUTE:
            self.minutes.clear()
            return
        for (time, status), requests in Counter(zip(times, statuses, strict=True)).items():
            if time:
                self.minutes[int(time) // 60, status if len(status) == 3 else ""] += requests

    def _count_month(self, month: "_Month", columns: _Columns) -> None:
        targets = columns[TARGET.name]
        self._count_clients(month, columns["hour"], columns["ip"], columns["result_size"])
        self._count_statuses(month, columns)
        self._count(month.targets, targets)
        self._count(month.agents, columns[AGENT.name])
        kinds = map(itemgetter(0), targets)
        referrers = zip(columns["referer_host"], columns["host"], kinds, strict=True)
        self._count(month.referrers, referrers)
        if "country" in columns:
            self._count(month.countries, columns["country"])
        if "duration" in columns:
            durations = list(map(_duration, columns["duration"]))
            self.unreadable["duration"] += durations.count(_UNREADABLE)
            self._count(month.durations, zip(without_paths(targets), durations, strict=True))

    def _count_clients(
        self, month: "_Month", hours: list[str], ips: list[str], size_texts: list[str]
    ) -> None:
        sizes, unreadable = _sizes(size_texts)
        self.unreadable["result_size"] += unreadable
        requests = zip(ips, sizes, strict=True)
        by_hour: dict[str, Any] = {hours[0]: requests}
        if hours.count(hours[0]) < len(hours):
            by_hour = defaultdict(list)
            for hour, request in zip(hours, requests, strict=True):
                by_hour[hour].append(request)
        for hour, own in by_hour.items():
            if hour not in month.clients:
                self.size += _BYTES_PER_HOUR
            totals = month.clients[hour]
            known = len(totals)
            for ip, size in own:
                totals[ip] = totals.get(ip, 0) + size + _REQUEST
            self._add_size(totals, known)

    def _count_statuses(self, month: "_Month", columns: _Columns) -> None:
        """Count the statuses. The usual two, 200 and 304, need no hour and no target."""
        statuses = columns["status"]
        others = [row for row, status in enumerate(statuses) if status != "200"]
        rows = [row for row in others if statuses[row] != "304"]
        month.usual["200"] += len(statuses) - len(others)
        month.usual["304"] += len(others) - len(rows)
        times, hours, targets = columns["_time"], columns["hour"], columns[TARGET.name]
        self._count(month.unusual_hours, [(hours[row], statuses[row]) for row in rows])
        self._count(month.unusual_targets, [(targets[row], statuses[row]) for row in rows])
        known = len(month.errors)
        for row in rows:
            if _is_server_error(statuses[row]) and times[row]:
                route = unpack(targets[row])[1]
                month.errors[route] = Range.around([*month.errors.get(route, ()), int(times[row])])
        self._add_size(month.errors, known)

    def _count(self, counter: Counter[Any], keys: Iterable[str | tuple[str, ...]]) -> None:
        known = len(counter)
        counter.update(keys)
        self._add_size(counter, known)

    def _add_size(self, counter: dict[Any, Any], known: int) -> None:
        """Add to `size` the keys that a counter has gained since it had `known`."""
        if len(counter) > known:
            fresh = list(islice(reversed(counter), len(counter) - known))
            texts = fresh if isinstance(fresh[0], str) else list(chain.from_iterable(fresh))
            self.size += _BYTES_PER_KEY * len(fresh) + _BYTES_PER_TEXT * len(texts)
            self.size += len("".join(texts))

    def entries(self) -> Iterator[Entry]:
        """Yield the counts as entries. One table, name and period may come several times."""
        for (minute, status), requests in self.minutes.items():
            yield f"{BY_MINUTE}requests", "", str(minute), requests, 0
            if _STATUS.fullmatch(status):
                yield f"{BY_MINUTE}{status[0]}xx", "", str(minute), requests, 0
        for field in FIELDS:
            if self.requests and field not in self.fields:
                yield f"lacking {field}", "", WHOLE, self.requests, 0
        for field, requests in self.unreadable.items():
            yield f"unreadable {field}", "", WHOLE, requests, 0
        days = {hour[:DAY_LENGTH] for each in self.months.values() for hour in each.clients if hour}
        for name, month in self.months.items():
            yield from month.entries(name, self.sites, by_hour=len(days) <= MOST_DAYS_BY_HOUR)


class _Month:
    """The counts of one month. Targets and agents are packed.

    Each counter takes fields that vary together, so that it stays small.
    """

    def __init__(self) -> None:
        # The times of the requests, and of the server errors of each route.
        self.span: Range | None = None
        self.errors: dict[str, Range] = {}
        # By the hour, each address's totals.
        self.clients: dict[str, dict[str, int]] = defaultdict(dict)
        self.targets: Counter[str] = Counter()
        self.agents: Counter[str] = Counter()
        self.countries: Counter[str] = Counter()
        # The statuses 200 and 304. Any other is counted with its hour, and with its target.
        self.usual: Counter[str] = Counter()
        self.unusual_hours: Counter[tuple[str, str]] = Counter()
        self.unusual_targets: Counter[tuple[str, str]] = Counter()
        # By the referer's host, the site's own host, and the kind of target.
        self.referrers: Counter[tuple[str, str, str]] = Counter()
        # By the target without its path, and the duration.
        self.durations: Counter[tuple[str, str]] = Counter()

    def entries(self, month: str, sites: Sequence[str], by_hour: bool) -> Iterator[Entry]:
        """Yield the entries. Unless `by_hour`, visitors are counted only by the day."""
        for seconds in self.span or ():
            yield "seconds", "", month, 0, seconds
        for status, requests in self.usual.items():
            if requests:
                yield "statuses", status, month, requests, 0
        for (hour, status), requests in self.unusual_hours.items():
            if _STATUS.fullmatch(status):
                yield "statuses", status, month, requests, 0
                yield f"{status[0]}xx", "", hour, requests, 0
        yield from self._client_entries(month, by_hour)
        yield from self._target_entries(month)
        yield from self._referrer_entries(month, sites)
        yield from self._agent_entries(month)
        yield from self._duration_entries(month)

    def _client_entries(self, month: str, by_hour: bool) -> Iterator[Entry]:
        """Yield an entry for each address. Its amount is its bytes, and the periods it came in."""
        clients: dict[str, list[Any]] = {}
        for hour, of_hour in self.clients.items():
            yield "requests", "", hour, *divmod(sum(of_hour.values()), _REQUEST)
            period = hour if by_hour else hour[:DAY_LENGTH]
            for ip, totals in of_hour.items():
                if client := clients.get(ip):
                    client[0] += totals
                    client.append(period)
                else:
                    clients[ip] = [totals, period]
        for ip, (totals, *periods) in clients.items():
            if ip not in MISSING:
                requests, size = divmod(totals, _REQUEST)
                yield "clients", escaped(ip), month, requests, f"{size} {' '.join(periods)}"

    def _target_entries(self, month: str) -> Iterator[Entry]:
        unserved: dict[str, int] = defaultdict(int)
        errors: dict[str, int] = defaultdict(int)
        for (target, status), requests in self.unusual_targets.items():
            if status[:1] not in ("2", ""):
                unserved[target] += requests
            _, route, path = unpack(target)
            if path in MISSING:
                continue
            if status == "404":
                yield "missing", _readable(path), month, requests, 0
            elif _is_server_error(status):
                errors[route] += requests
        routes: dict[str, int] = defaultdict(int)
        for target, requests in self.targets.items():
            kind, route, path = unpack(target)
            if path in MISSING:
                continue
            routes[route] += requests
            served = requests - unserved.get(target, 0)
            if served and kind != ASSET:
                yield "pages", _readable(path), month, served, 0
        for route, requests in routes.items():
            yield "routes", _readable(route), month, requests, f"{ERRORS} {errors.get(route, 0)}"
        for route, span in self.errors.items():
            if route not in MISSING:
                yield "routes", _readable(route), month, 0, f"{ERROR_AT} {span.first}"
                yield "routes", _readable(route), month, 0, f"{ERROR_AT} {span.last}"

    def _referrer_entries(self, month: str, sites: Sequence[str]) -> Iterator[Entry]:
        for (referrer, host, kind), requests in self.referrers.items():
            if referrer in MISSING:
                continue
            site = site_of(escaped(referrer))
            if kind == ASSET:
                yield "embedding", site, WHOLE, requests, 0
            is_named = any(f".{site}".endswith(f".{own}") for own in sites)
            if not is_named and site != site_of(escaped(host)):
                yield "referrers", site, month, requests, 0

    def _agent_entries(self, month: str) -> Iterator[Entry]:
        for agent, requests in self.agents.items():
            browser, system, device, bot = unpack(agent)
            names = {"devices": device}
            if bot == "true":
                names["bots"] = browser
            else:
                names.update(browsers=browser, systems=system)
            for table, name in names.items():
                if name not in MISSING:
                    yield table, name, month, requests, 0
        for country, requests in self.countries.items():
            if country not in MISSING:
                yield "countries", escaped(country), month, requests, 0

    def _duration_entries(self, month: str) -> Iterator[Entry]:
        overall: Counter[str] = Counter()
        for (target, duration), requests in self.durations.items():
            if duration not in ("", _UNREADABLE):
                overall[duration] += requests
                kind, route = unpack(target)
                if route not in MISSING and kind != ASSET:
                    yield "routes", _readable(route), month, requests, f"{TOOK} {duration}"
        for duration, requests in overall.items():
            yield "durations", "", month, requests, duration


def _hour_of_quarter(hour_of_minute: Callable[[int], str], quarter: int) -> str | None:
    """Return the hour that a quarter of an hour lies in, or None if it lies in two."""
    first = hour_of_minute(quarter * _QUARTER // 60)
    return first if first == hour_of_minute((quarter + 1) * _QUARTER // 60 - 1) else None


def _by_month(columns: _Columns, months: Sequence[str]) -> Iterator[tuple[str, _Columns]]:
    """Yield each of the `months` that the records lie in, with the columns of its records."""
    if len(months) == 1:
        yield months[0], columns
        return
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, hour in enumerate(columns["hour"]):
        rows_of[hour[:MONTH_LENGTH]].append(row)
    for month, rows in rows_of.items():
        yield month, {name: [column[row] for row in rows] for name, column in columns.items()}


def _with_gaps(values: list[str], times: list[str]) -> list[str]:
    """Return the values of the records that have a time, with an empty text for each other one."""
    remaining = iter(values)
    return [next(remaining) if time else "" for time in times]


def site_of(host: str) -> str:
    """Return a host's site: `WWW.Example.com:443` is `example.com`."""
    return re.sub(r":[0-9]+$", "", host.lower()).removeprefix("www.")


def _is_server_error(status: str) -> bool:
    return status[:1] == "5" and bool(_STATUS.fullmatch(status))


def _readable(path: str) -> str:
    """Return a path as a browser shows it, with its UTF-8 decoded, and with no session id."""

    def decoded(escapes: re.Match[str]) -> str:
        try:
            return unquote_to_bytes(re.sub(r"(?i)\\x", "%", escapes[0])).decode()
        except UnicodeDecodeError:
            return escapes[0]

    if ";" in path or "(" in path:
        path = _SESSION_ID.sub("", path)
    return _ESCAPES.sub(decoded, path) if "%" in path or "\\" in path else path


def _sizes(texts: list[str]) -> tuple[list[int], int]:
    """Return the sizes, and how many of the texts were no size."""
    # JSON's decoder reads a list of integers faster than `int` does.
    listed = f",{','.join(texts)},"
    for missing in MISSING:
        while f",{missing}," in listed:
            listed = listed.replace(f",{missing},", ",0,")
    if listed.isascii() and not listed.encode().translate(None, b"0123456789,"):
        with suppress(ValueError):
            whole = json.loads(f"[{listed[1:-1]}]")
            if len(whole) == len(texts) and sum(whole) < 1 << 64:
                return whole, 0
    amounts = (0 if text in MISSING else _amount(text) for text in texts)
    sizes = [None if size is None or size % 1 else int(size) for size in amounts]
    return [size or 0 for size in sizes], sizes.count(None)


@lru_cache(maxsize=4096)
def _duration(text: str) -> str:
    """Round a duration to three digits, which keeps counts few and percentiles within 0.5%."""
    if text in MISSING:
        return ""
    if (exact := _amount(text)) is None:
        return _UNREADABLE
    rounded = _THREE_DIGITS.create_decimal(exact)
    return format_number(rounded) + ("" if rounded == exact else ROUNDED)


def _amount(text: str) -> Number | None:
    try:
        value = number(text)
    except ValueError:
        return None
    return value if 0 <= value < 1 << 64 else None
