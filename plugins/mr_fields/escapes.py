"""The backslash escapes that web servers write."""

import re

_ESCAPE = rb'\\(?:x([0-9A-Fa-f]{2})|u00([01][0-9A-Fa-f])|(["\\bfnrtv]))'
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


def unescape(text: str) -> str:
    r"""Decode Apache's and nginx's escapes: `caf\xc3\xa9 \"x\"` becomes `café "x"`.

    Bytes that are not UTF-8 become surrogate escapes, so they are written out unchanged.
    A backslash that starts no known escape is kept.
    """
    if "\\" not in text:
        return text
    decoded = re.sub(_ESCAPE, _byte, text.encode("utf-8", "surrogateescape"))
    return decoded.decode("utf-8", "surrogateescape")


def _byte(escape: re.Match[bytes]) -> bytes:
    if digits := escape[1] or escape[2]:
        return bytes([int(digits, 16)])
    return _CONTROLS.get(escape[3], escape[3])
