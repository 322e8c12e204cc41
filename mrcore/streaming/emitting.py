"""Turn what a mapper or reducer returns into rows of text, and what it raises into a failure."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from mrcore.errors import MRError, printable, user_traceback
from mrcore.model import true_text
from mrcore.model.components import name_of
from mrcore.model.field_types import READERS, json_text
from mrcore.model.records import MISSING, Record
from mrcore.model.wire import Row
from mrcore.streaming.plan import BoundMapper, BoundReducer
from mrcore.streaming.tally import Tally, TaskFailure

# Stands for a field of an output record that was never assigned.
_UNSET = object()
_SCALARS = {str, int, float}
_CONTAINERS = (tuple, list, dict, set, frozenset)


def checked_types(bound: BoundMapper | BoundReducer) -> dict[str, str]:
    """Return the declared types that emitted values are checked against. Any value is a `str`."""
    return {field: kind for field, kind in bound.declared_types.items() if kind != "str"}


class Emitter:
    """Turns the results of one component's methods into rows of text."""

    def __init__(self, bound: BoundMapper | BoundReducer, tally: Tally) -> None:
        component = bound.mapper if isinstance(bound, BoundMapper) else bound.reducer
        self.emits = bound.emits
        self.types = checked_types(bound)
        # For each field, the function from a value other than None to its text.
        self.writers = [self._writer(field) for field in self.emits]
        self._owner = name_of(component)
        self._tally = tally
        # For each class of record that was emitted, the attributes that hold the output.
        self._attributes: dict[type, list[str]] = {}

    def rows(self, result: Any) -> Iterable[Row]:
        """Return the rows in a result: None, one record, or a list or generator of records.

        Each record is read as it is yielded, so a generator may reuse one.
        """
        if result is None:
            return ()
        if isinstance(result, (tuple, Record)):
            row = self._row(result)
            return (row,) if row else ()
        if isinstance(result, (str, bytes, dict)) or not hasattr(result, "__iter__"):
            raise self._misuse(result)
        return filter(None, map(self._row, result))

    def plain_rows(self, records: Sequence[tuple[Any, ...]]) -> Iterable[Row] | None:
        """Return the rows of many tuples at once, or None if each must go through `rows`."""
        if self.types or set(map(len, records)) != {len(self.emits)}:
            return None
        values = list(chain.from_iterable(records))
        if not _SCALARS.issuperset(map(type, values)):
            return None
        return zip(*[map(str, values)] * len(self.emits), strict=True)

    def discard(self, result: Any) -> None:
        """Check a result and drop it. A generator is run to its end, for its effects."""
        for _ in self.rows(result):
            pass

    def rows_or_errors(self, result: Any) -> list[Row | ValueError | None]:
        """Return an entry for each item of a result, as `rows` would but with nothing left out.

        A record that does not fit its declared types gives the error in place of a row.
        """
        if isinstance(result, (tuple, Record)) or result is None:
            result = [result]
        elif isinstance(result, (str, bytes, dict)) or not hasattr(result, "__iter__"):
            raise self._misuse(result)
        entries: list[Row | ValueError | None] = []
        for record in result:
            try:
                entries.append(self._row(record))
            except ValueError as error:
                if not self.types:
                    raise
                entries.append(error)
        return entries

    def _row(self, record: Any) -> Row | None:
        """Return the texts of one record, or None if it is None or has no field assigned."""
        if isinstance(record, Record):
            attributes = self._attributes.get(type(record)) or self._find_attributes(record)
            values: Sequence[Any] = [getattr(record, name, _UNSET) for name in attributes]
            if values[0] is _UNSET and all(value is _UNSET for value in values):
                return None
        elif record is None:
            return None
        else:
            values = record
            fits = isinstance(record, tuple) and len(record) == len(self.emits)
            if not fits or isinstance(record[0], Record):
                raise self._misuse(record)
        if not self.types and _SCALARS.issuperset(map(type, values)):
            return tuple(map(str, values))
        pairs = zip(self.writers, values, strict=True)
        return tuple(["" if v is None or v is _UNSET else write(v) for write, v in pairs])

    def _find_attributes(self, record: Record) -> list[str]:
        """Match a record to `emits`: by name if it has all the names, or else by position."""
        by_name = set(self.emits) <= set(record._mr_names)
        if not by_name and len(record) != len(self.emits):
            raise self._misuse(record)
        names = self.emits if by_name else record._mr_names
        attributes = [record._mr_attributes[name] for name in names]
        self._attributes[type(record)] = attributes
        return attributes

    def _misuse(self, result: object) -> MRError:
        return MRError(
            f"{self._owner} emitted {printable(repr(result), 200)}. A record is an output, or a"
            f" tuple of the {len(self.emits)} in `emits` ({', '.join(self.emits)}); several"
            " records go in a list."
        )

    def _writer(self, field: str) -> Callable[[object], str]:
        if self.types.get(field) == "verbatim":
            return lambda value: true_text.mark(str(value))
        if field in self.types:
            return partial(self._typed_text, field, self.types[field])
        return partial(self._untyped_text, field)

    def _untyped_text(self, field: str, value: object) -> str:
        if type(value).__str__ is object.__str__ and isinstance(value, _CONTAINERS):
            self._tally.warn(
                f"{self._owner} emitted a {type(value).__name__} as {field!r}, which is written"
                " as its repr. Give each item a field, or declare it mrcore.Json"
            )
        return str(value)

    def _typed_text(self, field: str, kind: str, value: object) -> str:
        """Return a value's text, or raise ValueError if it would not be read back as it is."""
        try:
            text = json_text(value) if kind == "json" else str(value)
            if text in MISSING:
                return text
            back = READERS[kind](text)
            if back == value:
                return text
            if kind == "json":
                if _has_other_keys_than_text(value):
                    raise ValueError("the keys of its dicts must be texts")
                if "NaN" not in text:
                    self._tally.warn(f"the tuples in {self._owner}'s {field!r} come back as lists")
            elif (
                kind not in ("float", "number") and not isinstance(value, str) and str(back) != text
            ):
                raise ValueError(f"it would come back as {back!r}")
        except (ValueError, TypeError) as error:
            shown = printable(repr(value), 80)
            raise ValueError(
                f"{field!r} is declared {kind}, and cannot take {shown}: {error}"
            ) from None
        return text


def _has_other_keys_than_text(value: object) -> bool:
    if isinstance(value, dict):
        return any(not isinstance(k, str) or _has_other_keys_than_text(v) for k, v in value.items())
    return isinstance(value, list | tuple) and any(map(_has_other_keys_than_text, value))


@contextlib.contextmanager
def fatal_errors(component: object, where: str) -> Iterator[None]:
    """Stop the job, with the user's traceback, if the component's code raises in this block."""
    try:
        yield
    except TaskFailure:
        raise
    except (Exception, SystemExit) as error:
        raise failure(component, where, error) from error


def failure(component: object, where: str, error: BaseException) -> TaskFailure:
    """Return the failure to raise for an exception in a component's code."""
    return TaskFailure(f"{name_of(component)} failed {where}:\n{user_traceback(error)}")
