"""The lines that pass from map tasks to reduce tasks. An engine sorts them as bytes, no more.

    plain       key fields, other fields
    `order`     key fields, order token, other fields     (a secondary sort)
    combined    key fields, state     (pickled in base 64, or whole numbers between commas)

All lines of a stage have one width, so the lines of a group are always neighbours.
"""

import binascii
import json
import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from operator import add
from typing import Any

from mrcore.errors import MRError, headline, printable
from mrcore.model import wire
from mrcore.model.numbers import number, quantity
from mrcore.model.order_tokens import order_token
from mrcore.model.records import MISSING, Record, Schema
from mrcore.model.wire import Row
from mrcore.streaming.codegen import record_reader, schema_of
from mrcore.streaming.plan import Layout, Step

# Protocol 3 has the shorter header, and 4 writes sets three times as fast.
_PICKLE_PROTOCOLS = (3, 4)
# In base 64, every pickle starts with this letter.
_PICKLE_START = "g"

# A byte that sorts below TAB is lifted above it: it becomes VT and a digit. So does VT itself.
_LIFTED = {byte: "\x0b" + chr(byte + ord("0")) for byte in (*range(9), 11)}
_LIFTED_BYTE = re.compile("\x0b(.)")
_LAST_FIELD = re.compile("(?<![^\t\n])[^\t\n]*$", re.MULTILINE)


class Shuffle:
    """Encodes the rows of one stage as shuffle lines, and reads them back as a reducer's input."""

    def __init__(self, step: Step) -> None:
        assert step.reduction is not None
        reducer = step.reduction.reducer
        self.keys = reducer.key_fields
        # Whether a row is nothing but its key.
        self.key_only = self.keys == len(step.mapped)
        self.schema = schema_of(reducer, step.reduction.fields)
        # The protocol in which the first state was pickled shortest.
        self._protocol = 0
        # The fields of the secondary sort, each with whether it is descending.
        self.order: list[tuple[str, bool]] = []
        if not self.key_only:
            for name in reducer.order:
                descending = name not in self.schema.names
                self.order.append((name.removeprefix("-") if descending else name, descending))
        # From a row to the reducer's record.
        self.read = record_reader(self.schema, range(len(self.schema.names)))

        # The schemas of what the reducer gets, each with the positions of its fields in a row.
        self._inputs: list[tuple[Schema, Sequence[int]]]
        self._has_views = reducer.views is not None
        if reducer.views is None:
            self._inputs = [(self.schema, range(len(self.schema.names)))]
            self._read_views = []
        else:
            views = map(Schema, reducer.views)
            self._inputs = [(v, [step.mapped.index(name) for name in v.names]) for v in views]
            self._read_views = [record_reader(*view) for view in self._inputs]

    def with_token(self, row: Row) -> Row:
        """Return a row with its order token after the key."""
        return (*row[: self.keys], self._token(row), *row[self.keys :])

    def read_with_token(self, cells: list[str]) -> Record:
        """Return the reducer's record for the cells of a line that has an order token."""
        token = cells.pop(self.keys)
        record = self.read(cells)
        record._mr_order = token
        return record

    def _token(self, row: Row) -> str:
        record = self.read(row)
        return "".join([order_token(record[name], descending) for name, descending in self.order])

    def reducer_input(self, row: Row) -> Any:
        """Convert a row into what the reducer gets: a record, or one for each view."""
        records = [read(row) for read in self._read_views] if self._has_views else [self.read(row)]
        if self.order:
            token = self._token(row)
            for record in records:
                record._mr_order = token
        return records if self._has_views else records[0]

    def check_columns(self, columns: Sequence[Sequence[str]]) -> None:
        """Raise if `reducer_input` would for any row. Each distinct text is converted once."""
        if self.order:
            for row in zip(*columns, strict=True):
                self.reducer_input(row)
        for schema, positions in self._inputs:
            for name, position in zip(schema.names, positions, strict=True):
                convert = schema.converters.get(name)
                if convert is None:
                    continue
                texts = set(columns[position]).difference(MISSING)
                if convert in (number, quantity) and wire.encode("".join(texts)).isdigit():
                    continue
                for text in texts:
                    convert(text)

    def explain(self, row: Row, error: Exception, layout: Layout) -> str:
        """Say why `reducer_input` raised for a row that came from an input of this layout."""
        for schema, positions in [(self.schema, range(len(row))), *self._inputs]:
            reason = conversion_failure(schema, [row[position] for position in positions], layout)
            if reason:
                return reason
        return headline(error)

    def key_prefixes(self, keys: Iterable[str]) -> Iterator[bytes]:
        """Return the start of each key's line of state. A key has its fields joined by TAB."""
        text = "\n".join(keys)
        if self.key_only and any(chr(byte) in text for byte in _LIFTED):
            # A plain line would end with the key, but here a TAB follows it. Lift the last field's
            # low bytes, in their own order, so that groups sort as their plain lines would.
            text = _LAST_FIELD.sub(lambda field: field[0].translate(_LIFTED), text)
        tab = b"\t" if self.keys else b""
        return iter((wire.encode(text).replace(b"\n", tab + b"\n") + tab).split(b"\n"))

    def state_lines(self, prefixes: Iterable[bytes], states: Iterable[object]) -> bytes:
        """Return a line for each state. Each takes the next of the `prefixes`."""
        states = list(states)
        ends = _as_numbers(states) or self._pickled(states)
        return b"".join(map(add, islice(prefixes, len(ends)), ends))

    def _pickled(self, states: list[Any]) -> list[bytes]:
        try:
            if states and not self._protocol:
                lengths = {each: len(pickle.dumps(states[0], each)) for each in _PICKLE_PROTOCOLS}
                self._protocol = min(lengths, key=lengths.__getitem__)
            return list(map(binascii.b2a_base64, map(pickle.dumps, states, repeat(self._protocol))))
        except Exception as error:
            raise MRError(f"its state cannot be pickled ({error})") from None

    def keyed_states(self, block: bytes) -> tuple[Iterable[Any], Iterable[Any]]:
        """Return the keys and the states of a block of combined lines."""
        cells = wire.cells_of(wire.decode(block))
        width = self.keys + 1
        columns = [cells[position::width] for position in range(self.keys)]
        if self.key_only and b"\x0b" in block:
            columns[-1] = list(map(_lowered, columns[-1]))
        keys: Iterable[Any]
        if len(columns) == 1:
            keys = columns[0]
        elif columns:
            keys = zip(*columns, strict=True)
        else:
            keys = repeat((), len(cells))
        return keys, read_states(cells[self.keys :: width])


def _as_numbers(states: list[Any]) -> list[bytes] | None:
    """Write states that are lists of whole numbers, such as counts, in half the time of pickle."""
    are_lists = set(map(type, states)) == {list} and all(states)
    if not are_lists or set(map(type, chain.from_iterable(states))) != {int}:
        return None
    try:
        text = json.dumps(states, check_circular=False, separators=(",", ":"))
    except ValueError:
        return None  # Python limits the digits that it writes.
    return (text[2:-2].replace("],[", "\n") + "\n").encode().splitlines(keepends=True)


def read_states(encoded: Sequence[str]) -> Iterable[Any]:
    """Return the states that the last cells of combined lines hold."""
    numbers = "],[".join(encoded)
    if _PICKLE_START not in numbers:
        states: list[Any] = json.loads(f"[[{numbers}]]")
        return states
    return (
        pickle.loads(binascii.a2b_base64(each))
        if _PICKLE_START in each
        else json.loads(f"[{each}]")
        for each in encoded
    )


def _lowered(text: str) -> str:
    return _LIFTED_BYTE.sub(lambda match: chr(ord(match[1]) - ord("0")), text)


def conversion_failure(schema: Schema, texts: Sequence[str], layout: Layout) -> str | None:
    """Say which field's converter refuses its text, if any does, with the importer's advice."""
    for name, text in zip(schema.names, texts, strict=False):
        convert = schema.converters.get(name)
        if convert is None or text in MISSING:
            continue
        try:
            convert(text)
        except Exception as error:
            reason = f"field {name!r} cannot take '{printable(text, 80)}': {error}"
            hint = layout.format and layout.format.build(layout.columns).conversion_hint(text)
            return f"{reason}. {hint}" if hint else reason
    return None
