"""The error logs of Apache httpd and nginx."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from mr_fields import TimeFormat, iso_seconds, record_time
from mr_importers.multiline import MULTILINE_HINT, Multiline
from mr_importers.web.vocabulary import address_and_port
from mrcore import Derived, LinePattern, Unparsable
from mrcore.model.block_parsing import BlockParser

_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d{3,6})?"
_TIMESTAMP = (
    rf"\w{{3}} \w{{3}} [ \d]\d {_CLOCK} \d{{4}}|\d{{4}}-\d\d-\d\d {_CLOCK}(?: [+-]\d{{4}})?"
)
_APACHE_START = (
    rf"(?a)\[({_TIMESTAMP})\] "
    r"\[(?:([\w.-]*):)?(trace[1-8]|debug|info|notice|warn|error|crit|alert|emerg)\]"
    r"(?: \[pid (\d+)(?::tid (\d+))?\])?(?: |$)"
)
# Items that an ErrorLogFormat adds, the place in the source and the system's error may come first.
_APACHE_CLIENT = (
    r"((?:\[(?!client |remote )[^\]]{0,100}\] ){0,8}"
    r"(?:[^ (]+\(\d+\): )?(?:\((?:OS |EAI )?-?\d+\)[^\[]{0,300}: )?)"
    r"\[(?:client|remote) ([^ \]]+)\] ?"
)
_NO_APACHE_START = (
    f"expected a [time] and a [module:level]; {MULTILINE_HINT}; "
    "for an ErrorLogFormat of your own, use the format regex"
)

_NGINX_START = (
    r"(?a)(\d{4}/\d\d/\d\d \d\d:\d\d:\d\d) "
    r"\[(debug|info|notice|warn|error|crit|alert|emerg)\] (\d+)#(\d+): (?:\*(\d+) )?"
)
_NGINX_CLIENT = r", (?:udp )?client: ([^ ,]+), server: ([^ ,]*)"
# In the order in which nginx writes them.
_QUOTED = ("request", "subrequest", "upstream", "host", "referrer")
_HEAD = ("timestamp", "level", "pid", "tid", "connection")
_CONTEXT = ("ip", "vhost", "request", "subrequest", "upstream_url", "host", "referer")


class ApacheError(Multiline):
    """Apache's error log, in the default format of version 2.4 or 2.2.

    The code is a message's number, such as AH00128. The timestamps name no zone.

    Example: mr import apache-error --timezone Europe/Paris /var/log/apache2/error.log* -o errors
    """

    name = "apache-error"
    fields = (
        *("timestamp", "module", "level", "pid", "tid"),
        *("ip", "client_port", "code", "referer", "message"),
    )

    @cached_property
    def derived(self) -> Sequence[Derived]:  # type: ignore[override]
        if self.time_field or self.time_format:
            return []
        return [record_time(("timestamp",), _seconds, self.timezone)]

    def block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        """Return a parser if only fields before the message are wanted."""
        if wanted[-1] > self.fields.index("tid"):
            return None
        pattern = _APACHE_START.removeprefix("(?a)") + ".*"
        return LinePattern(pattern, re.ASCII, within_line=True).block_parser(wanted)

    def parse(self, line: str) -> Sequence[str]:
        if not (head := re.match(_APACHE_START, line)):
            raise Unparsable(_NO_APACHE_START)
        message = line[head.end() :]
        ip = port = referer = ""
        if client := re.match(_APACHE_CLIENT, message):
            # Version 2.2 names no module, and no port.
            ip, port = (client[2], "") if head[2] is None else address_and_port(client[2])
            message = client[1] + message[client.end() :]
            if ", referer: " in message:
                message, _, referer = message.rpartition(", referer: ")
        code = re.search(r"\bAH[0-9]{5,6}(?=: )", message)
        return [*head.groups(""), ip, port, code[0] if code else "", referer, message]


@cache
def _ctime() -> TimeFormat:
    return TimeFormat("%a %b %d %H:%M:%S %Y")


def _seconds(timestamp: str) -> int:
    if timestamp[:1].isdecimal():
        return iso_seconds(timestamp)
    return _ctime().seconds(re.sub(r"\.\d+", "", timestamp))


class NginxError(Multiline):
    """nginx's error log.

    The client, server, request, upstream, host and referrer that follow a message are fields of
    their own. The timestamps name no zone.

    Example: mr import nginx-error --timezone Europe/Paris /var/log/nginx/error.log* -o errors
    """

    name = "nginx-error"
    fields = (*_HEAD, *_CONTEXT, "message")

    def parse(self, line: str) -> Sequence[str]:
        if not (head := re.match(_NGINX_START, line)):
            raise Unparsable(f"expected a time, a [level] and a process; {MULTILINE_HINT}")
        return [*head.groups(""), *self._context_and_message(line[head.end() :])]

    def block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        """Return a parser if only fields before the message are wanted."""
        if wanted[-1] >= len(_HEAD):
            return None
        # A message that names two clients gets a note.
        pattern = rf"{_NGINX_START.removeprefix('(?a)')}(?!.*?client: .*?client: ).*"
        return LinePattern(pattern, re.ASCII, within_line=True).block_parser(wanted)

    def join_lines(self, record: Sequence[str], further: str) -> Sequence[str]:
        joined = super().join_lines(record, further)
        # The context follows the last line of a message, such as a PHP stack trace.
        if not joined[len(_HEAD)]:
            return [*joined[: len(_HEAD)], *self._context_and_message(joined[-1])]
        return joined

    def _context_and_message(self, text: str) -> list[str]:
        clients = re.finditer(_NGINX_CLIENT, text)
        client = next(clients, None)
        if client and next(clients, None):
            self.note("a message names two clients, so its ip and request were left in it")
        elif client:
            return [*client.groups(), *_quoted(text[client.end() :]), text[: client.start()]]
        return [""] * len(_CONTEXT) + [text]


def _quoted(text: str) -> list[str]:
    """Return the quoted values after a message. A key that is out of order is part of a value."""
    values = [""] * len(_QUOTED)
    index, start = -1, 0
    for key in re.finditer(f'(?:^|"), ({"|".join(_QUOTED)}): (?=")', text):
        if (place := _QUOTED.index(key[1])) > index:
            if index >= 0:
                values[index] = text[start : key.start()]
            index, start = place, key.end() + 1
    if index >= 0:
        # A line is cut at 2 KB, and a stream's context goes on after its last quote.
        values[index] = re.sub(r'"(?:, bytes from/to [^"]*)?\Z', "", text[start:])
    return values
