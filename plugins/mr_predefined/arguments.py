"""Checks of the arguments that users give to components."""

import re

from mrcore import UsageError


def whole_number(name: str, value: object, least: int) -> int:
    """Return an argument that must be an integer of at least `least`, or raise UsageError."""
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return value


def field_or_position(name: str, value: object) -> int | str:
    """Return an argument that names a field or gives its position, or raise UsageError."""
    return value if isinstance(value, str) else whole_number(f"{name}, if not a name,", value, 0)


def field_name(value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(f"give the field by its name, in quotes, not as {value!r}")
    return value


def one_of(name: str, value: object, *choices: str) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{name} must be True or False, not {value!r}")
    return value


def regex(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, TypeError) as error:
        raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None
