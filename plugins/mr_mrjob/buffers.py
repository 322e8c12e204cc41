"""A map task's output buffer: it groups values by key in memory, for the combiner and the shuffle.

The shuffle gets one record for all of a key's buffered values, so it sorts far fewer lines than the
mapper yields pairs.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mr_mrjob import lines
from mr_mrjob.api.protocol import Pair
from mr_mrjob.lines import SEPARATOR

# Tracebacks show the job's own frames, and not these.
__tracebackhide__ = True

# Bytes of memory beyond those of the text.
_KEY_OVERHEAD = 250
_VALUE_OVERHEAD = 40
_TEXT_OVERHEAD = 60
_IMMUTABLE = (float, bool, type(None))
_join_scalars = json.JSONEncoder(separators=(SEPARATOR, ": ")).encode


class LineBuffer:
    """Holds lines in any protocol, each key's in the order in which they came."""

    def __init__(self) -> None:
        self.size = 0
        self._groups: dict[Any, list[Any]] = {}

    def add_pairs(self, pairs: Iterable[Pair], write: Callable[[Any, Any], bytes]) -> None:
        """Add all the pairs, or none if one fails."""
        self.add_lines(list(lines.written(pairs, write)))

    def add_lines(self, added: Iterable[str]) -> None:
        self.add_fields(list(map(lines.to_fields, added)))

    def add_fields(self, fields: list[tuple[str, str]]) -> None:
        self.size += sum(len(value) + _TEXT_OVERHEAD for _, value in fields)
        self._add(fields)

    def _add(self, pairs: list[Pair]) -> None:
        groups = self._groups
        self.size += _VALUE_OVERHEAD * len(pairs)
        for key, value in pairs:
            try:
                groups[key].append(value)
            except KeyError:
                groups[key] = [value]
                self.size += len(key) + _KEY_OVERHEAD

    def packed(self) -> Iterator[tuple[str, str]]:
        """Yield each key, and its values joined as in a shuffle record."""
        for key, values in self._groups.items():
            yield key, SEPARATOR.join(values)

    def sorted_lines(self, sort_values: bool) -> Iterator[str]:
        """Yield the lines in the order in which a combiner reads them."""
        for key, values in sorted(self.packed()):
            group = lines.shuffled_lines(key, values)
            yield from sorted(group) if sort_values else group


class JsonBuffer(LineBuffer):
    """Holds pairs of the default protocol, and encodes them only when they leave.

    A text, a number or None is held as it is. Anything else might change or come back as another
    type, so it is encoded at once, and held as bytes.
    """

    def add_pairs(self, pairs: Iterable[Pair], write: Callable[[Any, Any], bytes]) -> None:
        self._add(
            [
                (
                    key if type(key) is str else json.dumps(key).encode(),
                    value if type(value) is int else self._held(value),
                )
                for key, value in pairs
            ]
        )

    def _held(self, value: Any) -> Any:
        if type(value) in _IMMUTABLE:
            return value
        if type(value) is not str:
            value = json.dumps(value).encode()
        self.size += len(value) + _TEXT_OVERHEAD
        return value

    def packed(self) -> Iterator[tuple[str, str]]:
        for key, values in self._groups.items():
            if len(values) == 1 or bytes in map(type, values):
                yield _encoded(key), SEPARATOR.join(map(_encoded, values))
            else:
                yield _encoded(key), _join_scalars(values)[1:-1]

    def groups(self) -> Iterator[tuple[Any, Iterator[Any]]]:
        """Yield each key and its values, as they would be read back from JSON."""
        for key, values in self._groups.items():
            has_encoded = bytes in map(type, values)
            yield _decoded(key), map(_decoded, values) if has_encoded else iter(values)


def _encoded(held: Any) -> str:
    return held.decode() if type(held) is bytes else lines.to_json(held)


def _decoded(held: Any) -> Any:
    return json.loads(held.decode()) if type(held) is bytes else held
