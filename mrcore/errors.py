"""Errors that are the user's to mend. The CLI shows their message and no traceback of ours."""

import os
from collections.abc import Iterable, Sequence

_OUR_CODE = os.path.dirname(__file__) + os.sep
GENERATED_FILE = "<mrcore>"


class MRError(Exception):
    """A job or command cannot go on. The message says why and what to do."""


class UsageError(MRError):
    """A name, an argument or a setting is wrong; nothing has run."""


class UnknownField(UsageError):
    """A job names a field that its input does not have."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class CheckFailed(MRError):
    """The answer is what `--fail-if` or `--fail-if-empty` looks out for. `mr` exits with 3."""


class WrongFormat(MRError):
    """An importer cannot read its input. `lines` is a sample to try other formats on."""

    def __init__(self, message: str, lines: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.lines = list(lines)


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    """Return the message for an unknown name, with the nearest choice and all the choices."""
    import difflib

    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1)
    guess = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    return f"unknown {what} {name!r}.{guess} On offer: {', '.join(by_lower.values()) or 'none'}."


def headline(error: BaseException) -> str:
    """Return an exception's message with no traceback, and with its class unless it is ours."""
    if isinstance(error, MRError):
        return str(error)
    return f"{type(error).__name__}: {error}{_hint(error)}"


def _hint(error: BaseException) -> str:
    if isinstance(error, AttributeError) and str(error).startswith("'Record' object has no"):
        return " (an input has only the names in `fields`, and an output those in `emits`)"
    return ""


def user_traceback(error: BaseException) -> str:
    """Format an exception with the toolkit's own frames left out.

    A plugin's module counts as the toolkit's if it sets `__tracebackhide__ = True`.
    """
    import traceback

    if isinstance(error, MRError):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    hidden = [_OUR_CODE, GENERATED_FILE, "<frozen"]
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__tracebackhide__"):
            hidden.append(frame.f_code.co_filename)
    report.stack[:] = [each for each in report.stack if not each.filename.startswith(tuple(hidden))]
    return "".join(report.format()).rstrip() + _hint(error)


def printable(text: str, limit: int | None = None) -> str:
    """Make text from a log safe for a terminal: control and invalid bytes become escapes."""
    if limit is not None and len(text) > limit:
        text = text[:limit] + "..."
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escaped(char) for char in text)


def _escaped(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()
