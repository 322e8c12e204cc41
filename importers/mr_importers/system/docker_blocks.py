"""The block parser of Docker's json-file logs."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from operator import itemgetter
from typing import Any, Literal

from mr_importers.json_structs import column_getter, each_line
from mrcore import decode
from mrcore.model.block_parsing import count_lines

# The keys of the fields timestamp, stream and line.
_KEYS = ("time", "stream", "log")
_STREAMS = ("stdout", "stderr")

_Column = Callable[[str], list[str]]


def parse_block(wanted: Sequence[int], block: bytes) -> list[list[str]] | None:
    """Return the wanted columns, or None unless each line holds one whole line of a container."""
    found = _taken_apart(block)
    if found is None:
        return None
    within, column = found
    keys = [_KEYS[position] for position in wanted]
    return [decode(within).split("\n")[:-1] if key == "log" else column(key) for key in keys]


def unwrap_block(block: bytes, with_time: bool) -> tuple[bytes, Sequence[str]] | None:
    """Return the container's lines and their times, or None where `parse_block` does."""
    found = _taken_apart(block)
    if found is None:
        return None
    within, column = found
    return within, column("time") if with_time else ()


def _taken_apart(block: bytes) -> tuple[bytes, _Column] | None:
    """Return the container's lines, and a function that gives the values of a key."""
    try:
        column = _decoded(block)
        logs = column("log")
        ends = "".join([log[-1] for log in logs])
    except (ValueError, TypeError, LookupError, RecursionError):
        return None
    within = "".join(logs).encode()
    if ends != "\n" * count_lines(within):
        return None
    # A container with a terminal ends its lines in CR LF.
    return within.replace(b"\r\n", b"\n") if b"\r" in within else within, column


def _decoded(block: bytes) -> _Column:
    """Decode each line of a block. Return a function that gives the values of a key.

    Raises one of the errors of decoding if a line is not plainly Docker's.
    """
    decode_block = _native_decoder()
    if decode_block is None:
        objects = list(map(json.loads, decode(block).split("\n")[:-1]))
        columns = {key: list(map(itemgetter(key), objects)) for key in _KEYS}
        # This raises for what is not a text, and for half a surrogate pair.
        "".join(columns["log"] + columns["time"]).encode()
        if not set(columns["stream"]).issubset(_STREAMS):
            raise ValueError("an unknown stream")
        return columns.__getitem__
    entries = decode_block(block)
    return lambda key: column_getter(key)(entries)


@cache
def _native_decoder() -> Callable[[bytes], list[Any]] | None:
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
    return partial(each_line, msgspec.json.Decoder(entry | None).decode_lines)
