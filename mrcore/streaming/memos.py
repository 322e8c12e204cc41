"""Compute a derived field or a predicate once for each distinct input."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from mrcore.model import true_text, wire
from mrcore.model.bound_field import BoundField
from mrcore.model.derived import Noted

# The bytes that an entry of a memo takes, apart from its text.
_ENTRY_COST = 200
# A memo up to this size is kept even if little repeats.
_FEW_ENTRIES = 4096
# A later step of a chain remembers so many of its calls.
_RECENT_CALLS = 512
# So many inputs in a row show how much they repeat.
SAMPLED = 128


class Memo:
    """A function's results for the inputs that it has seen. An input is a text or a tuple.

    `vector` is the function for a list of inputs. With `as_text`, results become texts. Inputs and
    results are marked texts, but the function takes and gives true ones. Where a greater share of
    the inputs differ than `most_distinct`, `vector` is quicker than a table, and none is kept.
    """

    def __init__(
        self,
        function: Callable[[Any], object],
        vector: Callable[[list[Any]], list[Any]] | None = None,
        *,
        as_text: bool,
        most_distinct: float = 1,
    ) -> None:
        self._most_distinct = most_distinct
        self._function = function
        self._as_text = as_text
        self._vector = vector or (lambda inputs: list(map(function, inputs)))
        self.values: dict[Any, Any] = {}
        # For the inputs on which the function gave a `Noted` value, or raised.
        self.notes: dict[Any, str] = {}
        self.errors: dict[Any, Exception] = {}
        # An estimate, in bytes.
        self.size = 0
        self._lookups = 0

    def clear(self) -> None:
        self.values.clear()
        self.notes.clear()
        self.errors.clear()
        self.size = 0
        self._lookups = 0

    def apply(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the result for each input. It is empty for one that is in `errors`."""
        if self._most_distinct < 1 and len(set(inputs[:SAMPLED])) > self._most_distinct * SAMPLED:
            self.clear()
            return self._computed(list(inputs))
        if _seldom_repeat(len(self.values), self._lookups):
            self.clear()
        self._lookups += len(inputs)
        try:
            return list(map(self.values.__getitem__, inputs))
        except KeyError:
            results = list(map(self.values.get, inputs))
        # A lookup in a large table misses the processor's cache, so each input gets just one.
        missed = [index for index, result in enumerate(results) if result is None]
        unseen = list(dict.fromkeys([inputs[index] for index in missed]))
        computed = self._computed(unseen)
        found = dict(zip(unseen, computed, strict=True))
        self.values.update(found)
        texts = unseen if isinstance(unseen[0], str) else map("".join, unseen)
        self.size += 2 * sum(map(len, texts)) + _ENTRY_COST * len(unseen)
        if len(unseen) == len(inputs):
            return computed
        for index in missed:
            results[index] = found[inputs[index]]
        return results

    def _computed(self, inputs: list[Any]) -> list[Any]:
        """Return the results for these inputs, and keep their notes and errors."""
        text = "".join(inputs if isinstance(inputs[0], str) else map("".join, inputs))
        arguments = _unmarked(inputs) if true_text.MARK in text else inputs
        try:
            values = self._vector(arguments)
        except Exception:
            values = list(map(self._value_or_error, inputs, arguments))
        kinds = set(map(type, values))
        if kinds == {Noted}:
            self.notes.update(zip(inputs, map(operator.itemgetter(1), values), strict=True))
            values = list(map(operator.itemgetter(0), values))
            kinds = set(map(type, values))
        elif Noted in kinds:
            for position, value in enumerate(values):
                if type(value) is Noted:
                    self.notes[inputs[position]] = value.note
                    values[position] = value.value
        if self._as_text and kinds == {int}:
            values = [f"{value}" for value in values]  # Twice as fast as `str`.
        elif self._as_text and kinds != {str}:
            values = list(map(wire.text_of, values))
        if self._as_text and arguments is not inputs:
            # A TAB or line end that the function made of other text reaches a mapper as it is.
            values = [
                value if argument == input else true_text.mark(value)
                for value, argument, input in zip(values, arguments, inputs, strict=True)
            ]
        return values

    def _value_or_error(self, input: Any, argument: Any) -> object:
        try:
            return self._function(argument)
        except Exception as error:
            self.errors[input] = error
            return ""


class Chain(dict[str, str]):
    """A field's values by the stored text that it comes from, perhaps by way of other fields.

    A record takes one lookup, where `route` by `path` by `request` would take one in each `Memo`.
    Those remain the reference, and take any batch in which a chain meets something unusual.
    """

    def __init__(self, source: int) -> None:
        self.source = source
        # An estimate, in bytes.
        self.size = 0
        self._lookups = 0
        self._steps: list[tuple[Callable[..., object], Callable[[list[str]], Any]]] = []
        # The steps whose arguments repeat though the stored texts differ.
        self._caches: list[Any] = []
        # Equal values share one object if they are few, which makes them quicker to count.
        self._shared: dict[str, str] = {}

    def add_step(self, function: Callable[..., object], needs: Sequence[int]) -> None:
        """Add a field. It needs these positions among the stored text and the earlier fields."""
        if 0 not in needs:
            function = lru_cache(_RECENT_CALLS)(function)
            self._caches.append(function)
        places = needs if len(needs) > 1 else [slice(needs[0], needs[0] + 1)]
        self._steps.append((function, operator.itemgetter(*places)))

    def clear(self) -> None:
        super().clear()
        self._shared.clear()
        for cache in self._caches:
            cache.cache_clear()
        self.size = self._lookups = 0

    def apply(self, texts: Sequence[str]) -> list[str] | None:
        """Return the field for each text, or None at a note, an error, a mark or few repeats."""
        if _seldom_repeat(len(self), self._lookups):
            return None
        self._lookups += len(texts)
        try:
            return list(map(self.__getitem__, texts))
        except Exception:
            return None

    def __missing__(self, text: str) -> str:
        values = [text]
        for function, arguments_in in self._steps:
            if true_text.MARK in values[-1]:
                raise KeyError(text)
            result = function(*arguments_in(values))
            if type(result) is Noted:
                raise KeyError(text)
            values.append(result if type(result) is str else wire.text_of(result))
        value = values[-1]
        if len(self._shared) < _FEW_ENTRIES:
            value = self._shared.setdefault(value, value)
        self[text] = value
        self.size += len(text) + len(value) + _ENTRY_COST
        return value


def _seldom_repeat(entries: int, lookups: int) -> bool:
    """Tell whether a table has grown so fast that it is not worth its upkeep."""
    return entries > max(_FEW_ENTRIES, lookups // 2)


def _unmarked(inputs: list[Any]) -> list[Any]:
    """Return the true form of each input: a text, or a tuple of them."""
    if isinstance(inputs[0], str):
        return list(map(true_text.unmark, inputs))
    return [tuple(map(true_text.unmark, input)) for input in inputs]


def memo_of(field: BoundField) -> Memo:
    """Make a derived field's memo, whose input is the text or texts of the columns it needs."""
    if field.arity == 0:
        return Memo(lambda nothing: field.value(), as_text=True)
    most_distinct = 1.0
    if field.parser:
        most_distinct = 1 / 4
    elif field.field.vector:
        most_distinct = 7 / 8
    if field.arity == 1:
        return Memo(field.value, field.values, as_text=True, most_distinct=most_distinct)
    return Memo(
        lambda texts: field.value(*texts),
        lambda rows: field.values(*zip(*rows, strict=True)),
        as_text=True,
        most_distinct=most_distinct,
    )
