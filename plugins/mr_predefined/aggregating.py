"""Reducers that apply aggregators: the general one, and the sums and counts built on it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mr_predefined.aggregators import Count, First, Last, Sum
from mr_predefined.arguments import field_or_position, whole_number
from mr_predefined.folds import Fold, fold_of
from mr_predefined.ranking import MaxReduce
from mrcore import (
    Aggregator,
    Emitted,
    Fields,
    Names,
    Record,
    Reducer,
    UsageError,
    encode,
    texts,
    unique_names,
)
from mrcore.model import true_text

NamedAggregators = list[tuple[str, Aggregator]]


class _Aggregating(Reducer):
    """Emits the key, and then one value for each of `columns`."""

    def columns(self, input_names: Names) -> NamedAggregators:
        """Return the name and the aggregator of each output field after the key."""
        raise NotImplementedError

    def bind(self, input_names: Names) -> Sequence[str]:
        keys, columns = input_names.span(0, self.key_fields), self.columns(input_names)
        # Any: `add` takes `times` in some and not in others.
        self.aggregators: list[Any] = [aggregator for _, aggregator in columns]
        for aggregator in self.aggregators:
            aggregator.bind(input_names)
        names = unique_names([*keys, *(name for name, _ in columns)])
        self._by_name = dict(zip(names[len(keys) :], self.aggregators, strict=True))
        # The job's own aggregators get escaped texts, like its mappers and reducers.
        self._is_marked = list(map(true_text.gets_marked, self.aggregators))
        self._mr_escaped_fields = [
            name
            for aggregator, is_marked in zip(self.aggregators, self._is_marked, strict=True)
            if not is_marked
            for name in aggregator.fields
        ]
        return names

    @property
    def views(self) -> list[Fields]:  # type: ignore[override]
        # Not stored: a class's `fields` may hold a lambda, which cannot be pickled.
        return [aggregator.fields for aggregator in self.aggregators]

    @property
    def takes_times(self) -> bool:
        return super().takes_times and all(each.takes_times for each in self.aggregators)

    def start(self) -> list[Any]:
        return [aggregator.start() for aggregator in self.aggregators]

    def add(self, state: list[Any], record: list[Record], times: int = 1) -> list[Any]:
        for i, aggregator in enumerate(self.aggregators):
            if times == 1:
                state[i] = aggregator.add(state[i], record[i])
            else:
                state[i] = aggregator.add(state[i], record[i], times)
        return state

    def _mr_folds(self, names: tuple[str, ...]) -> list[Fold]:
        """Return how to fold each item of a state from whole columns, if all of them can be."""
        # Only the predefined classes, with no method overridden, take marked texts.
        is_predefined = true_text.gets_marked(self)
        folds = [
            fold_of(each, names, is_formatted=is_predefined and true_text.gets_marked(each))
            for each in self.aggregators
        ]
        # An `order` is part of a record's `sort_key`, which First and Last go by.
        return [] if None in folds or self.order else list(filter(None, folds))

    def merge(self, a: list[Any], b: list[Any]) -> list[Any]:
        for i, aggregator in enumerate(self.aggregators):
            a[i] = aggregator.merge(a[i], b[i])
        return a

    def result_types(self, input_types: Mapping[str, str]) -> Mapping[str, str | None]:
        return {name: each.result_type(input_types) for name, each in self._by_name.items()}

    def finish(self, key: Any, state: list[Any]) -> Emitted:
        row = (key,) if isinstance(key, str) else tuple(key)
        for i, aggregator in enumerate(self.aggregators):
            row += (aggregator.finish(key if self._is_marked[i] else _escaped(key), state[i]),)
        return row

    def _mr_finish_all(self, keys: list[Any], states: list[list[Any]]) -> Iterator[tuple[Any, ...]]:
        """Return the record of each group. This is the vector form of `finish`."""

        def values_of(i: int) -> Iterator[Any]:
            finish = self.aggregators[i].finish
            own_keys = keys if self._is_marked[i] else map(_escaped, keys)
            return (finish(key, state[i]) for key, state in zip(own_keys, states, strict=True))

        key_columns = [keys] if isinstance(keys[0], str) else zip(*keys, strict=True)
        return zip(*key_columns, *map(values_of, range(len(self.aggregators))), strict=True)


def _escaped(key: str | tuple[str, ...]) -> str | tuple[str, ...]:
    return true_text.escaped(key) if isinstance(key, str) else tuple(map(true_text.escaped, key))


@true_text.takes_marked
class AggregateReduce(_Aggregating):
    """Emit each key and its aggregates, all found in one pass.

    The key is the first `key_fields` fields; with 0, the whole job is one group.

    Example: mr run --map 'PickMap("day", "ip")' -i logs \\
      --reduce 'AggregateReduce(hits=Count(), visitors=Distinct("ip"))'
    """

    def __init__(
        self, key_fields: int | None = None, **aggregators: Aggregator | type[Aggregator]
    ) -> None:
        if isinstance(key_fields, Aggregator | type):
            raise UsageError("give each aggregator a name, as in hits=Count()")
        if key_fields is not None:
            self.key_fields = whole_number("key_fields", key_fields, 0)
        if not aggregators:
            raise UsageError("name at least one aggregator, as in hits=Count()")
        self.named: NamedAggregators = []
        for name, given in aggregators.items():
            aggregator = given() if isinstance(given, type) else given
            if not isinstance(aggregator, Aggregator):
                raise UsageError(f"{name} must be an aggregator, such as Count(), not {given!r}")
            self.named.append((name, aggregator))

    @property
    def _mr_ordered_by(self) -> list[str]:
        """The fields by which First and Last order, for which the mapper may emit more."""
        if not true_text.gets_marked(self):
            return []  # A subclass may count on the fields that it has.
        ours = [each for _, each in self.named if true_text.gets_marked(each)]
        return [each.by for each in ours if isinstance(each, First) and each.by is not None]

    def columns(self, input_names: Names) -> NamedAggregators:
        return self.named


def _sums(names: Sequence[str]) -> NamedAggregators:
    return [(name, Sum(name)) for name in names]


def _extras(names: Sequence[str]) -> NamedAggregators:
    return [(name, Last(name)) for name in names]


@true_text.takes_marked
class SumReduce(_Aggregating):
    """Emit one record for the whole job: the sums of `count` fields, after skipping `skip`.

    Example: mr run --map 'PickMap("result_size")' --reduce SumReduce -i logs
    """

    key_fields = 0

    def __init__(self, count: int = 1, skip: int | str = 0) -> None:
        self.count = whole_number("count", count, 1)
        self.skip = field_or_position("skip", skip)

    def columns(self, input_names: Names) -> NamedAggregators:
        return _sums(input_names.span(self.skip, self.count))


@true_text.takes_marked
class UniqueSumReduce(_Aggregating):
    """Emit each key, the sums of the next `count` fields, and `extra` fields of its last record.

    Example: mr run --map 'PickMap("ip", "result_size")' --reduce UniqueSumReduce -i logs
    """

    def __init__(self, count: int = 1, extra: int = 0) -> None:
        self.count = whole_number("count", count, 0)
        self.extra = whole_number("extra", extra, 0)

    def columns(self, input_names: Names) -> NamedAggregators:
        names = input_names.span(self.key_fields, self.count + self.extra)
        return _sums(names[: self.count]) + _extras(names[self.count :])


@true_text.takes_marked
class UniqueCountReduce(_Aggregating):
    """Emit each key, its number of records, and `extra` fields of its last record.

    Example: mr run --map CopyMap --reduce UniqueCountReduce -i logs
    """

    def __init__(self, extra: int = 0) -> None:
        self.extra = whole_number("extra", extra, 0)

    def columns(self, input_names: Names) -> NamedAggregators:
        return [("count", Count()), *_extras(input_names.span(self.key_fields, self.extra))]


class UniqueIndexedSumReduce(UniqueSumReduce):
    """Emit each pair of first and second field, and the sum of the third.

    Example: mr run --map 'PickMap("ip", "status", "result_size")' -i logs \\
      --reduce UniqueIndexedSumReduce
    """

    key_fields = 2

    def __init__(self) -> None:
        super().__init__()


class UniqueIndexedCountReduce(UniqueCountReduce):
    """Emit each pair of first and second field, and its number of records.

    Example: mr run --map 'PickMap("ip", "status")' --reduce UniqueIndexedCountReduce -i logs
    """

    key_fields = 2

    def __init__(self) -> None:
        super().__init__()


@true_text.takes_marked
class _TopKeys(MaxReduce):
    """Keeps the best totals, with ties in the order of their keys."""

    def tie_breaker(self, record: Record) -> bytes:
        return encode("\t".join(texts(record)[:-1]))


class MaxUniqueSumReduce(UniqueSumReduce):
    """Emit the `count` keys with the highest sums of the second field, for the whole job.

    The best comes first, and ties go in key order.

    Example: mr run --map 'PickMap("path", "result_size")' -i logs \\
      --reduce 'MaxUniqueSumReduce(10)'
    """

    def __init__(self, count: int) -> None:
        super().__init__()
        self.final = _TopKeys(count, overall=True, field=self.key_fields)
