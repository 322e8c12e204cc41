"""Tests of one text against a constant: a value, a pattern, a list, a number or a time."""

import operator
import re
from collections.abc import Callable
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any

from mrcore.errors import UsageError
from mrcore.model import true_text, wire
from mrcore.model.numbers import quantity
from mrcore.model.records import MISSING

Test = Callable[[str], bool]

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
# Each negative operator, and the one whose answer it turns round.
NEGATIONS = {"!=": "=", "!~": "~", "not in": "in", "is not": "is"}

QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
NETWORK = r"(?:[0-9]{1,3}(?:\.[0-9]{1,3})+|[0-9A-Fa-f]*:[0-9A-Fa-f:.]*:[0-9A-Fa-f.]*)/[0-9]+"
ISO_TIME = (
    r"([0-9]{4})-([0-9]{2})(?:-([0-9]{2})(?:[T ]([0-9]{2}):([0-9]{2})"
    r"(?::([0-9]{2})(?:[.,]([0-9]+))?)?(?: ?(Z|[+-][0-9]{2}(?::?[0-9]{2})?))?)?)?"
)


def make_test(operator: str, operand: str) -> Test:
    """Return the function that tells whether a text meets an operator and its operand.

    It raises ValueError or UsageError for an operand that the operator cannot take.
    """
    if operator in NEGATIONS:
        opposite = make_test(NEGATIONS[operator], operand)
        return lambda text: not opposite(text)
    if operator == "=":
        return _or_escaped({operand, unquoted(operand)}.__contains__, operand)
    if operator == "~":
        return _search(operand)
    if operator == "in":
        return _or_escaped(_among(operand), operand)
    if operator == "is":
        return MISSING.__contains__
    return _ordering(operator, operand)


def _or_escaped(test: Test, operand: str) -> Test:
    r"""Let `\t`, `\n` and `\r` in an operand also stand for the characters that they escape."""
    if not re.search(r"\\[tnr]", operand):
        return test
    return lambda text: test(text) or test(wire.escape(text))


def unquoted(text: str) -> str:
    """Return a text without its quotes, if it has any. A backslash escapes only that quote."""
    if text[:1] in ("'", '"') and re.fullmatch(QUOTED, text, re.DOTALL):
        return text[1:-1].replace(f"\\{text[0]}", text[0])
    return text


def list_items(listed: str) -> list[str]:
    """Return the items of a list such as `a,b` or `("a", "b")`, without their quotes."""
    listed = listed.strip()
    if re.fullmatch(rf"(?s)[(\[](?:{QUOTED}|[^()\[\]'\"])*[)\]]", listed):
        listed = listed[1:-1].rstrip().removesuffix(",")
    items = re.findall(rf"(?s)(\s*(?:{QUOTED})\s*|[^,]*),", f"{listed},")
    return [unquoted(item.strip()) for item in items]


def is_time(operand: str) -> bool:
    """Tell whether an operand is written as a month, a date or a time."""
    return re.fullmatch(ISO_TIME, unquoted(operand.strip())) is not None


def is_comparable(text: str, operand: str) -> bool:
    """Tell whether a text is of the operand's kind: a time, or else a number."""
    try:
        _read_time(text) if is_time(operand) else quantity(text)
    except ValueError:
        return False
    return True


def in_order(operator: str, left: str, right: str) -> bool:
    """Compare two numbers, or two times. Raise ValueError for anything else."""
    if is_time(right):
        return _compare_times(operator, _read_time(left), _read_time(right))
    return ORDERINGS[operator](quantity(left), quantity(right))


def compiled(pattern: str) -> re.Pattern[str]:
    """Compile the operand of `~`."""
    # Quotes are part of a pattern, unless an anchor shows that it could never match with them.
    if re.fullmatch(r"""(?s)(["'])(\^.*|.*[^\\]\$)\1""", pattern):
        pattern = unquoted(pattern)
    try:
        return re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None


def _search(pattern: str) -> Test:
    search = true_text.searcher(compiled(pattern))
    return lambda text: search(text) is not None


def _among(listed: str) -> Test:
    # As with `=`, an item also matches as it was written, with its quotes or brackets.
    items = set(list_items(listed))
    if not any("," in item for item in items):
        items.update(filter(None, map(str.strip, listed.split(","))))
    blocks = [item for item in items if re.fullmatch(NETWORK, item)]
    if not blocks:
        return items.__contains__
    import ipaddress

    networks = [ipaddress.ip_network(block, strict=False) for block in blocks]

    def holds(text: str) -> bool:
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return text in items
        # A server that listens on IPv6 logs its IPv4 clients as ::ffff:10.0.0.1.
        forms = address, getattr(address, "ipv4_mapped", None) or address
        return text in items or any(form in network for form in forms for network in networks)

    return holds


def _ordering(operator: str, operand: str) -> Test:
    written = unquoted(operand.strip())
    read: Callable[[str], Any] = quantity
    compare = ORDERINGS[operator]
    if is_time(written):
        read = _read_time
        compare = lambda value, bound: _compare_times(operator, value, bound)  # noqa: E731
    elif not is_comparable(written, "0"):
        raise ValueError(
            f"{operator} takes a number, a duration such as 500ms or a time such as"
            " 2024-03-01T14:00. For text, use ~REGEX"
        )
    bound = read(written)

    def holds(text: str) -> bool:
        try:
            return compare(read(text), bound)
        except ValueError:
            return False

    return holds


# The seconds on the clock since 1970, and the zone's offset in seconds if one is written.
_Time = tuple[Decimal, int | None]


def _read_time(text: str) -> _Time:
    """Read an ISO time. A month or a date stands for its first moment."""
    match = re.fullmatch(ISO_TIME, text)
    if not match:
        raise ValueError("not a time")
    year, month, day, hour, minute, second, fraction, zone = match.groups()
    clock = datetime(
        int(year), int(month), int(day or 1), int(hour or 0), int(minute or 0), tzinfo=timezone.utc
    )
    seconds = int(clock.timestamp()) + Decimal(f"{second or 0}.{fraction or 0}")
    if zone is None:
        return seconds, None
    digits = zone[1:].replace(":", "").ljust(4, "0")
    offset = int(digits[:2]) * 3600 + int(digits[2:]) * 60
    return seconds, -offset if zone[0] == "-" else offset


def _compare_times(operator: str, left: _Time, right: _Time) -> bool:
    """Compare two moments if both have a zone, and otherwise what their clocks show."""
    if left[1] is None or right[1] is None:
        return ORDERINGS[operator](left[0], right[0])
    return ORDERINGS[operator](left[0] - left[1], right[0] - right[1])
