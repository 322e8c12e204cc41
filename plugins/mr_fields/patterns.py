"""The pattern of a message: what is left when the parts that vary are masked."""

import re
from collections.abc import Sequence
from functools import lru_cache

from mr_fields.shapes import shapes_of

_LONGEST = 2000
_SHORT = 100
# A path or a URL, or else a word with the marks that may stand inside an id or an address.
_TOKEN = re.compile(
    r"""(?P<path>(?:\w{1,20}://|[A-Za-z]:\\|\\\\|~?/|\.\.?/)[^\s"'<>(),;\[\]{}]+)"""
    r"|(?:-(?=\d))?\w[\w.:/@%+-]*"
)
_HEX_ADDRESS = re.compile(r"(?i)[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,19}")
_VARIES = re.compile(
    r"\d|\w@\w|/.*[/.]|\A[0-9a-f]{8,}\Z"
    # A host's name. A class, such as java.io.IOException, has capitals.
    r"|\A[a-z-]+(?:(?:\.[a-z-]+){2,}|\.(?:com|net|org|edu|io|local|internal))\Z"
)
_DAY_OR_MONTH = "Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
# A date, a list or a size with its unit is one value, however many words it has.
_RUN = re.compile(
    rf"(?:\b(?:{_DAY_OR_MONTH}),? ){{0,2}}\*"
    rf"(?:(?:, ?|:| (?:(?:{_DAY_OR_MONTH}|UTC|GMT|[A-Z][DS]T) )?)\*| [KMGT]i?B\b)*"
)


def pattern_of(message: str) -> str:
    """Return a message's first line, with its numbers, ids, addresses and paths as `*`."""
    line = message.lstrip()[:_LONGEST].partition("\n")[0]
    masked = [_mask_short(text) if len(text) <= _SHORT else _mask(text) for text in line.split()]
    return _RUN.sub("*", " ".join(masked))


def patterns_of(messages: Sequence[str]) -> list[str]:
    """Do as `pattern_of`, once for each shape. No rule tells one digit from another."""
    shapes = shapes_of(messages)
    known = {shape: pattern_of(shape) for shape in set(shapes)}
    patterns = list(map(known.__getitem__, shapes))
    if "0" not in "".join(known.values()):
        return patterns
    # The digits in the name of an exception are kept.
    pairs = zip(messages, patterns, strict=True)
    return [pattern_of(message) if "0" in pattern else pattern for message, pattern in pairs]


def _mask(text: str) -> str:
    """Mask the tokens of a text that has no spaces."""
    return _TOKEN.sub(_mask_token, text)


_mask_short = lru_cache(maxsize=4096)(_mask)


def _mask_token(token: re.Match[str]) -> str:
    text = token[0].rstrip(".:")
    punctuation = token[0][len(text) :]
    return ("*" if token["path"] else _mask_word(text)) + punctuation


def _mask_word(word: str) -> str:
    """Mask a word, or those of its parts that vary, as in `user:42`."""
    if _HEX_ADDRESS.fullmatch(word):
        return "*"
    return ":".join("*" if _varies(part) else part for part in word.split(":"))


def _varies(word: str) -> bool:
    # The name of an exception says what happened, even with a digit: psycopg2.OperationalError.
    return bool(_VARIES.search(word)) and not word.endswith(("Error", "Exception"))
