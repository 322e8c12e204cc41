"""The block parser of Docker's json-file logs."""

import io
import json
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter, itemgetter
from typing import Any

from mrcore import decode

# The keys of the fields timestamp, stream and line.
_KEYS = ("time", "stream", "log")
_STREAMS = frozenset({"stdout", "stderr"})

_Column = Callable[[str], list[str]]


def parse_block(wanted: Sequence[int], block: bytes) -> list[list[str]] | None:
    """Return the wanted columns, or None unless each line holds one whole line of a container."""
    try:
        column = _decoded(block)
        logs = column("log")
        text = "\0".join(logs) + "\0"
        # Raises for half a surrogate pair.
        "".join([text, *column("time")]).encode()
        if not _STREAMS.issuperset(column("stream")):
            return None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    if "\r" in text:
        text = text.replace("\r\n\0", "\n\0")
    lines = text.split("\n\0")[:-1]
    if not len(lines) == text.count("\0") == len(logs):
        return None
    return [lines if _KEYS[position] == "log" else column(_KEYS[position]) for position in wanted]


def _decoded(block: bytes) -> _Column:
    """Decode each line of a block. Return a function that gives the values of a key."""
    decode_line = _native_decoder()
    if decode_line is None:
        objects = list(map(json.loads, decode(block).split("\n")[:-1]))
        return lambda key: list(map(itemgetter(key), objects))
    entries = list(map(decode_line, io.BytesIO(block)))
    return lambda key: list(map(attrgetter(key), entries))


@cache
def _native_decoder() -> Callable[[bytes], Any] | None:
    try:
        import msgspec
    except ImportError:
        return None  # A cluster's node need not have it.
    fields: list[Any] = [*((key, str) for key in _KEYS), ("attrs", dict[str, str] | None, None)]
    entry = msgspec.defstruct("Entry", fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(entry).decode
