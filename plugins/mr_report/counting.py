"""Count requests into the report's tables, in memory, a batch of columns at a time."""

import decimal
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from functools import lru_cache
from itertools import chain, compress, islice
from typing import Any
from urllib.parse import unquote_to_bytes

from mr_report.timeline import LONGEST_BY_MINUTE, MONTH_LENGTH, WHOLE, Range, hour_of
from mrcore import MISSING, Number, format_number, number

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

_BYTES_PER_KEY = 350
_QUARTER = 15 * 60
_UNREADABLE = "?"
_ZEROS = dict.fromkeys(MISSING, "0")
_STATUS = re.compile("[1-5][0-9][0-9]")
_SESSION_ID = re.compile(r"(?i);(?:jsessionid|phpsessid|sessionid|sid)=[^/;]*|/\(S\(\w+\)\)(?=/)")
# A run of escapes, as a browser or a server's log writes them. Those of % / ? # ; stay.
_ESCAPES = re.compile(r"(?i)(?:%(?!2[35f]|3[bf]|7f)[2-9a-f][0-9a-f]|\\x[89a-f][0-9a-f])+")
_THREE_DIGITS = decimal.Context(prec=3)


class Counts:
    """The counts of one mapper since it last passed them on.

    Each counter takes fields that vary together, so that it stays small.
    """

    def __init__(self, zone: tzinfo, sites: Sequence[str], seen: Range | None = None) -> None:
        """Start with no counts. `seen` is the range of the times that were counted before."""
        self.seen = seen
        self.sites = sites
        self.hour = lru_cache(maxsize=1024)(lambda minute: hour_of(minute * 60, zone))
        self.hour_of_quarter = lru_cache(maxsize=4096)(self._hour_of_quarter)
        # An estimate of the bytes that the counters hold.
        self.size = 0
        # The times of each month's requests, and of the errors of each month and route.
        self.ranges: dict[str, Range] = {}
        self.errors: dict[tuple[str, str], Range] = {}
        self.minutes: Counter[tuple[int, str]] = Counter()
        self.problems: Counter[str] = Counter()
        self.clients: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0])
        self.statuses: Counter[tuple[str, ...]] = Counter()
        self.targets: Counter[tuple[str, ...]] = Counter()
        self.referrers: Counter[tuple[str, ...]] = Counter()
        self.agents: Counter[tuple[str, ...]] = Counter()
        self.durations: Counter[tuple[str, ...]] = Counter()

    def add(self, given: Mapping[str, list[str]]) -> None:
        """Count a batch of requests, given as the columns of the fields that the logs have."""
        records = len(next(iter(given.values())))
        columns = dict.fromkeys(FIELDS, [""] * records) | dict(given)
        sizes, unreadable = _sizes(columns["result_size"])
        durations = list(map(_duration, columns["duration"])) if "duration" in given else []
        hours, months = self._periods(columns["_time"])

        self.problems.update({f"lacking {name}": records for name in FIELDS if name not in given})
        self.problems["unreadable result_size"] += unreadable
        self.problems["unreadable duration"] += durations.count(_UNREADABLE)
        clients = self.clients
        known = len(clients)
        for key, size in zip(zip(columns["ip"], hours, strict=True), sizes, strict=True):
            totals = clients[key]
            totals[0] += 1
            totals[1] += size
        self._add_size(clients, known)

        def picked(*names: str) -> Iterator[list[str]]:
            return map(columns.__getitem__, names)

        host = "host" if "host" in given else "vhost"
        self._count(self.statuses, hours, columns["status"])
        self._count_minutes(*picked("_time", "status"))
        self._time_errors(months, *picked("_time", "route", "status"))
        self._count(self.targets, months, *picked("path", "route", "asset", "status"))
        self._count(self.referrers, months, *picked("referer_host", host, "asset"))
        self._count(self.agents, months, *picked("browser", "os", "device", "bot", "country"))
        if durations:
            self._count(self.durations, months, *picked("route", "asset"), durations)

    def _periods(self, times: list[str]) -> tuple[list[str], list[str]]:
        """Return each record's hour and month, and note the range of the times."""
        seconds = list(map(int, filter(None, times)))
        of_quarter = self.hour_of_quarter
        hours = [of_quarter(second // _QUARTER) or self.hour(second // 60) for second in seconds]
        month_of = {hour: hour[:MONTH_LENGTH] for hour in set(hours)}
        months = list(map(month_of.__getitem__, hours))
        for month in set(month_of.values()):
            self._note_times(month, list(compress(seconds, map(month.__eq__, months))))
        if len(seconds) < len(times):
            return _with_gaps(hours, times), _with_gaps(months, times)
        return hours, months

    def _hour_of_quarter(self, quarter: int) -> str | None:
        """Return the hour that a quarter of an hour lies in, or None if it lies in two."""
        first = self.hour(quarter * _QUARTER // 60)
        return first if first == self.hour((quarter + 1) * _QUARTER // 60 - 1) else None

    def _note_times(self, month: str, seconds: list[int]) -> None:
        span = Range.around(seconds)
        self.ranges[month] = Range.around([*self.ranges.get(month, ()), *span])
        self.seen = Range.around([*(self.seen or ()), *span])

    def _count_minutes(self, times: list[str], statuses: list[str]) -> None:
        """Count by the minute, until the times show that the report is too long for that."""
        if self.seen and self.seen.length > LONGEST_BY_MINUTE:
            self.minutes.clear()
            return
        for (time, status), requests in Counter(zip(times, statuses, strict=True)).items():
            if time:
                self.minutes[int(time) // 60, status if len(status) == 3 else ""] += requests

    def _time_errors(
        self, months: list[str], times: list[str], routes: list[str], statuses: list[str]
    ) -> None:
        """Note the first and the last server error of each route."""
        failures = set(filter(_is_server_error, set(statuses)))
        if not failures:
            return
        known = len(self.errors)
        failed = map(failures.__contains__, statuses)
        for index in compress(range(len(times)), failed):
            if times[index] and routes[index] not in MISSING:
                key = months[index], routes[index]
                self.errors[key] = Range.around([*self.errors.get(key, ()), int(times[index])])
        self._add_size(self.errors, known)

    def _count(self, counter: Counter[tuple[str, ...]], *columns: Sequence[str]) -> None:
        known = len(counter)
        counter.update(zip(*columns, strict=True))
        self._add_size(counter, known)

    def _add_size(self, counter: dict[Any, Any], known: int) -> None:
        """Add to `size` the keys that a counter has gained since it had `known`."""
        fresh = len(counter) - known
        texts = chain.from_iterable(islice(reversed(counter), fresh))
        self.size += _BYTES_PER_KEY * fresh + sum(map(len, texts))

    def entries(self) -> Iterator[Entry]:
        """Yield the counts as entries. One table, name and period may come several times."""
        for month, span in self.ranges.items():
            for seconds in span:
                yield "seconds", "", month, 0, seconds
        for (minute, status), requests in self.minutes.items():
            yield f"{BY_MINUTE}requests", "", str(minute), requests, 0
            if _STATUS.fullmatch(status):
                yield f"{BY_MINUTE}{status[0]}xx", "", str(minute), requests, 0
        for problem, requests in self.problems.items():
            yield problem, "", WHOLE, requests, 0
        for (hour, status), requests in self.statuses.items():
            if _STATUS.fullmatch(status):
                yield f"{status[0]}xx", "", hour, requests, 0
                yield "statuses", status, hour[:MONTH_LENGTH], requests, 0
        yield from self._client_entries()
        yield from self._target_entries()
        yield from self._referrer_entries()
        yield from self._agent_entries()
        yield from self._duration_entries()

    def _client_entries(self) -> Iterator[Entry]:
        by_hour: dict[str, list[int]] = defaultdict(lambda: [0, 0])
        for (ip, hour), (requests, size) in self.clients.items():
            totals = by_hour[hour]
            totals[0] += requests
            totals[1] += size
            if ip not in MISSING:
                yield "clients", ip, hour, requests, size
        for hour, (requests, size) in by_hour.items():
            yield "requests", "", hour, requests, size

    def _target_entries(self) -> Iterator[Entry]:
        for (month, path, route, asset, status), requests in self.targets.items():
            if path in MISSING:
                continue
            if status == "404":
                yield "missing", _readable(path), month, requests, 0
            elif asset != "true" and (status[:1] in ("2", "") or status == "304"):
                yield "pages", _readable(path), month, requests, 0
            errors = requests if _is_server_error(status) else 0
            yield "routes", _readable(route), month, requests, f"{ERRORS} {errors}"
        for (month, route), span in self.errors.items():
            for seconds in span:
                yield "routes", _readable(route), month, 0, f"{ERROR_AT} {seconds}"

    def _referrer_entries(self) -> Iterator[Entry]:
        for (month, referrer, host, asset), requests in self.referrers.items():
            if referrer in MISSING:
                continue
            site = site_of(referrer)
            if asset == "true":
                yield "embedding", site, WHOLE, requests, 0
            is_named = any(f".{site}".endswith(f".{own}") for own in self.sites)
            if not is_named and site != site_of(host):
                yield "referrers", site, month, requests, 0

    def _agent_entries(self) -> Iterator[Entry]:
        for (month, browser, system, device, bot, country), requests in self.agents.items():
            names = {"devices": device, "countries": country}
            if bot == "true":
                names["bots"] = browser
            else:
                names.update(browsers=browser, systems=system)
            for table, name in names.items():
                if name not in MISSING:
                    yield table, name, month, requests, 0

    def _duration_entries(self) -> Iterator[Entry]:
        overall: Counter[tuple[str, str]] = Counter()
        for (month, route, asset, duration), requests in self.durations.items():
            if duration not in ("", _UNREADABLE):
                overall[month, duration] += requests
                if route not in MISSING and asset != "true":
                    yield "routes", _readable(route), month, requests, f"{TOOK} {duration}"
        for (month, duration), requests in overall.items():
            yield "durations", "", month, requests, duration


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
    texts = list(map(_ZEROS.get, texts, texts))
    digits = "".join(texts)
    if digits.isascii() and digits.isdecimal() and max(map(len, texts)) < 20:
        return list(map(int, texts)), 0
    sizes = [None if size is None or size % 1 else int(size) for size in map(_amount, texts)]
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
