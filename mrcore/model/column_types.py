"""The one set of rules for a column's type: in typed exports, in DataFrames and in Parquet.

A column has the type that was declared for it. Any other gets the narrowest that its values fit.
"""

import re
from collections.abc import Collection
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from mrcore.model.numbers import format_number
from mrcore.model.records import MISSING

# A leading zero, as in a postcode, makes text: a number would lose it.
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-][0-9]{1,3})?"
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = r"[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{3}(?:[0-9]{3})?)?"
# How the values of each kind are written.
_PATTERNS = {
    "bool": "true|false|True|False",
    "int": "-?(?:0|[1-9][0-9]{0,17})",
    "number": _NUMBER,
    "float": f"{_NUMBER}|-?inf|nan",
    "date": _DATE,
    "datetime": _DATE + _TIME,
    "instant": _DATE + _TIME + "(?:[+-][0-9]{2}:[0-9]{2})?",
    "json": ".*",
}
# The kinds that a column tries, from the narrowest, by its declared type. If none fits, it is text.
_CANDIDATES: dict[str | None, tuple[str, ...]] = {
    None: ("bool", "int", "number"),
    "bool": ("bool",),
    "int": ("int", "number"),
    "number": ("number",),
    "float": ("float",),
    "date": ("date",),
    "datetime": ("datetime", "instant"),
    "json": ("json",),
    # These two are the types of aggregators: an exact result such as a sum, and a rounded one.
    "decimal": ("int", "number"),
    "double": ("number",),
}
# A double holds any number of this many digits exactly, and Parquet's decimal of that many.
DOUBLE_DIGITS = 15
DECIMAL_DIGITS = 38


class ColumnProfile:
    """What the values of a column have in common, gathered a batch or a task at a time."""

    def __init__(self, declared: str | None = None) -> None:
        """`declared` is the name of the column's type, as in a manifest."""
        self.declared = declared
        self.fitting = list(_CANDIDATES.get(declared, ()))
        self.has_values = False
        # Of numbers: whether a double loses no digit of any, and the most digits before and after
        # the point.
        self.fits_double = True
        self.whole_digits = 0
        self.scale = 0

    def add(self, texts: Collection[str]) -> None:
        """Take more of the column's values into account."""
        present = set(texts).difference(MISSING) if self.fitting else set()
        if not present:
            return
        self.has_values = True
        # Whole numbers are numbers, so the commonest columns need just one test.
        if "int" in self.fitting and _all_fit("int", present):
            self.fitting = ["int", "number"]
        else:
            self.fitting = [kind for kind in self.fitting if _all_fit(kind, present)]
        if "number" in self.fitting:
            self._measure(present)

    def _measure(self, numbers: set[str]) -> None:
        longest = max(map(len, numbers))
        if "int" in self.fitting and longest <= DOUBLE_DIGITS:
            self.whole_digits = max(self.whole_digits, longest)
            return
        for text in numbers:
            if len(text) <= DOUBLE_DIGITS and "e" not in text and "E" not in text:
                whole, _, fraction = text.lstrip("-").partition(".")
                fraction = fraction.rstrip("0")
            else:
                value = Decimal(text)
                whole, _, fraction = format_number(value).lstrip("-").partition(".")
                if len(whole) > DOUBLE_DIGITS or Decimal(repr(float(value))) != value:
                    self.fits_double = False
            self.whole_digits = max(self.whole_digits, len(whole))
            self.scale = max(self.scale, len(fraction))

    def merge(self, other: "ColumnProfile") -> None:
        """Take into account the values that another profile of the column has seen."""
        self.fitting = [kind for kind in self.fitting if kind in other.fitting]
        self.has_values |= other.has_values
        self.fits_double &= other.fits_double
        self.whole_digits = max(self.whole_digits, other.whole_digits)
        self.scale = max(self.scale, other.scale)

    @property
    def kind(self) -> str:
        """The narrowest kind of value that the column holds: a key of `_PATTERNS`, or "text"."""
        is_known = self.has_values or self.declared is not None
        return self.fitting[0] if self.fitting and is_known else "text"

    @property
    def storage_type(self) -> str:
        """The column's type in a file with a schema.

        It is "text", "bool", "int", "float", "decimal" (with `scale` digits after the point),
        "date", "datetime" (with no zone) or "instant".
        """
        kind = self.kind
        # A sum that happens to be whole today must not have another type than tomorrow's.
        if kind == "int" and self.declared == "decimal" and self.fits_double:
            return "float"
        if kind != "number":
            return "text" if kind == "json" else kind
        if self.fits_double or self.declared == "double":
            return "float"
        return "decimal" if self.whole_digits + self.scale <= DECIMAL_DIGITS else "text"


def _all_fit(kind: str, texts: Collection[str]) -> bool:
    """Return whether all the texts are values of that kind."""
    if not all(map(re.compile(_PATTERNS[kind], re.DOTALL).fullmatch, texts)):
        return False
    if kind in ("date", "datetime", "instant"):
        read: Any = date.fromisoformat if kind == "date" else datetime.fromisoformat
        try:
            for text in texts:
                read(text)
        except ValueError:
            return False
    return True
