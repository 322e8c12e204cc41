"""Durations whose unit depends on the server's version or settings."""

import re
from decimal import Decimal
from typing import Any

import attrs

from mrcore import UsageError

_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{1,20})?(?:e[+-]?[0-9]{1,2})?"
_GO_DURATION = rf"(?:([0-9]{{1,9}})h)?(?:([0-9]{{1,2}})m)?({_NUMBER})(s|ms|[uµ]s|ns)"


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
