"""Write a made-up Apache combined log to stdout. The same arguments give the same bytes.

Visitors come in sessions, more of them by day than by night, and fetch pages with their assets.
Addresses are from the documentation ranges, and hosts are under example.com, .org and .net.
"""

import argparse
import functools
import heapq
import math
import random
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple

DEFAULT_DAYS, DEFAULT_SEED = 30, 1
FIRST_DAY = date(2024, 3, 1)
DAY = 86_400
VISITORS, PAGES, SEARCHES = 200_000, 20_000, 100_000

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
NETWORKS = ("192.0.2", "198.51.100", "203.0.113")
SITE = "https://www.example.com"
SECTIONS = ("docs", "blog", "products", "news", "support", "forum", "downloads", "about")
TOPICS = ("backup", "billing", "cluster", "install", "logging", "network", "security", "storage")
KINDS = ("checklist", "faq", "guide", "overview", "reference", "release-notes", "tutorial")
SHARED_ASSETS = (
    ("/static/css/site.css", 18_204),
    ("/static/js/app.js", 142_877),
    ("/static/img/logo.svg", 3_911),
    ("/favicon.ico", 1_150),
)
ENTRANCES = (
    "-",
    "https://search.example.org/",
    "https://news.example.net/front-page",
    "https://mail.example.org/inbox",
)
_WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0.0.0"
BROWSERS = (
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) {_WEBKIT} Safari/537.36",
    f"Mozilla/5.0 (Linux; Android 14; K) {_WEBKIT} Mobile Safari/537.36",
    f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {_WEBKIT} Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0",
)
CRAWLER = "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://crawler.example.net/about)"

Chance = Callable[[], float]


class Hit(NamedTuple):
    delay: int  # seconds since the session began
    request: str
    status: int
    size: int | str
    referer: str


def by_lines(count: int, days: int = DEFAULT_DAYS, seed: int = DEFAULT_SEED) -> Iterator[str]:
    return _log(count, lambda _line: 1, days, seed)


def by_size(size: int, days: int = DEFAULT_DAYS, seed: int = DEFAULT_SEED) -> Iterator[str]:
    return _log(size, len, days, seed)


def _log(amount: int, weigh: Callable[[str], int], days: int, seed: int) -> Iterator[str]:
    # Of all the module's methods, only random() is promised to stay the same between Pythons.
    chance = random.Random(seed).random
    last_second = days * DAY - 1
    pending: list[tuple[int, int, str]] = []  # sessions overlap, and a log is in time order
    made = 0
    while made < amount:
        start = _busier_by_day(made / amount * days)
        while pending and pending[0][0] <= start:
            yield heapq.heappop(pending)[2]
        address, agent = _visitor(_skewed(chance, VISITORS))
        for delay, request, status, size, referer in _session(chance, agent == CRAWLER):
            second = min(start + delay, last_second)
            line = (
                f'{address} - - [{_timestamp(second)}] "{request} HTTP/1.1" {status} {size}'
                f' "{referer}" "{agent}"\n'
            )
            heapq.heappush(pending, (second, made, line))
            made += weigh(line)
            if made >= amount:
                break
    yield from (line for _, _, line in sorted(pending))


def _session(chance: Chance, is_crawler: bool) -> Iterator[Hit]:
    delay = 0
    referer = "-" if is_crawler else _pick(chance, ENTRANCES)
    new_assets = () if is_crawler else SHARED_ASSETS
    while True:
        hit, images = _page_view(chance, delay, referer)
        yield hit
        if hit.status == 200 and not is_crawler:
            referer = SITE + hit.request.partition(" ")[2]
            for path, size in (*new_assets, *images):
                luck = chance()
                if luck < 0.12:
                    yield Hit(delay + 1, f"GET {path}", 304, "-", referer)
                elif luck < 0.7:  # or else the browser has it already
                    yield Hit(delay + 1, f"GET {path}", 200, size, referer)
            new_assets = ()
        if chance() < 0.3:
            return
        delay += 2 + _skewed(chance, 900)


def _page_view(chance: Chance, delay: int, referer: str) -> tuple[Hit, Sequence[tuple[str, int]]]:
    path, size, images = _page(_skewed(chance, PAGES))
    luck = chance()
    if luck < 0.86:
        return Hit(delay, f"GET {path}", 200, size, referer), images
    if luck < 0.92:
        query = f"q={_pick(chance, TOPICS)}+{_skewed(chance, SEARCHES)}"
        return Hit(delay, f"GET /search?{query}", 200, size // 3, referer), ()
    if luck < 0.95:
        return Hit(delay, f"GET /old{path}", 404, 196, referer), ()
    if luck < 0.98:
        return Hit(delay, "POST /account/login", 302, "-", referer), ()
    if luck < 0.995:
        return Hit(delay, f"HEAD {path}", 200, "-", referer), ()
    return Hit(delay, f"GET {path}", 500, 531, referer), ()


@functools.cache
def _page(rank: int) -> tuple[str, int, Sequence[tuple[str, int]]]:
    chance = random.Random(rank).random
    name = f"{_pick(chance, TOPICS)}-{_pick(chance, KINDS)}-{rank}"
    path = f"/{_pick(chance, SECTIONS)}/{name}.html" if rank else "/"
    images = [
        (f"/images/{name}-{number}.jpg", 5_000 + _skewed(chance, 900_000))
        for number in range(int(chance() * 4))
    ]
    return path, 2_000 + int(60_000 * chance() ** 2), images


@functools.cache
def _visitor(rank: int) -> tuple[str, str]:
    chance = random.Random(-rank - 1).random
    if rank < 254 * len(NETWORKS):
        host, network = divmod(rank, len(NETWORKS))
        address = f"{NETWORKS[network]}.{host * 97 % 254 + 1}"
    else:  # IPv4 has too few documentation addresses for a long tail
        address = f"2001:db8:{1 + (rank >> 8):x}::{1 + (rank & 255):x}"
    if rank % 25 == 3:
        return address, CRAWLER
    return address, _pick(chance, BROWSERS).format(122 - _skewed(chance, 20))


def _skewed(chance: Chance, count: int) -> int:
    """A rank below `count`, by Zipf's law: each tenfold range is as likely as the next."""
    return int((count + 1) ** chance()) - 1


def _pick(chance: Chance, options: Sequence[str]) -> str:
    return options[_skewed(chance, len(options))]


def _busier_by_day(days: float) -> int:
    """Seconds on a clock that lingers around noon, so that more sessions begin then."""
    return int((days + 0.6 * math.sin(math.tau * days) / math.tau) * DAY)


def _timestamp(second: int) -> str:
    return f"{_minute(second // 60)}:{second % 60:02} +0000"


@functools.lru_cache(1024)
def _minute(minute: int) -> str:
    day = FIRST_DAY + timedelta(minute // 1440)
    return (
        f"{day.day:02}/{MONTHS[day.month - 1]}/{day.year}:{minute // 60 % 24:02}:{minute % 60:02}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, required=True, metavar="N")
    parser.add_argument(
        "--days", type=int, default=DEFAULT_DAYS, metavar="D", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=DEFAULT_SEED, help="default: %(default)s")
    args = parser.parse_args()
    if args.lines < 0 or args.days < 1:
        parser.error("--lines must be 0 or more, and --days 1 or more")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    sys.stdout.writelines(by_lines(args.lines, args.days, args.seed))


if __name__ == "__main__":
    main()
