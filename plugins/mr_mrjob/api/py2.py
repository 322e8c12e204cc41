"""`mrjob.py2`: the names that jobs used to run on both Python 2 and 3."""

from io import StringIO
from urllib.parse import ParseResult, quote, unquote, urlparse

__all__ = [
    "PY2",
    "ParseResult",
    "StringIO",
    "integer_types",
    "quote",
    "string_types",
    "to_unicode",
    "unquote",
    "urlparse",
    "xrange",
]

PY2 = False
integer_types = (int,)
string_types = (str,)
xrange = range


def to_unicode(text: str | bytes) -> str:
    """Decode bytes as UTF-8, or as Latin-1 if they are not that."""
    if isinstance(text, str):
        return text
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")
