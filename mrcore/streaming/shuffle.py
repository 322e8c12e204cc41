"""The lines that pass from map tasks to reduce tasks. An engine sorts them as bytes, no more.

    plain       key fields, other fields
    `order`     key fields, order token, other fields
    combined    key fields, pickled state

All lines of a stage have one width, so the lines of a group are always neighbours.
"""

import binascii
import datetime
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice, repeat
from operator import add
from typing import Any

from mrcore.errors import MRError, headline, printable
from mrcore.model import wire
from mrcore.model.numbers import number
from mrcore.model.records import MISSING, Record, Schema
from mrcore.model.wire import Row
from mrcore.streaming.codegen import record_reader, schema_of
from mrcore.streaming.plan import Step

_LOW_BYTE = re.compile("[\0-\x08\x0b]")
_LAST_FIELD = re.compile("(?<![^\t\n])[^\t\n]*$", re.MULTILINE)
_RAISED = {byte: "\x0b" + chr(byte + 48) for byte in (*range(9), 11)}
_RAISED_BYTE = re.compile("\x0b(.)")


class Shuffle:
    """How the records of one stage are spelt and read back."""

    def __init__(self, step: Step) -> None:
        assert step.reduction is not None
        reducer = step.reduction.reducer
        self.keys = reducer.key_fields
        self.key_only = self.keys == len(step.mapped)
        self.schema = schema_of(reducer, step.reduction.fields)
        self.order = [
            (name, False) if name in self.schema.names else (name[1:], True)
            for name in (() if self.key_only else reducer.order)
        ]
        self.read = record_reader(self.schema, range(len(self.schema.names)))
        self._bound: list[tuple[Schema, Sequence[int]]] = [(self.schema, range(len(step.mapped)))]
        self._views: list[Callable[[Sequence[str]], Record]] | None = None
        if reducer.views is not None:
            schemas = map(Schema, reducer.views)
            views = [(view, [step.mapped.index(name) for name in view.names]) for view in schemas]
            self._bound += views
            self._views = [record_reader(*view) for view in views]

    def token(self, record: Record) -> str:
        return "".join([order_token(record[name], descending) for name, descending in self.order])

    def ordered(self, row: Row) -> Row:
        return (*row[: self.keys], self.token(self.read(row)), *row[self.keys :])

    def read_ordered(self, cells: list[str]) -> Record:
        token = cells.pop(self.keys)
        record = self.read(cells)
        record._mr_order = token
        return record

    def checked(self, row: Row) -> Any:
        """What the reducer will get for a row. Raises if a conversion fails."""
        records = [self.read(row)] if self._views is None else [view(row) for view in self._views]
        if self.order:
            token = self.token(self.read(row))
            for record in records:
                record._mr_order = token
        return records[0] if self._views is None else records

    def check_columns(self, columns: Sequence[Sequence[str]]) -> None:
        """Raise if `checked` would for any row. Each distinct text is converted once."""
        if self.order:
            list(map(self.checked, zip(*columns, strict=True)))
        for schema, positions in self._bound if self._views is None else self._bound[1:]:
            for name, position in zip(schema.names, positions, strict=False):
                if convert := schema.converters.get(name):
                    texts = set(columns[position]).difference(MISSING)
                    if convert is not number or not wire.encode("".join(texts)).isdigit():
                        list(map(convert, texts))

    def explain(self, row: Row, error: Exception) -> str:
        for schema, positions in self._bound:
            if reason := conversion_failure(schema, [row[position] for position in positions]):
                return reason
        return headline(error)

    def spelt_keys(self, keys: Iterable[str]) -> Iterator[bytes]:
        """From the TAB-joined fields of keys to the starts of their lines of state."""
        text = "\n".join(keys)
        if self.key_only and _LOW_BYTE.search(text):
            # The state adds a TAB after the key. Lift the last field's bytes below TAB above it,
            # in their own order, so that groups sort as their plain lines would.
            text = _LAST_FIELD.sub(lambda field: field[0].translate(_RAISED), text)
        gap = b"\t" * bool(self.keys)
        return iter((wire.encode(text).replace(b"\n", gap + b"\n") + gap).split(b"\n"))

    def state_lines(self, keys: Iterable[bytes], states: Iterable[object]) -> bytes:
        """Takes one of the `keys` for each state."""
        states = list(states)
        try:
            pickled = list(map(pickle.dumps, states, repeat(3)))
        except Exception as error:
            raise MRError(f"its state cannot be pickled ({error})") from None
        starts = islice(keys, len(pickled))
        return b"".join(map(add, starts, map(binascii.b2a_base64, pickled)))

    def plain_key(self, key: Any) -> Any:
        """Undo what `spelt_keys` did to a key."""
        if not self.key_only:
            return key
        if isinstance(key, tuple):
            return (*key[:-1], self.plain_key(key[-1]))
        return _RAISED_BYTE.sub(lambda m: chr(ord(m[1]) - 48), key) if "\x0b" in key else key


def read_states(spelt: Iterable[str]) -> Iterator[Any]:
    return map(pickle.loads, map(binascii.a2b_base64, spelt))


def conversion_failure(schema: Schema, values: Sequence[str]) -> str | None:
    """Find the field that failed, which generated code does not keep track of."""
    for name, text in zip(schema.names, values, strict=False):
        if (convert := schema.converters.get(name)) and text not in MISSING:
            try:
                convert(text)
            except Exception as error:
                grouped = re.fullmatch(r"-?[0-9]{1,3}(([,' ])[0-9]{3})+(\.[0-9]+)?", text)
                way = (
                    grouped
                    and f""". To read it as one, use --format 'csv(thousands="{grouped[2]}")'"""
                )
                return f"field {name!r} cannot take '{printable(text, 80)}': {error}{way or ''}"
    return None


_INVERTED = str.maketrans("0123456789abcdef", "fedcba9876543210")
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
_MICROSECOND = datetime.timedelta(microseconds=1)
_EXPONENT_BIAS = 1 << 27


def order_token(value: object, descending: bool) -> str:
    """No token is the start of another, so several may be joined. Missing values come first."""
    if value is None or value == "":
        return "0"
    if isinstance(value, str):
        return "1" + _ended(wire.encode(value).hex(), descending)
    if isinstance(value, datetime.datetime):
        aware = value if value.tzinfo else value.replace(tzinfo=datetime.timezone.utc)
        value = (aware - _EPOCH) // _MICROSECOND
    elif isinstance(value, datetime.date):
        value = value.toordinal()
    if not isinstance(value, int | float | Decimal):
        raise TypeError(f"`order` takes text, numbers, dates and datetimes, not {value!r}")
    if not value:
        return "3"
    falling = (value < 0) != descending
    return ("2" if falling else "4") + _ended(_magnitude(value), falling)


def _magnitude(value: int | float | Decimal) -> str:
    if type(value) is int:
        digits = str(abs(value))
        return f"{len(digits) - 1 + _EXPONENT_BIAS:07x}{digits.rstrip('0')}"
    exact = Decimal(value)
    if exact.is_nan():
        raise ValueError("NaN has no place in an order")
    if exact.is_infinite():
        return "f" * 7
    digits = "".join(map(str, exact.as_tuple().digits))
    return f"{exact.adjusted() + _EXPONENT_BIAS:07x}{digits.rstrip('0')}"


def _ended(digits: str, descending: bool) -> str:
    return digits.translate(_INVERTED) + "~" if descending else digits + "!"
