"""Apache httpd's error log."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from mr_fields import TimeFormat, iso_seconds, record_time
from mr_importers.multiline import MULTILINE_HINT, Multiline
from mr_importers.web.vocabulary import address_and_port
from mrcore import Derived, Unparsable

_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d{3,6})?"
_STAMP = rf"\w{{3}} \w{{3}} [ \d]\d {_CLOCK} \d{{4}}|\d{{4}}-\d\d-\d\d {_CLOCK}(?: [+-]\d{{4}})?"
_START = (
    rf"(?a)\[({_STAMP})\] "
    r"\[(?:([\w.-]*):)?(trace[1-8]|debug|info|notice|warn|error|crit|alert|emerg)\]"
    r"(?: \[pid (\d+)(?::tid (\d+))?\])?(?: |\Z)"
)
# Items that an ErrorLogFormat adds, the place in the source and the system's error may come first.
_CLIENT = (
    r"((?:\[(?!client |remote )[^\]]{0,100}\] ){0,8}"
    r"(?:[^ (]+\(\d+\): )?(?:\((?:OS |EAI )?-?\d+\)[^\[]{0,300}: )?)"
    r"\[(?:client|remote) ([^ \]]+)\] ?"
)
_NO_START = (
    f"expected a [time] and a [module:level]; {MULTILINE_HINT}; "
    "for an ErrorLogFormat of your own, use the format regex"
)


class ApacheError(Multiline):
    """Apache's error log, in the default format of version 2.4 or 2.2.

    The code is a message's number, such as AH00128. The stamps name no zone.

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

    def parse(self, line: str) -> Sequence[str]:
        if not (head := re.match(_START, line)):
            raise Unparsable(_NO_START)
        message, ip, port, referer = line[head.end() :], "", "", ""
        if client := re.match(_CLIENT, message):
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


def _seconds(stamp: str) -> int:
    if stamp[:1].isdecimal():
        return iso_seconds(stamp)
    return _ctime().seconds(re.sub(r"\.\d+", "", stamp))
