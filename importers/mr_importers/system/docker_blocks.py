"""The block parser of Docker's json-file logs."""

import io
import json
from collections.abc import Callable, Sequence
from functools import cache
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any, Literal

from mrcore import decode

# The keys of the fields timestamp, stream and line.
_KEYS = ("time", "stream", "log")
_STREAMS = ("stdout", "stderr")

_Column = Callable[[str], list[str]]


def parse_block(wanted: Sequence[int], block: bytes) -> list[list[str]] | None:
    """Return the wanted columns, or None unless each line holds one whole line of a container."""
    try:
        column = _decoded(block)
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    logs = column("log")
    lines = list(map(str.removesuffix, logs, repeat("\n")))
    text = "".join(lines)
    if len(text) + len(lines) != len("".join(logs)):
        return None  # One has no line end.
    # A container with a terminal ends its lines in CR LF.
    if "\r" in text:
        lines = [line.removesuffix("\r") for line in lines]
    return [lines if _KEYS[position] == "log" else column(_KEYS[position]) for position in wanted]


def _decoded(block: bytes) -> _Column:
    """Decode each line of a block. Return a function that gives the values of a key.

    Raises one of the errors of decoding if a line is not plainly Docker's.
    """
    decode_line = _native_decoder()
    if decode_line is None:
        objects = list(map(json.loads, decode(block).split("\n")[:-1]))
        columns = {key: list(map(itemgetter(key), objects)) for key in _KEYS}
        # This raises for what is not a text, and for half a surrogate pair.
        "".join(columns["log"] + columns["time"]).encode()
        if not set(columns["stream"]).issubset(_STREAMS):
            raise ValueError("an unknown stream")
        return columns.__getitem__
    entries = list(map(decode_line, io.BytesIO(block)))
    return lambda key: list(map(attrgetter(key), entries))


@cache
def _native_decoder() -> Callable[[bytes], Any] | None:
    try:
        import msgspec
    except ImportError:
        return None  # A cluster's node need not have it.
    fields: list[Any] = [
        ("log", str),
        ("stream", Literal["stdout", "stderr"]),
        ("time", str),
        ("attrs", dict[str, str] | None, None),
    ]
    entry = msgspec.defstruct("Entry", fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(entry).decode
