"""JSON values: decoded with their numbers as written, looked into, and written compactly."""

import io
import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Any, Literal

ABSENT = object()
# What the names of a block parser are. "all": a line has no other key. "chosen": the user listed
# them, and a line has each. "some": a line may lack any, and may have others.
Keys = Literal["all", "chosen", "some"]

# A decoded number takes some fifty times the room of its text, so long lines keep arrays as text.
_LONG_LINE = 200_000
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_SPACE = r"[ \t\r\n]*"

# What a block parser leaves to `parse`, which would have to escape and count it, or to replace it.
ODD_ESCAPE = re.compile(rb"\\(?:[tnr]|u000[9aAdD]|u[dD]|u[fF][dD][dD]0)")
# A line must be longer to nest so deeply that `parse` refuses it.
SHALLOW = 800


class _Written(str):
    """A value as compact JSON. Going through float would change a number's digits."""

    __slots__ = ()


class _Array(_Written):
    """An array of a long line, kept as its text to save memory."""

    __slots__ = ()


_decoder = json.JSONDecoder(
    parse_int=_Written, parse_float=_Written, parse_constant=_Written, strict=False
)
_encode = json.JSONEncoder(ensure_ascii=False).encode


def decode(text: str, keep_arrays_as_text: bool = True) -> Any:
    """Decode JSON with its numbers as written, or raise JSONDecodeError or RecursionError.

    Unless told not to, it keeps the arrays of a long text undecoded, to save memory.
    """
    if len(text) < _LONG_LINE or not keep_arrays_as_text:
        return _decoder.decode(text)
    scanner = _Scanner(text)
    value = scanner.value()
    if scanner.next_character():
        raise json.JSONDecodeError("Extra data", text, scanner.position)
    return value


def is_too_large(line: bytes) -> bool:
    """Tell whether a line is too long or too deeply nested for a block parser."""
    if len(line) <= SHALLOW:
        return False
    return len(line) > _LONG_LINE or line.count(b"[") + line.count(b"{") > SHALLOW // 2


def look_up(data: Any, name: str) -> Any:
    """Follow a dotted name. A key may hold dots itself, and a number picks from an array."""
    if isinstance(data, dict):
        if name in data:
            return data[name]
        end = -1
        while (end := name.find(".", end + 1)) >= 0:
            if (value := look_up(data.get(name[:end]), name[end + 1 :])) is not ABSENT:
                return value
    elif isinstance(data, list | _Array):
        head, dot, rest = name.partition(".")
        if head.isdecimal() and int(head) < len(data):
            items = data if isinstance(data, list) else _Scanner(data).items()
            item = next(islice(items, int(head), None), ABSENT)
            return look_up(item, rest) if dot else item
    return ABSENT


def json_text(value: Any) -> str:
    pieces: list[str] = []
    _write(value, pieces.append)
    return "".join(pieces)


def _write(value: Any, write: Callable[[str], object]) -> None:
    """Write a decoded value as compact JSON."""
    if isinstance(value, dict):
        write("{")
        for index, (key, item) in enumerate(value.items()):
            write(f"{',' if index else ''}{_encode(key)}:")
            _write(item, write)
        write("}")
    elif isinstance(value, list):
        write("[")
        for index, item in enumerate(value):
            write("," if index else "")
            _write(item, write)
        write("]")
    else:
        write(value if isinstance(value, _Written) else _encode(value))


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(_SPACE), re.compile(f"(?:{_SPACE}{_NUMBER}{_SPACE},){{1,1000}}")


class _Scanner:
    """Decodes a long text, one item of an array at a time."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self._space, self._numbers = _patterns()

    def next_character(self) -> str:
        if space := self._space.match(self.text, self.position):
            self.position = space.end()
        return self.text[self.position : self.position + 1]

    def value(self) -> Any:
        first = self.next_character()
        if first == "{":
            return {self._key(): self.value() for _ in self._members("}")}
        if first == "[":
            return self._array()
        value, self.position = _decoder.raw_decode(self.text, self.position)
        return value

    def items(self) -> Iterator[Any]:
        return (self.value() for _ in self._members("]"))

    def _array(self) -> _Array:
        """Read an array into compact text, with no Python object for each item."""
        written = io.BytesIO()

        def write(text: str) -> None:
            written.write(text.encode("utf-8", "surrogatepass"))

        for index in self._members("]"):
            write("," if index else "")
            while numbers := self._numbers.match(self.text, self.position):
                write("".join(numbers[0].split()))
                self.position = numbers.end()
            _write(self.value(), write)
        return _Array(f"[{written.getvalue().decode('utf-8', 'surrogatepass')}]")

    def _members(self, closer: str) -> Iterator[int]:
        """Stop before each member of an array or object, for the caller to take it."""
        self.position += 1
        index = 0
        while self.next_character() != closer:
            if index:
                self._expect(",")
            yield index
            index += 1
        self.position += 1

    def _key(self) -> str:
        if self.next_character() != '"':
            raise json.JSONDecodeError("Expecting a key in quotes", self.text, self.position)
        key: str = self.value()
        self._expect(":")
        return key

    def _expect(self, character: str) -> None:
        if self.next_character() != character:
            raise json.JSONDecodeError(f"Expecting {character!r}", self.text, self.position)
        self.position += 1
