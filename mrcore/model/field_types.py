"""The types of `emits`: how each is written, so that it is read back equal."""

from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from mrcore.model import true_text
from mrcore.model.numbers import number


class Json:
    """The type of a field that holds a list, a dict, or whatever else JSON can."""

    def __new__(cls, text: str) -> Any:
        import json

        return json.loads(text)


class Verbatim:
    """The type of a text field that keeps its TABs and line ends, which a `str` gets as escapes."""

    def __new__(cls, text: str) -> Any:
        return true_text.unmark(text)


def json_text(value: object) -> str:
    """Return a value as one line of JSON. Equal dicts get the same text, so they make one key."""
    import json

    for as_ascii in (False, True):
        text = json.dumps(value, ensure_ascii=as_ascii, sort_keys=True, separators=(",", ":"))
        if text.isprintable():
            break
    return text


def truth(text: str) -> bool:
    """Read a boolean. Any text is true but the usual words for false."""
    return text.lower() not in ("false", "f", "no", "n", "off", "0")


# By their names in `_schema.json`.
READERS: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "number": number,
    "bool": truth,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "json": Json,
}
_NAMED = (str, int, float, number, bool, date, datetime, Json, Verbatim)


def type_names(declared: object) -> dict[str, str]:
    """Return the names of the types in a `fields` or `emits`. Any other converter has none."""
    kinds = declared.items() if isinstance(declared, Mapping) else ()
    return {
        field: "number" if kind is Decimal else kind.__name__.lower()
        for field, kind in kinds
        if kind in _NAMED or kind is Decimal
    }


def reader_of(converter: Callable[[str], Any]) -> Callable[[str], Any]:
    """Return what reads a type from text: the type itself, unless it is `bool` or a date."""
    return READERS[converter.__name__] if converter in (bool, date, datetime) else converter
