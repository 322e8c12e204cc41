"""Run a mapper that only copies on dictionary-encoded columns.

Whole records seldom repeat once a job reads several fields, but the values of each field do. So the
fields are divided into independent sets: no predicate or derived field reads from two of them. The
core's `Selector` gets the distinct values of each set.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mr_arrow.counting import counted
from mr_arrow.encoding import Column, groups_of
from mr_arrow.vectors import (
    Array,
    call,
    concatenated,
    keep,
    kernels,
    numbers,
    numbers_in,
    take,
)
from mrcore import MRError, decode
from mrcore.model.projections import Projected, Projection
from mrcore.seams import Argument, BoundMapper, Step, Task
from mrcore.streaming.batches import Encoded
from mrcore.streaming.codegen import copied_fields
from mrcore.streaming.plan import Key, keys_used, needs_of
from mrcore.streaming.selection import Selector


class Dictionary(NamedTuple):
    """Some fields of many records: their distinct values, joined by TAB, and each record's code.

    Codes are given out in order, from 0.
    """

    keys: Sequence[Key]
    values: Array
    codes: Array


class ColumnMapper:
    """Maps records one set of fields at a time. The first of `field_sets` has all the filters."""

    def __init__(self, step: Step, task: Task, field_sets: list[set[Key]]) -> None:
        bound = step.mappers[0]
        self.field_sets = field_sets
        self._step = step
        self._memory = task.memory
        self._copied = [bound.keys[position] for position in copied_fields(bound) or ()]
        share = copy.copy(task)
        share.memory //= len(field_sets)
        self._selectors = [Selector(_restricted(bound, keys), share) for keys in field_sets]

    @classmethod
    def of(cls, step: Step, task: Task) -> "ColumnMapper | None":
        """Return one if the mapper only copies, and its fields make several independent sets."""
        assert step.reduction is not None
        bound = step.mappers[0]
        if not copied_fields(bound) or step.reduction.reducer.order:
            return None
        field_sets = _field_sets(bound)
        return cls(step, task, field_sets) if len(field_sets) > 1 else None

    def mapped(self, dictionaries: Sequence[Dictionary]) -> Encoded:
        """Filter and map some records, given a dictionary for each set in `field_sets`."""
        records = len(dictionaries[0].codes)
        columns: dict[Key, Column] = {}
        is_kept = None
        for selector, (keys, values, codes) in zip(self._selectors, dictionaries, strict=True):
            if is_kept is not None:
                kept = call("dictionary_encode", keep(codes, is_kept))
                values, codes = take(values, kept.dictionary), kept.indices
            # Only the warnings of predicates and derived fields count records.
            is_stored = not (selector.bound.checks or selector.bound.derivations)
            times = [1] * len(values) if is_stored else _times(codes)
            batch = counted(keys, decode(concatenated(values, b"\t")), times)
            selected, errors, _ = selector.select(batch, None)
            if errors:
                raise MRError("a record is bad")
            if not selected.indexes:
                return _Mapped(records, [], self._step, self._memory)
            if len(selected.indexes) < len(values):
                among = kernels.SetLookupOptions(numbers(selected.indexes, "i"))
                codes = call("index_in", codes, options=among)
                is_kept = call("is_valid", codes)
                codes = keep(codes, is_kept)
            for key in selector.bound.keys:
                column = Column(codes, selected.columns[key])
                columns[key] = column if keys == [key] else column.without_repeats()
        return _Mapped(records, [columns[key] for key in self._copied], self._step, self._memory)


class _Mapped(Encoded):
    def __init__(self, records: int, columns: list[Column], step: Step, memory: int) -> None:
        super().__init__(records, [column.texts for column in columns])
        self._encoded = columns
        self._step = step
        self._memory = memory

    def groups(
        self, projections: Sequence[Projection]
    ) -> Iterator[tuple[list[str], dict[Projection, Projected]]]:
        assert self._step.reduction is not None
        names = self._step.mapped
        # Texts that the combiner has escaped may have become equal.
        columns = {
            name: column if texts is column.texts else Column(column.codes, texts).without_repeats()
            for name, column, texts in zip(names, self._encoded, self.texts, strict=True)
        }
        key = names[: self._step.reduction.reducer.key_fields]
        return groups_of(columns, key, projections, self._memory)


def _times(codes: Array) -> Sequence[int]:
    """Return how often each code occurs."""
    return numbers_in(call("value_counts", codes).field(1))


def _field_sets(bound: BoundMapper) -> list[set[Key]]:
    """Divide a mapper's fields into sets, so that no predicate or derived field needs two.

    All the predicates are in the first, and each set has a stored column.
    """
    read_together = [{check.key for check in bound.checks}]
    read_together += [{name, *needs_of(name, bound)} for name in bound.derivations]
    read_together += [{key} for key in keys_used(bound) if not isinstance(key, Argument)]
    field_sets: list[set[Key]] = []
    for keys in read_together:
        touching = [each for each in field_sets if each & keys]
        field_sets = [each for each in field_sets if not each & keys] + [keys.union(*touching)]
    field_sets.sort(key=lambda keys: not keys & read_together[0])
    # A field that is computed from options alone needs the records of some other.
    constants = [keys for keys in field_sets if not any(isinstance(key, int) for key in keys)]
    stored = [keys for keys in field_sets if keys not in constants]
    return [stored[0].union(*constants), *stored[1:]] if stored else []


def _restricted(bound: BoundMapper, keys: set[Key]) -> BoundMapper:
    """Return a mapper's binding with only these fields."""
    positions = [position for position, key in enumerate(bound.keys) if key in keys]
    return bound._replace(
        fields=tuple(bound.fields[position] for position in positions),
        keys=tuple(bound.keys[position] for position in positions),
        derivations={name: each for name, each in bound.derivations.items() if name in keys},
        checks=tuple(check for check in bound.checks if check.key in keys),
    )
