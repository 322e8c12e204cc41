"""The predefined aggregators. Each folds the records of a group into one value."""

import decimal
import heapq
import json
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from mr_predefined.arguments import field_name, flag, one_of, whole_number
from mr_predefined.columns import extremes, sort_keys, totals
from mr_predefined.conditional import Conditional, meeting, meets, placed
from mr_predefined.folds import batched_statistics
from mr_predefined.hashing import REGISTERS, add_hashes, estimate_distinct, hash64, priorities
from mrcore import (
    Fields,
    Groups,
    Names,
    Number,
    Record,
    UsageError,
    add_numbers,
    batched,
    encode,
    format_number,
    sort_key,
    texts,
)
from mrcore.model import true_text
from mrcore.model.conditions import Where, conditions_of
from mrcore.model.derived import POSITION, exact_time_of
from mrcore.model.numbers import quantity
from mrcore.model.order_tokens import number_tokens, order_token
from mrcore.model.projections import Statistics

_MEAN = decimal.Context(prec=15)
Frequencies = dict[Any, int]
_THREE_DIGITS = decimal.Context(prec=3, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
# Up to here a set of hashes is smaller than the registers, and exact.
_MOST_HASHES = 200
# Values; or with approx=True their hashes, and then the registers.
DistinctState = set[Any] | bytearray


def _counts(groups: Groups) -> list[int]:
    """Return the number of records in each group."""
    return totals(groups, groups.times)


@true_text.takes_marked
class Count(Conditional):
    """The number of records.

    Example: mr summarize -i logs --by status 'hits=Count()'
    """

    def __init__(self, *, where: Where | None = None) -> None:
        self._restrict(where)

    def start(self) -> int:
        return 0

    def add(self, state: int, record: Record, times: int = 1) -> int:
        return state + times

    @batched
    def _states(self, groups: Groups) -> list[int]:
        return _counts(groups)

    def merge(self, a: int, b: int) -> int:
        return a + b

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return "int"

    def finish(self, key: Any, state: int) -> int:
        return state


@true_text.takes_marked
class Sum(Conditional):
    """The exact sum of a field. Missing values count as 0.

    Example: mr summarize -i logs --by status 'bytes=Sum("result_size")'
    """

    def __init__(self, field: str, *, where: Where | None = None) -> None:
        self.fields = {field_name(field): quantity}
        self._restrict(where)

    def start(self) -> Number:
        return 0

    def add(self, state: Number, record: Record, times: int = 1) -> Number:
        return add_numbers(state, record[0] or 0, times)

    @batched_statistics
    def _states(self, statistics: Statistics) -> Sequence[Number]:
        return statistics.sums()

    def merge(self, a: Number, b: Number) -> Number:
        return add_numbers(a, b)

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return exact_type(self.fields, input_types)

    def finish(self, key: Any, state: Number) -> str:
        return format_number(state)


@true_text.takes_marked
class Mean(Conditional):
    """The mean of a field, without its missing values.

    The sum is exact. The mean is rounded to 15 digits, or to a whole number if that has more.

    Example: mr summarize -i logs --by status 'mean=Mean("result_size")'
    """

    def __init__(self, field: str, *, where: Where | None = None) -> None:
        self.fields = {field_name(field): quantity}
        self._restrict(where)

    def start(self) -> tuple[Number, int]:
        return 0, 0

    def add(self, state: tuple[Number, int], record: Record, times: int = 1) -> tuple[Number, int]:
        value = record[0]
        return state if value is None else (add_numbers(state[0], value, times), state[1] + times)

    @batched_statistics
    def _states(self, statistics: Statistics) -> list[tuple[Number, int]]:
        return list(zip(statistics.sums(), statistics.counts(), strict=True))

    def merge(self, a: tuple[Number, int], b: tuple[Number, int]) -> tuple[Number, int]:
        return add_numbers(a[0], b[0]), a[1] + b[1]

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return "double"

    def finish(self, key: Any, state: tuple[Number, int]) -> str | None:
        return _quotient(*state)


@true_text.takes_marked
class Share(Conditional):
    """The fraction of records that meet a condition, from 0 to 1 and rounded to 15 digits.

    With `where`, it is the fraction of the records that meet that.

    Example: mr summarize -i logs --by day 'errors=Share("status>=500")'
    """

    def __init__(self, condition: Where, *, where: Where | None = None) -> None:
        self._among = () if where is None else conditions_of(where)
        self._watch([*conditions_of(condition), *self._among])

    def bind(self, input_names: Names) -> None:
        super().bind(input_names)
        self._placed_among = placed(self._among, input_names)

    def start(self) -> tuple[int, int]:
        return 0, 0

    def add(self, state: tuple[int, int], record: Record, times: int = 1) -> tuple[int, int]:
        if self._placed_among and not meets(record, self._placed_among):
            return state
        return state[0] + (times if meets(record, self._placed) else 0), state[1] + times

    @batched
    def _states(self, groups: Groups) -> list[tuple[int, int]]:
        among = meeting(groups, self._placed_among)
        return list(zip(_counts(meeting(among, self._placed)), _counts(among), strict=True))

    def merge(self, a: tuple[int, int], b: tuple[int, int]) -> tuple[int, int]:
        return a[0] + b[0], a[1] + b[1]

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return "double"

    def finish(self, key: Any, state: tuple[int, int]) -> str | None:
        return _quotient(*state)


def exact_type(fields: Fields, input_types: Mapping[str, str]) -> str:
    """Return the type of a sum of the first of `fields`, or of one of its numbers."""
    return "int" if input_types.get(next(iter(fields))) == "int" else "decimal"


def _quotient(total: Number, count: int) -> str | None:
    """Return a mean as text, or None if there were no values."""
    if not count:
        return None
    mean = _MEAN.divide(total, count)
    if mean.adjusted() >= _MEAN.prec:
        mean = decimal.Context(prec=mean.adjusted() + 1).divide(total, count)
    return format_number(mean)


class _Extreme(Conditional):
    """Keeps the lowest or highest candidate. The state is the best so far, or None."""

    keeps_highest: bool

    def candidate(self, record: Record) -> Any:
        """Return what a record is ranked by, or None to leave it out."""
        raise NotImplementedError

    def start(self) -> Any:
        return None

    def add(self, state: Any, record: Record, times: int = 1) -> Any:
        return self.merge(state, self.candidate(record))

    def merge(self, a: Any, b: Any) -> Any:
        if a is None or b is None:
            return b if a is None else a
        return max(a, b) if self.keeps_highest else min(a, b)


@true_text.takes_marked
class Min(_Extreme):
    """The lowest number in a field.

    Example: mr summarize -i logs --by section 'smallest=Min("result_size")'
    """

    keeps_highest = False

    def __init__(self, field: str, *, where: Where | None = None) -> None:
        self.fields = {field_name(field): quantity}
        self._restrict(where)

    def candidate(self, record: Record) -> Any:
        return record[0]

    @batched_statistics
    def _states(self, statistics: Statistics) -> Sequence[Number | None]:
        return statistics.extremes(self.keeps_highest)

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return exact_type(self.fields, input_types)

    def finish(self, key: Any, state: Any) -> str | None:
        return None if state is None else format_number(state)


class Max(Min):
    """The highest number in a field.

    Example: mr summarize -i logs --by section 'largest=Max("result_size")'
    """

    keeps_highest = True


@true_text.takes_marked
class First(_Extreme):
    """A field of the first record: in line order, or by the number or timestamp in `by`.

    Line order compares whole lines as bytes, and is not the order of the file. For time order,
    pass by="time": fractions of a second count, and ties go by the order of the input. Ties between
    other numbers go by line order. Records that lack a value for `by` are left out.

    Example: mr summarize -i logs --by ip 'landing=First("path", by="time")'
    """

    keeps_highest = False
    # Line order goes by the whole of a record, and not only by `fields`.
    _mr_reads_lines = True
    # The columns of the exact time and of the position in the input, if the mapper emits them.
    _time_column: int | None = None
    _input_column: int | None = None

    def __init__(self, field: str, by: str | None = None, *, where: Where | None = None) -> None:
        self.field = field_name(field)
        self.by = by
        self.fields = {field: str}
        if by is not None:
            from mr_fields.timestamps import number_or_time

            self._read_rank = number_or_time
            self.fields = {field: str, field_name(by): number_or_time}
        self._restrict(where)

    def bind(self, input_names: Names) -> None:
        super().bind(input_names)
        # Read by position, as the field may be `by` itself, which arrives converted.
        self.position = input_names.index(self.field) if self.field in input_names else 0
        if self.by not in input_names or not true_text.gets_marked(self):
            return
        assert self.by is not None
        self._by_column = input_names.index(self.by)
        if POSITION in input_names:
            self._input_column = input_names.index(POSITION)
        if exact_time_of(self.by) in input_names:
            self._time_column = input_names.index(exact_time_of(self.by))
            # Only the input's format may be able to read the field itself.
            self.fields = dict.fromkeys(self.fields, str)

    def candidate(self, record: Record) -> Any:
        line = texts(record)
        if self.by is None:
            return 0, sort_key(record), line[self.position]
        rank = record[self.by] if self._time_column is None else self._rank(line)
        if rank is None:
            return None
        if self._input_column is not None and self._is_time(line):
            return rank, encode(line[self._input_column]), line[self.position]
        return rank, sort_key(record), line[self.position]

    def _is_time(self, line: Sequence[str]) -> bool:
        """Return whether a record is ranked by a time, and not by some other number."""
        if self.by == "time" or self._time_column is not None:
            return True
        try:
            quantity(line[self._by_column])
        except ValueError:
            return True
        return False

    def _rank(self, line: Sequence[str]) -> str | None:
        """Return a token of a record's exact time or, if it has none, of what `by` itself says.

        A token is quicker than a Decimal to make in bulk, to compare and to pickle.
        """
        assert self._time_column is not None
        try:
            rank = self._read_rank(line[self._time_column] or line[self._by_column])
        except ValueError:
            return None  # Its time is missing, or the mapper has warned of it.
        return order_token(rank, False)

    @batched
    def _states(self, groups: Groups) -> list[Any] | None:
        columns = list(groups.columns.values())
        ranks: list[Any]
        if self.by is None:
            ranks, tie_breakers = [0] * len(groups.times), sort_keys(groups)
        elif self._time_column is not None and self._input_column is not None:
            ranks = [*number_tokens(columns[self._time_column], False)]
            for row in [row for row, rank in enumerate(ranks) if not rank]:
                ranks[row] = self._rank([column[row] for column in columns])
            tie_breakers = list(map(str.encode, columns[self._input_column]))
        else:
            return None
        rows = zip(ranks, tie_breakers, columns[self.position], strict=True)
        candidates = (None if row[0] is None else row for row in rows)
        return extremes(groups, candidates, self.keeps_highest)

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return input_types.get(self.field)

    def finish(self, key: Any, state: Any) -> str | None:
        return None if state is None else str(state[-1])


@true_text.takes_marked
class Last(First):
    """A field of the last record: in line order, or by the number or timestamp in `by`.

    Example: mr summarize -i logs --by ip 'exit=Last("path", by="time")'
    """

    keeps_highest = True


class _Frequencies(Conditional):
    """Counts how often each value occurs. The state is a dict from value to count."""

    def value(self, record: Record) -> Any:
        return record[0]

    def start(self) -> Frequencies:
        return {}

    def add(self, state: Frequencies, record: Record, times: int = 1) -> Frequencies:
        value = self.value(record)
        if value is not None:
            state[value] = state.get(value, 0) + times
        return state

    @batched
    def _states(self, groups: Groups) -> list[Frequencies]:
        return _frequencies(groups, self._values(groups))

    def merge(self, a: Frequencies, b: Frequencies) -> Frequencies:
        larger, smaller = (a, b) if len(a) >= len(b) else (b, a)
        for value, count in smaller.items():
            larger[value] = larger.get(value, 0) + count
        return larger


def _frequencies(groups: Groups, values: Iterable[Any]) -> list[Frequencies]:
    """Count each group's values, without the missing ones."""
    states: list[Frequencies] = [{} for _ in range(groups.size)]
    for group, value, times in zip(groups.numbers, values, groups.times, strict=True):
        if value is not None:
            state = states[group]
            state[value] = state.get(value, 0) + times
    return states


@true_text.takes_marked
class Quantile(_Frequencies):
    """The number at rank ceil(q * n) among a field's n numbers.

    With approx=True, numbers are rounded to three digits. The result is then within 0.5% of the
    exact one, and a group holds at most 900 counts for each power of ten.

    Example: mr summarize -i logs --by section 'p95=Quantile("result_size", 0.95)'
    """

    def __init__(
        self, field: str, q: float, approx: bool = False, *, where: Where | None = None
    ) -> None:
        if not isinstance(q, int | float | Decimal) or not 0 <= q <= 1:
            raise UsageError(f"q must be a number from 0 to 1, such as 0.95, not {q!r}")
        self.fields = {field_name(field): quantity}
        # Through its text, so that 0.07 of 100 is rank 7 and not a hair above.
        self.q = Decimal(str(q)).as_integer_ratio()
        self.approx = flag("approx", approx)
        self._restrict(where)

    def value(self, record: Record) -> Any:
        return self._rounded(record[0])

    def _rounded(self, value: Any) -> Any:
        return _THREE_DIGITS.create_decimal(value) if self.approx and value else value

    @batched
    def _states(self, groups: Groups) -> list[Frequencies]:
        values = self._values(groups)
        return _frequencies(groups, map(self._rounded, values) if self.approx else values)

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return exact_type(self.fields, input_types)

    def finish(self, key: Any, state: Frequencies) -> str | None:
        numerator, denominator = self.q
        remaining = -(-numerator * sum(state.values()) // denominator)  # Rounded up, exactly.
        for value in sorted(state):
            remaining -= state[value]
            if remaining <= 0:
                return format_number(value)
        return None


@true_text.takes_marked
class Top(_Frequencies):
    """The n most frequent values of a field, as a JSON list.

    Ties go in byte order. With by="value", the list has the n highest numbers.

    Example: mr summarize -i logs --by day 'popular=Top("path", 3)'
    """

    def __init__(
        self, field: str, n: int, by: str = "count", *, where: Where | None = None
    ) -> None:
        self.n = whole_number("n", n, 1)
        self.by_value = one_of("by", by, "count", "value") == "value"
        self.fields = {field_name(field): quantity if self.by_value else str}
        self._restrict(where)

    def add(self, state: Frequencies, record: Record, times: int = 1) -> Frequencies:
        return self._trimmed(super().add(state, record, times))

    @batched
    def _states(self, groups: Groups) -> list[Frequencies]:
        return list(map(self._trimmed, super()._states(groups)))

    def merge(self, a: Frequencies, b: Frequencies) -> Frequencies:
        return self._trimmed(super().merge(a, b))

    def _trimmed(self, state: Frequencies) -> Frequencies:
        """Drop the numbers that can no longer be among the n highest, once they are many."""
        if self.by_value and len(state) > 2 * self.n:
            return {value: state[value] for value in heapq.nlargest(self.n, state)}
        return state

    def finish(self, key: Any, state: Frequencies) -> str:
        if not self.by_value:
            return _as_list(heapq.nsmallest(self.n, state, key=lambda v: (-state[v], encode(v))))
        highest: list[str] = []
        for value in sorted(state, reverse=True):
            highest += [format_number(value)] * min(state[value], self.n - len(highest))
        return f"[{', '.join(highest)}]"


@true_text.takes_marked
class Sample(_Frequencies):
    """A field of n records, each equally likely, as a JSON list.

    One seed gives one sample, on every engine.

    Example: mr summarize -i logs --by status 'examples=Sample("path", 3)'
    """

    def __init__(
        self, field: str, n: int, seed: int | str = 0, *, where: Where | None = None
    ) -> None:
        self.fields = (field_name(field),)
        self.n = whole_number("n", n, 1)
        self.seed = seed
        self._restrict(where)

    def finish(self, key: Any, state: Frequencies) -> str:
        # With the key in the seed, groups that hold the same values still draw on their own.
        drawn = (
            (priority, value)
            for value, count in state.items()
            for priority in priorities(f"{self.seed}\t{key!a}", value, count)
        )
        return _as_list([value for _, value in heapq.nsmallest(self.n, drawn)])


def _as_list(values: list[str]) -> str:
    return true_text.mark(json.dumps(list(map(true_text.unmark, values)), ensure_ascii=False))


@true_text.takes_marked
class Distinct(Conditional):
    """The number of different values in a field.

    With approx=True a group takes at most 16 KB, and the standard error is 0.8%.

    Example: mr summarize -i logs --by day 'visitors=Distinct("ip")'
    """

    def __init__(self, field: str, approx: bool = False, *, where: Where | None = None) -> None:
        self.fields = (field_name(field),)
        self.approx = flag("approx", approx)
        self._restrict(where)

    def start(self) -> DistinctState:
        return set()

    def add(self, state: DistinctState, record: Record, times: int = 1) -> DistinctState:
        value = record[0]
        if self.approx:
            value = hash64(encode(value))
        return self.merge(state, {value})

    @batched
    def _states(self, groups: Groups) -> Sequence[DistinctState]:
        sets: list[set[Any]] = [set() for _ in range(groups.size)]
        for group, value in zip(groups.numbers, self._values(groups), strict=True):
            sets[group].add(value)
        if not self.approx:
            return sets
        return [self.merge(set(), {hash64(encode(text)) for text in texts}) for texts in sets]

    def merge(self, a: DistinctState, b: DistinctState) -> DistinctState:
        if isinstance(a, bytearray):
            return bytearray(map(max, a, b)) if isinstance(b, bytearray) else add_hashes(a, b)
        if isinstance(b, bytearray):
            return add_hashes(b, a)
        larger, smaller = (a, b) if len(a) >= len(b) else (b, a)
        larger |= smaller
        if self.approx and len(larger) > _MOST_HASHES:
            return add_hashes(bytearray(REGISTERS), larger)
        return larger

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        return "int"

    def finish(self, key: Any, state: DistinctState) -> int:
        return len(state) if isinstance(state, set) else estimate_distinct(state)
