"""Fields that the report counts together, packed into one text.

A packed field is derived like any other, so it takes one lookup for each record. It is also
counted several times faster than a tuple.
"""

from collections.abc import Iterable, Iterator
from itertools import repeat
from operator import itemgetter

from mrcore import Derived
from mrcore.model.true_text import escaped

# The kinds of target. A packed target starts with its kind.
ASSET, NO_ASSET = "a", "-"

_SEPARATOR, _ESCAPED_NUL = "\0\1", "\0\2"


def pack(*texts: str) -> str:
    """Join texts so that `unpack` gives them back, whatever they hold."""
    if "\0" in "".join(texts):
        return _SEPARATOR.join([text.replace("\0", _ESCAPED_NUL) for text in texts])
    return _SEPARATOR.join(texts)


def unpack(packed: str) -> list[str]:
    """Return the texts that were packed, each escaped."""
    texts = escaped(packed).split(_SEPARATOR)
    return [text.replace(_ESCAPED_NUL, "\0") for text in texts] if _ESCAPED_NUL in packed else texts


def without_paths(targets: Iterable[str]) -> Iterator[str]:
    """Cut packed targets down to their kind and route."""
    return map(itemgetter(0), map(str.rpartition, targets, repeat(_SEPARATOR)))


def _pack_target(asset: str, route: str, path: str) -> str:
    return pack(ASSET if asset == "true" else NO_ASSET, route, path)


TARGET = Derived("_report_target", ("asset", "route", "path"), _pack_target)
AGENT = Derived("_report_agent", ("browser", "os", "device", "bot"), pack)
PACKED = (TARGET, AGENT)
