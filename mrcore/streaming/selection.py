"""From a batch to a mapper's fields: derive and test each distinct value once, and filter."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

from mrcore.model import wire
from mrcore.model.conditions import Condition
from mrcore.model.derived import FILE, Noted
from mrcore.model.numbers import is_number
from mrcore.model.records import MISSING
from mrcore.streaming.batches import Batch, Columns, TsvBatch
from mrcore.streaming.plan import Argument, BoundMapper, Derivation, Key, Predicate
from mrcore.streaming.tally import met_key
from mrcore.streaming.task import Task

# Why a record cannot be mapped: None if it is too short.
RowErrors = dict[int, Exception | None]

_ENTRY_COST = 200
_FEW = 4096


class _Memo:
    """A function's results for the inputs that it has seen. An input is a text or a tuple."""

    def __init__(self, function: Callable[..., object], as_text: bool, *given: Any) -> None:
        self.function, self.as_text, self.given = function, as_text, given
        self.clear()

    def clear(self) -> None:
        self.values: dict[Any, Any] = {}
        self.notes: dict[Any, str] = {}
        self.errors: dict[Any, Exception] = {}
        self.size = self.served = 0

    def apply(self, inputs: Sequence[Any]) -> list[Any]:
        # Where little repeats, as with stamps, only a table that stays small repays its upkeep.
        if len(self.values) > max(_FEW, self.served // 2):
            self.clear()
        self.served += len(inputs)
        try:
            return list(map(self.values.__getitem__, inputs))
        except KeyError:
            fresh = list(set(inputs).difference(self.values))
        try:
            values = list(map(self.function, fresh, *map(repeat, self.given)))
        except Exception:
            values = list(map(self._attempt, fresh))
        if Noted in (kinds := set(map(type, values))):
            self.notes |= {
                k: v.note for k, v in zip(fresh, values, strict=True) if type(v) is Noted
            }
            values = [value.value if type(value) is Noted else value for value in values]
        if self.as_text and kinds != {str}:
            values = list(map(str if kinds == {int} else wire.text_of, values))
        self.values.update(zip(fresh, values, strict=True))
        texts = fresh if isinstance(fresh[0], str) else map("".join, fresh)
        self.size += 2 * sum(map(len, texts)) + _ENTRY_COST * len(fresh)
        return list(map(self.values.__getitem__, inputs))

    def _attempt(self, input: Any) -> object:
        try:
            return self.function(input, *self.given)
        except Exception as error:
            self.errors[input] = error
            return ""


class Selector:
    def __init__(self, bound: BoundMapper, task: Task) -> None:
        self.bound, self.task, self.wanted = bound, task, bound.wanted
        self._derive = {name: self._deriver(each) for name, each in bound.derivations.items()}
        self._tests = [_Memo(_tester(check.condition), False) for check in bound.checks]

    def _deriver(self, derivation: Derivation) -> _Memo:
        function = derivation.offer()[derivation.position].function
        needs = [
            self._given(need) if isinstance(need, Argument) else None for need in derivation.needs
        ]
        if needs.count(None) == 1 and needs[0] is None:
            return _Memo(function, True, *needs[1:])

        def call(texts: Any) -> object:
            remaining = iter([texts] if isinstance(texts, str) else texts)
            return function(*(next(remaining) if need is None else need for need in needs))

        return _Memo(call, True)

    def _given(self, argument: Argument) -> str:
        return self.task.side_files[argument.text] if argument.is_file else argument.text

    def select(self, batch: Batch, most: int | None) -> tuple[Columns, RowErrors, int]:
        """The records that meet the conditions, those with defects, and how many there were."""
        table, short = batch.cut(self.wanted)
        if most is not None and most < len(table.indexes) + len(short):
            end = sorted([*table.indexes, *short])[most]
            table, short = (
                table.keeping([i < end for i in table.indexes]),
                [i for i in short if i < end],
            )
        records = sum(batch.times) or len(table.indexes) + len(short)
        defects = RowErrors.fromkeys(short)
        self._warn_if_wider(batch)
        self._trim_memos()

        masks = [
            self._tested(check, test, self._column(check.key, table, batch, defects), batch.times)
            for check, test in zip(self.bound.checks, self._tests, strict=True)
        ]
        masks = [
            mask for mask, check in zip(masks, self.bound.checks, strict=True) if check.filters
        ]
        if masks := [mask for mask in masks if not all(mask)]:
            table = table.keeping(
                list(map(all, zip(*masks, strict=True))) if masks[1:] else masks[0]
            )
        for key in self.bound.keys:
            self._column(key, table, batch, defects)
        if len(defects) > len(short):
            table = table.keeping([index not in defects for index in table.indexes])
        return table, defects, records

    def _column(self, key: Key, table: Columns, batch: Batch, defects: RowErrors) -> list[str]:
        if key in table.columns:
            return table.columns[key]
        assert isinstance(key, str)
        if key == FILE and key not in self._derive:
            return table.columns.setdefault(key, [batch.file] * len(table.indexes))
        needs = [
            need for need in self.bound.derivations[key].needs if not isinstance(need, Argument)
        ]
        columns = [self._column(need, table, batch, defects) for need in needs]
        inputs: Sequence[Any] = (
            columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        )
        inputs = inputs if columns else [()] * len(table.indexes)
        memo = self._derive[key]
        times = batch.times and map(batch.times.__getitem__, table.indexes)
        table.columns[key] = self._noted(memo, inputs, times)
        for index, input in zip(table.indexes, inputs, strict=True) if memo.errors else ():
            if input in memo.errors:
                defects.setdefault(index, memo.errors[input])
        return table.columns[key]

    def _noted(self, memo: _Memo, inputs: Sequence[Any], times: Iterable[int]) -> list[Any]:
        values = memo.apply(inputs)
        if memo.notes:
            notes = Counter(map(memo.notes.get, inputs))
            for input, count in zip(inputs, times, strict=False):
                notes[memo.notes.get(input)] += count - 1
            for note in filter(None, notes):
                self.task.tally.notes[note] += notes[note]
                if note not in self.task.tally.examples:
                    first = next(input for input in inputs if memo.notes.get(input) == note)
                    self.task.tally.add_examples(
                        note, [first if isinstance(first, str) else " ".join(first)]
                    )
        return values

    def _tested(
        self, check: Predicate, test: _Memo, column: list[str], times: Iterable[int]
    ) -> list[bool]:
        mask = self._noted(test, column, times)
        tally, met = self.task.tally, met_key(str(check.condition))
        if any(mask):
            tally.counts[met] = 1
            tally.examples.pop(str(check.condition), None)
        elif not tally.counts[met]:
            tally.add_examples(str(check.condition), column)
        return mask

    def _trim_memos(self) -> None:
        memos = [*self._derive.values(), *self._tests]
        while sum(memo.size for memo in memos) > self.task.memory // 4:
            max(memos, key=lambda memo: len(memo.values)).clear()

    def _warn_if_wider(self, batch: Batch) -> None:
        if not self.bound.warns_if_wider or not isinstance(batch, TsvBatch):
            return
        if wider := batch.count_wider(self.wanted[-1] + 1):
            self.task.tally.notes[
                f"the input has no names, so the fields ({', '.join(self.bound.fields)}) were"
                " bound by position; its lines are wider"
            ] += wider
            tabs = len(self.bound.layout.names) - 1
            lines = () if batch.has_width(tabs + 1) else batch.block.split(b"\n")
            if uneven := sum(line.count(b"\t") != tabs for line in lines if line):
                self.task.tally.notes[
                    "the lines have unequal numbers of TABs, and part of some was ignored; for"
                    " whole lines, use --format text"
                ] += uneven


def _tester(condition: Condition) -> Callable[[str], object]:
    test = condition.test()
    if condition.operator[0] not in "<>":
        return test
    doubt = Noted(False, f"values that are not numbers do not meet {condition}")
    return lambda text: test(text) or (False if text in MISSING or is_number(text) else doubt)
