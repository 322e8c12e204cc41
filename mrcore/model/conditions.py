"""Conditions on one field. They are data, so that a reader can act on them before a mapper."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from mrcore.errors import UsageError
from mrcore.model.numbers import number

Test = Callable[[str], bool]

_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
# The first operator ends the field's name, so `path=a in b` compares with the text "a in b".
_SYNTAX = r"(?s)([^=~<>]+?)(?: *(!?[=~](?![=~])|[<>]=?) *| +((?:not +)?in) +)(.*)"
_NETWORK = r"(?:[0-9]{1,3}(?:\.[0-9]{1,3})+|[0-9A-Fa-f]*:[0-9A-Fa-f:.]*:[0-9A-Fa-f.]*)/[0-9]+"


class Condition(NamedTuple):
    """`operator` is one of = != ~ !~ > >= < <= in, or `not in`."""

    field: str
    operator: str
    operand: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not isinstance(text, str) or not (match := re.fullmatch(_SYNTAX, text)):
            raise UsageError(
                "write a condition as FIELD=VALUE or FIELD~REGEX, or with != !~ > >= < <=, or as"
                f" FIELD in A,B or FIELD not in A,B, not {text!r}"
            )
        condition = cls(match[1], match[2] or " ".join(match[3].split()), match[4])
        condition.test()
        return condition

    def __str__(self) -> str:
        return (" " if self.operator.endswith("in") else "").join(self)

    def test(self) -> Test:
        """Make the function that tells whether a field's text meets this."""
        if self.operator.startswith(("!", "not ")):
            opposite = self._replace(operator=self.operator.split()[-1].lstrip("!")).test()
            return lambda text: not opposite(text)
        try:
            if self.operator == "=":
                return self.operand.__eq__
            if self.operator == "~":
                search = re.compile(self.operand).search
                return lambda text: search(text) is not None
            return _among(self.operand) if self.operator == "in" else self._comparison()
        except re.error as error:
            raise UsageError(f"{self.operand!r} is not a regular expression: {error}") from None
        except ValueError as error:
            raise UsageError(f"cannot use the condition {self}: {error}") from None

    def _comparison(self) -> Test:
        try:
            compare, bound = _COMPARISONS[self.operator], number(self.operand.strip())
        except ValueError:
            raise ValueError(
                f"{self.operator} takes a number. For times, use --since and --until; for text, a"
                f" pattern, as in {self.field}~REGEX"
            ) from None

        def holds(text: str) -> bool:
            try:
                return bool(compare(number(text), bound))
            except ValueError:
                return False

        return holds

    def slip(self) -> str | None:
        """Return what was probably meant, if this compares with a list, a network or a glob."""
        field, operand, negated = self.field, self.operand, self.operator == "!="
        if self.operator not in ("=", "!="):
            return None
        if re.fullmatch(rf"{_NETWORK}|\w+(,\w+)+", operand):
            return f"{field} {'not in' if negated else 'in'} {operand}"
        return f"{field}{'!~' if negated else '~'}REGEX" if "*" in operand[1:] else None


def _among(listed: str) -> Test:
    items = {item.strip() for item in listed.split(",")}
    if not (blocks := [item for item in items if re.fullmatch(_NETWORK, item)]):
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
