r"""Keep a value's TABs and line ends, in records that are lines of TAB-separated fields.

A value has four forms. They differ only if it holds a TAB, LF or CR, or is stored beside one.

    true      As it was in the input. Conditions, derived fields, exports and `Verbatim` get this.
    escaped   With `\t`, `\n` and `\r`, which `C:\new` cannot be told from. Stdout and the `str`
              fields of a job's own code get this.
    marked    Escaped, with `MARK` after each escape. Batches, the shuffle and stages hold this, so
              a value with a mere backslash costs nothing, and keys sort as their escaped forms do.
    stored    In a text part whose entry in the manifest says "escaped": as escaped, but with the
              value's own backslashes doubled before an escape or a t, n or r. A part that needs no
              escape is not listed so, and its backslashes are all the values' own.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TypeVar

from mrcore.model import wire

# A noncharacter, which Unicode reserves for a program's internal use. In a value, it is escaped
# like a TAB, as `\m`.
MARK = "\ufdd0"
_MARK_BYTES = MARK.encode()
_ESCAPED_MARK = f"\\m{MARK}"
_MARKED = {"\t": f"\\t{MARK}", "\n": f"\\n{MARK}", "\r": f"\\r{MARK}"}

# A whole run of backslashes, the letter after it, and any mark.
_BACKSLASHES = rb"(\\(?<!\\\\)\\*)"
_IN_MARKED = _BACKSLASHES + rb"([tnr])(%s)?" % _MARK_BYTES
_IN_STORED = _BACKSLASHES + rb"([tnr])"
_NEEDS_DOUBLING = rb"\\(?:\\[tnr]|[tnr](?!%s))" % _MARK_BYTES

_Class = TypeVar("_Class", bound=type)


def mark(true: str) -> str:
    """Return the marked form of a true text."""
    return true if true.isprintable() else mark_separators(mark_marks(true))


def mark_marks(true: str) -> str:
    """Do the first half of `mark`, and leave TABs and line ends as they are."""
    return true.replace(MARK, _ESCAPED_MARK)


def mark_separators(text: str) -> str:
    """Do the second half of `mark`, which does not change a text that is marked already."""
    for separator, marked in _MARKED.items():
        text = text.replace(separator, marked)
    return wire.escape(text)


def unmark(marked: str) -> str:
    """Return the true text of a marked one."""
    if MARK not in marked:
        return marked
    for separator, escape in _MARKED.items():
        marked = marked.replace(escape, separator)
    return marked.replace(_ESCAPED_MARK, MARK)


def escaped(marked: str) -> str:
    """Return the escaped form of a marked value, or of whole lines of them."""
    if MARK not in marked:
        return marked
    for escape in _MARKED.values():
        marked = marked.replace(escape, escape.removesuffix(MARK))
    return marked.replace(_ESCAPED_MARK, MARK)


def any_marked(texts: Iterable[str]) -> bool:
    text = "\0".join(texts)
    return MARK in text and escaped(text) != text


def converted(rows: Iterable[Sequence[str]], convert: Callable[[str], str]) -> Iterator[list[str]]:
    """Yield marked rows in another form: `convert` is `unmark` or `escaped`."""
    for row in rows:
        if MARK in "".join(row):
            yield list(map(convert, row))
        else:
            yield row if isinstance(row, list) else list(row)


# Blocks of whole lines


def has_marks(block: bytes) -> bool:
    # The search for one byte is many times quicker.
    return _MARK_BYTES[0] in block and _MARK_BYTES in block


def mark_tabs(block: bytes) -> bytes:
    """Return lines in which each is one marked value, with any TABs as a part of it."""
    return block.replace(b"\t", _MARKED["\t"].encode())


def escaped_block(marked: bytes) -> bytes:
    return wire.encode(escaped(wire.decode(marked))) if has_marks(marked) else marked


def needs_doubling(marked: bytes) -> bool:
    """Return whether the stored form of these lines differs from the escaped one."""
    return re.search(_NEEDS_DOUBLING, marked) is not None


def to_stored(marked: bytes) -> bytes:
    """Return lines as a part that is listed as "escaped" holds them."""

    def doubled(found: re.Match[bytes]) -> bytes:
        backslashes, letter, mark = found.groups()
        return b"\\" * (2 * len(backslashes) - bool(mark)) + letter + (mark or b"")

    return escaped_block(re.sub(_IN_MARKED, doubled, marked) if needs_doubling(marked) else marked)


def from_stored(stored: bytes) -> bytes:
    """Return the marked form of lines from a part that is listed as "escaped"."""

    def halved(found: re.Match[bytes]) -> bytes:
        own, is_escape = divmod(len(found[1]), 2)
        return b"\\" * (own + is_escape) + found[2] + (_MARK_BYTES if is_escape else b"")

    if has_marks(stored):
        stored = stored.replace(_MARK_BYTES, _ESCAPED_MARK.encode())
    if b"\\\\" in stored:
        return re.sub(_IN_STORED, halved, stored)
    for escape in (b"\\t", b"\\n", b"\\r"):
        stored = stored.replace(escape, escape + _MARK_BYTES)
    return stored


def read_stored(blocks: Iterable[bytes], to_parse: bool) -> Iterator[bytes]:
    """Return the marked lines of an "escaped" part, or escaped ones for an importer `to_parse`."""
    marked = map(from_stored, blocks)
    return map(escaped_block, marked) if to_parse else marked


# Patterns


@lru_cache(maxsize=256)
def searcher(pattern: re.Pattern[str]) -> Callable[[str], re.Match[str] | None]:
    r"""Return a pattern's `search` for true texts, which also finds what it did in escaped ones.

    If a value of several lines has no match, `.` may match a line end too. If that does not help
    and the pattern has `\\n`, `\\t` or `\\r`, the escaped form is searched.
    """
    has_escapes = re.search(r"\\\\[(\[tnr]", pattern.pattern) is not None
    plain_search = pattern.search

    def search(true: str) -> re.Match[str] | None:
        match = plain_search(true)
        if match is None and "\n" in true:
            match = re.search(pattern.pattern, true, pattern.flags | re.DOTALL)
        if match is None and has_escapes and wire.count_separators(true):
            match = plain_search(wire.escape(true))
        return match

    return search


# Components


def takes_marked(component: _Class) -> _Class:
    """Declare that a class's methods take marked texts, and pass them on unchanged.

    A subclass drops the declaration if it has any method of its own but `__init__` and `bind`.
    """
    setattr(component, "_mr_takes_marked", True)  # noqa: B010
    return component


def gets_marked(component: object) -> bool:
    """Return whether `takes_marked` holds for a mapper, a reducer or an aggregator."""
    for owner in type(component).__mro__:
        members = vars(owner)
        if "_mr_takes_marked" in members:
            return True
        methods = {name for name, member in members.items() if inspect.isfunction(member)}
        if not methods <= {"__init__", "bind"}:
            break
    return False
