"""Made-up records of an application, written in each of the formats that applications log in.

The same count gives the same bytes. The records span 30 days, in order.
"""

import json
import random
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from peer_programs.matrix_fields import APP_FIELDS, YEAR

DAYS, USERS = 30, 50_000
LEVELS = {"INFO": 80, "DEBUG": 16, "ERROR": 3, "WARN": 1}
SERVICES = {"api": 50, "checkout": 20, "search": 15, "auth": 10, "billing": 4, "mailer": 1}
MESSAGES = (
    "order {} sent to warehouse",
    "order {} sent to billing, after 2 retries",
    "cache miss for /products/{}",
    "connection {} returned to pool",
    "session {} refreshed",
)
TRACE = (
    "java.lang.IllegalStateException: no connection\n"
    "\tat com.example.Pool.borrow(Pool.java:88)\n"
    "\tat com.example.Orders.save(Orders.java:41)\n"
)


class Event(NamedTuple):
    time: datetime
    level: str
    service: str
    user: int
    ms: int
    message: str

    def values(self) -> list[str | int]:
        timestamp = self.time.isoformat(timespec="milliseconds") + "Z"
        return [timestamp, self.level, self.service, f"u{self.user}", self.ms, self.message]


def events(count: int) -> Iterator[Event]:
    # Of all the module's methods, only random() is promised to stay the same between Pythons.
    chance = random.Random(1).random
    levels = [level for level, share in LEVELS.items() for _ in range(share)]
    services = [service for service, share in SERVICES.items() for _ in range(share)]
    for number in range(count):
        yield Event(
            datetime(YEAR, 3, 1) + timedelta(days=DAYS * (number + chance()) / count),
            levels[int(chance() * len(levels))],
            services[int(chance() * len(services))],
            int(USERS ** chance()),
            int(5000 ** chance()),
            MESSAGES[int(chance() * len(MESSAGES))].format(int(chance() * 1_000_000)),
        )


def csv_line(event: Event) -> str:
    cells = map(str, event.values())
    return ",".join(f'"{cell}"' if "," in cell else cell for cell in cells) + "\n"


def json_line(event: Event) -> str:
    return json.dumps(dict(zip(APP_FIELDS, event.values(), strict=True))) + "\n"


def logfmt_line(event: Event) -> str:
    pairs = [f"{name}={value}" for name, value in zip(APP_FIELDS, event.values(), strict=True)]
    return f'{" ".join(pairs[:-1])} message="{event.message}"\n'


def syslog_line(event: Event) -> str:
    timestamp = f"Mar {event.time.day:2} {event.time:%H:%M:%S}"
    return f"{timestamp} web{event.user % 500} {event.service}[{event.ms}]: {event.message}\n"


def multiline_record(event: Event) -> str:
    timestamp = event.time.isoformat(" ", "milliseconds")
    line = f"{timestamp} {event.level:5} [{event.service}] u{event.user} {event.ms}ms"
    return f"{line} {event.message}\n{TRACE if event.level == 'ERROR' else ''}"


def docker_line(event: Event) -> str:
    time = event.time.isoformat(timespec="microseconds") + "000Z"
    wrapped = {"log": json_line(event), "stream": "stdout", "time": time}
    return json.dumps(wrapped, separators=(",", ":")) + "\n"


WRITERS: dict[str, Callable[[Event], str]] = {
    "csv": csv_line,
    "jsonl": json_line,
    "logfmt": logfmt_line,
    "syslog": syslog_line,
    "multiline": multiline_record,
    "docker": docker_line,
}


def lines(family: str, count: int) -> Iterator[str]:
    """Yield the text of so many records in one format."""
    if family == "csv":
        yield ",".join(APP_FIELDS) + "\n"
    yield from map(WRITERS[family], events(count))
