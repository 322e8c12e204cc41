"""mrjob's lines of bytes, as pairs for a job and as records for the shuffle and between stages.

A line may hold any byte but LF, and a field may not. So a line is stored as two fields, its key and
its value, with control characters escaped in a way that keeps their order.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from json.encoder import encode_basestring_ascii
from typing import Any

from mr_mrjob.api.protocol import Pair, StandardJSONProtocol, TextValueProtocol
from mrcore import decode, encode

# Tracebacks show the job's own frames, and not these.
__tracebackhide__ = True

# Stands between the values of one key in a shuffle record.
SEPARATOR = "\x1e"
_ESCAPE = "\x1f"
# The value of a line that has no TAB.
_NO_VALUE = _ESCAPE
_ESCAPES = {code: _ESCAPE + chr(code + 64) for code in range(32)}
_ESCAPED = re.compile(f"{_ESCAPE}(.)")


def to_fields(line: str) -> tuple[str, str]:
    """Cut a line at its first TAB, as Hadoop Streaming does, and escape both halves."""
    key, tab, value = line.partition("\t")
    return _escaped(key), _escaped(value) if tab else _NO_VALUE


def to_line(key: str, value: str) -> str:
    """Undo `to_fields`."""
    line = key if value == _NO_VALUE else f"{key}\t{value}"
    if _ESCAPE in line:
        return _ESCAPED.sub(lambda match: chr(ord(match[1]) - 64), line)
    return line


def _escaped(text: str) -> str:
    return text if text.isprintable() else text.translate(_ESCAPES)


def to_json(value: Any) -> str:
    """Return what `json.dumps` would, more quickly for the commonest types."""
    if type(value) is str:
        return encode_basestring_ascii(value)
    return str(value) if type(value) is int else json.dumps(value)


def is_json(method: Callable[..., Any]) -> bool:
    """Whether a `read` or `write` is that of the default protocol, which has fast paths."""
    return type(getattr(method, "__self__", None)) is StandardJSONProtocol


def line_reader(read: Callable[[bytes], Pair]) -> Callable[[str], Pair]:
    """Make a protocol's `read` take a line as text."""

    def read_any(line: str) -> Pair:
        return read(encode(line.rstrip("\r")))

    def read_text(line: str) -> Pair:
        return (None, line.rstrip("\r")) if line.isascii() else read_any(line)

    return read_text if type(getattr(read, "__self__", None)) is TextValueProtocol else read_any


def written(pairs: Iterable[Pair], write: Callable[[Any, Any], bytes]) -> Iterator[str]:
    """Yield the lines that a protocol's `write` makes of pairs."""
    if is_json(write):
        for key, value in pairs:
            yield f"{to_json(key)}\t{to_json(value)}"
    else:
        for key, value in pairs:
            yield from decode(write(key, value)).split("\n")


def shuffled_lines(key: str, values: str) -> list[str]:
    """Return the lines that a shuffle record holds."""
    return [to_line(key, value) for value in values.split(SEPARATOR)]


def shuffled_json_values(values: str) -> list[Any]:
    """Decode all the values of a shuffle record in one call."""
    decoded: list[Any] = json.loads(f"[{values.replace(SEPARATOR, ',')}]")
    return decoded
