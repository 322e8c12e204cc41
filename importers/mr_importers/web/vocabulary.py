"""The field names and the units that all web formats share."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import attrs

from mrcore import UsageError

DURATION_HELP = "The seconds that the request took."

_REQUEST_HEADERS = {
    "referer": "referer",
    "referrer": "referer",
    "user_agent": "ua",
    "x_forwarded_for": "forwarded_for",
}

# When a format lacks one of the usual fields, the nearest thing that it has takes the name.
_STAND_INS = {
    "ip": ("client_ip", "peer_ip", "forwarded_for", "http_x_real_ip", "http_cf_connecting_ip"),
    "status": ("original_status",),
    "result_size": ("bytes_sent",),
    "host": ("http_host",),
}

_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,20})?(?:e[+-]?[0-9]{1,2})?"
_GO_DURATION = rf"(?:([0-9]{{1,9}})h)?(?:([0-9]{{1,2}})m)?({_NUMBER})(s|ms|[uµ]s|ns)"


def identifier(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower()).strip("_")


def request_header_field(header: str) -> str:
    name = identifier(header)
    return _REQUEST_HEADERS.get(name, f"http_{name}")


def with_stand_ins(names: Sequence[str]) -> list[str]:
    renamed = list(names)
    for usual, others in _STAND_INS.items():
        present = [name for name in (usual, *others) if name in renamed]
        if present:
            renamed[renamed.index(present[0])] = usual
    return renamed


def address_and_port(text: str) -> tuple[str, str]:
    """Split from the right, since an IPv6 address holds colons and may have no brackets."""
    address, colon, port = text.rpartition(":")
    return (address.strip("[]"), port) if colon else (text, "-")


def duration_unit_option(help: str, **metadata: object) -> Any:
    """Declare an importer's option `duration_unit`."""
    return attrs.field(
        default="", kw_only=True, converter=_unit, metadata={"help": help, **metadata}
    )


def _unit(name: str) -> str:
    if name != "" and name not in _DECIMALS:
        raise UsageError(f"the duration unit is s, ms, us or ns, not {name!r}")
    return name


def seconds(duration: str, unit: str) -> str:
    """Read a number of `unit`, or Go's `1m2.5s`. Anything else is missing."""
    if re.fullmatch(_NUMBER, duration):
        return format(Decimal(duration).scaleb(-_DECIMALS[unit]), "f")
    if not (match := re.fullmatch(_GO_DURATION, duration)):
        return ""
    hours, minutes, count, unit = match.groups("0")
    rest = Decimal(seconds(count, unit.replace("µ", "u")))
    return format(int(hours) * 3600 + int(minutes) * 60 + rest, "f")
