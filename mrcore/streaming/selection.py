"""From a batch to a mapper's input: derive fields, apply predicates, and reject bad records."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from mrcore.errors import MRError
from mrcore.model import true_text, wire
from mrcore.model.bound_field import BoundField
from mrcore.model.conditions import Compound, loose_forms, loosely
from mrcore.model.derived import FILE, ORIGINAL, TIME, Noted, coalesce, is_coalesced
from mrcore.model.expressions.comparisons import ORDERINGS, is_comparable, is_time
from mrcore.model.periods import HOUR
from mrcore.model.records import MISSING
from mrcore.model.timestamps import distinct_hours
from mrcore.streaming.bad_records import BadRecordReporter, RowErrors
from mrcore.streaming.batches import Batch, Columns, TsvBatch
from mrcore.streaming.escaping import Escaper
from mrcore.streaming.memos import SAMPLED, Chain, Memo, memo_of
from mrcore.streaming.plan import (
    POSITION,
    Argument,
    BoundMapper,
    Derivation,
    Key,
    Predicate,
    needs_of,
)
from mrcore.streaming.tally import (
    UNEVEN_LINES,
    Tally,
    met_key,
    value_subject,
)
from mrcore.streaming.task import Task

# Conditions keep few records if that is less than one in so many.
_FEW = 3


class FilteredBatch:
    """A batch and its filtered columns, computed on first use and shared by the map strategies."""

    def __init__(self, batch: Batch, selector: "Selector", stage: int, limit: int | None) -> None:
        self.batch = batch
        # The number of records read. A strategy that does not use `selected` sets this itself.
        self.records = 0
        self.bad_records = BadRecordReporter(batch, selector.bound, stage, selector.task)
        self._selector = selector
        self._limit = limit

    @cached_property
    def selected(self) -> Columns:
        """The mapper's fields, for the records that meet the conditions."""
        selected, errors, self.records = self._selector.select(self.batch, self._limit)
        self.bad_records.defer(errors)
        return selected

    @property
    def has_selected_records(self) -> bool:
        """Whether any record met the conditions. It is known once the batch has been mapped."""
        return bool(self.selected.indexes if self._selector.bound.checks else self.records)


class Selector:
    """Computes one mapper's columns from batches, and filters them.

    Derived fields and predicates are evaluated once for each distinct value, not for each record.
    """

    def __init__(self, bound: BoundMapper, task: Task) -> None:
        self.bound = bound
        self.task = task
        self.wanted = bound.wanted
        # The stored columns that the predicates need, and the others.
        tested = {key for check in bound.checks for key in _keys_behind(check.key, bound)}
        self._tested = tuple(sorted(key for key in tested if isinstance(key, int)))
        self._untested = [position for position in self.wanted if position not in self._tested]
        self.fields = {name: self._bind(each) for name, each in bound.derivations.items()}
        self._derived = {name: memo_of(field) for name, field in self.fields.items()}
        self._chains = self._find_chains()
        self._tests = [Memo(_test_of(check, task.tally), as_text=False) for check in bound.checks]
        # Whether only --since and --until test the time, and whether the mapper reads it.
        timed = [check for check in bound.checks if TIME in _keys_behind(check.key, bound)]
        self._has_only_bounds = TIME in self.fields and all(map(_is_time_bound, timed))
        self._maps_time = any(TIME in _keys_behind(key, bound) for key in bound.keys)
        # The next batch is tried by its hours only if that would have settled the last one.
        self._tries_hours = False
        self._escaper = Escaper(bound.mapper, bound.fields, task.tally)

    def select(self, batch: Batch, limit: int | None) -> tuple[Columns, RowErrors, int]:
        """Return the records that meet the conditions, the errors, and the number of records read.

        No more than `limit` are read.
        """
        # While the conditions keep few records, the other columns are cut for those alone.
        keeps_few = bool(self._tested) and self.task.filter_columns == self._tested
        cuts_twice = keeps_few and batch.can_cut_rows(self.wanted)
        selected, short = batch.cut(self._tested if cuts_twice else self.wanted)
        if limit is not None and limit < len(selected.indexes) + len(short):
            end = sorted([*selected.indexes, *short])[limit]
            selected = selected.keeping([index < end for index in selected.indexes])
            short = [index for index in short if index < end]
        records = sum(batch.times) or len(selected.indexes) + len(short)
        errors = RowErrors.fromkeys(short)
        if self.bound.warns_if_wider and isinstance(batch, TsvBatch):
            self._warn_if_wider(batch)
        self._trim_memos()

        # Filter first, so that the mapper's own fields are derived for fewer records.
        selected = self._filtered(selected, batch, errors)
        if cuts_twice:
            selected.columns.update(batch.cut_rows(self._untested, selected.indexes))
        if self._tested and self._untested:
            keeps_few = len(selected.indexes) * _FEW < records
            self.task.filter_columns = self._tested if keeps_few else ()
        for key in self.bound.keys:
            self._column(key, selected, batch, errors)
        if len(errors) > len(short):
            selected = selected.keeping([index not in errors for index in selected.indexes])
        if self._escaper.positions and batch.may_have_marks():
            self._escape(selected)
        return selected, errors, records

    def _escape(self, selected: Columns) -> None:
        """Drop the marks from the columns that the mapper gets escaped."""
        for position in self._escaper.positions:
            key = self.bound.keys[position]
            if true_text.any_marked(selected.columns[key]):
                selected.columns[key] = self._escaper.column(position, selected.columns[key])

    def _filtered(self, selected: Columns, batch: Batch, errors: RowErrors) -> Columns:
        """Apply the predicates. Each sees every record, so that its warnings stand alone."""
        settled = self._settle_by_hours(selected, batch, errors) if self._tries_hours else {}
        masks = []
        # For each of --since and --until, the answers that it gave.
        answers: list[set[bool]] = []
        for predicate, test in zip(self.bound.checks, self._tests, strict=True):
            if test in settled:
                mask, column = [settled[test]] * len(selected.indexes), []
            else:
                column = self._column(predicate.key, selected, batch, errors)
                if _only_asks_for_a_match(predicate) and any(test.apply(column[:SAMPLED])):
                    column = column[:SAMPLED]
                constant = _constant_mask(predicate, test, column)
                mask = constant or self._evaluate(test, column, batch)
            self._track(predicate, mask, column)
            if predicate.filters and not all(mask):
                masks.append(mask)
            if self._has_only_bounds and _is_time_bound(predicate):
                answers.append({any(mask), all(mask)})
        self._tries_hours = self._spares_parsing(answers)
        if not masks:
            return selected
        if len(masks) == 1:
            return selected.keeping(masks[0])
        return selected.keeping(list(map(all, zip(*masks, strict=True))))

    def _settle_by_hours(
        self, selected: Columns, batch: Batch, errors: RowErrors
    ) -> dict[Memo, bool]:
        """Return the answer of each test of the time, if the records' hours alone give it.

        No timestamp is then parsed, so this also gives the warning that parsing them would.
        """
        parser, tally = self.fields[TIME].parser, self.task.tally
        if not parser or batch.times:
            return {}
        needs = [self._column(key, selected, batch, errors) for key in needs_of(TIME, self.bound)]
        hours = None if any(map(true_text.any_marked, needs)) else distinct_hours([parser], needs)
        if not hours:
            return {}
        note, *other_notes = {hour.note for hour in hours}
        if other_notes or (note and note not in tally.examples):
            return {}
        first, last = str(min(hours).seconds), str(max(hours).seconds + HOUR - 1)
        answers = {}
        for predicate, test in zip(self.bound.checks, self._tests, strict=True):
            if _is_time_bound(predicate):
                mask = _constant_mask(predicate, test, [first, last])
                if not mask or not (mask[0] or self._needs_no_example(predicate, first)):
                    return {}
                answers[test] = mask[0]
        if not self._spares_parsing([{answer} for answer in answers.values()]):
            return {}
        if note:
            tally.warn(note, len(selected.indexes))
        return answers

    def _spares_parsing(self, answers: list[set[bool]]) -> bool:
        """Tell whether each test has one answer for a batch, and the mapper gets no time of it."""
        is_settled = bool(answers) and {True, False} not in answers
        return is_settled and ({False} in answers or not self._maps_time)

    def _needs_no_example(self, predicate: Predicate, first: str) -> bool:
        """Tell whether times from `first` on leave the warning that no record met a bound as it is.

        That warning shows the lowest time.
        """
        tally, subject = self.task.tally, predicate.subject
        is_shown = any("" < time <= first for time in tally.examples.get(subject, ()))
        return is_shown or bool(tally.counts[met_key(subject)])

    def _track(self, predicate: Predicate, mask: list[bool], column: list[str]) -> None:
        """Record that a predicate was met or, until it is, some of the values that it saw."""
        tally, subject = self.task.tally, predicate.subject
        if any(mask):
            tally.counts[met_key(subject)] = 1
            tally.examples.pop(subject, None)
        elif not tally.counts[met_key(subject)]:
            tally.add_examples(subject, column)

    def _column(self, key: Key, selected: Columns, batch: Batch, errors: RowErrors) -> list[str]:
        """Return a column. A derived one is computed, and added to `selected`, if need be."""
        if key not in selected.columns:
            assert isinstance(key, str)
            if key == FILE and key not in self._derived:
                selected.columns[key] = [batch.file] * len(selected.indexes)
            elif key == POSITION and key not in self._derived:
                selected.columns[key] = [f"{batch.position}{i:08x}" for i in selected.indexes]
            elif key == ORIGINAL and key not in self._derived:
                selected.columns[key] = self._originals(batch, selected.indexes)
            else:
                selected.columns[key] = self._derive(key, selected, batch, errors)
        return selected.columns[key]

    def _originals(self, batch: Batch, indexes: Sequence[int]) -> list[str]:
        """Return the lines that records were read from, each record's as a JSON string."""
        from json.encoder import encode_basestring_ascii

        texts = [batch.origin(index)[1] for index in indexes]
        format = self.bound.layout.format
        if "" in texts and format and not format.importer.verbatim:
            raise MRError(f"{batch.file} has several records on a line; for those, use --as jsonl")
        return list(map(encode_basestring_ascii, texts))

    def _derive(self, name: str, selected: Columns, batch: Batch, errors: RowErrors) -> list[str]:
        chain = self._chains.get(name)
        if chain is not None and chain.source in selected.columns:
            found = chain.apply(selected.columns[chain.source])
            if found is not None:
                return found
        columns = [
            self._column(need, selected, batch, errors) for need in needs_of(name, self.bound)
        ]
        if columns and is_coalesced(self.fields[name].field):
            return list(columns[0] if all(columns[0]) else map(coalesce, *columns))
        # A search takes each column on its own, as its texts repeat more than whole records do.
        over_columns = getattr(self.fields[name].field.function, "_over_columns", None)
        if columns and over_columns:
            return list(over_columns(columns))
        inputs: Sequence[Any]
        if len(columns) == 1:
            inputs = columns[0]
        elif columns:
            inputs = list(zip(*columns, strict=True))
        else:
            inputs = [()] * len(selected.indexes)

        memo = self._derived[name]
        values = self._evaluate(memo, inputs, batch, selected.indexes)
        if memo.errors:
            for index, input in zip(selected.indexes, inputs, strict=True):
                if input in memo.errors:
                    errors.setdefault(index, memo.errors[input])
        return values

    def _evaluate(
        self, memo: Memo, inputs: Sequence[Any], batch: Batch, indexes: Sequence[int] = ()
    ) -> list[Any]:
        """Return the memo's value for each input, and turn its notes into warnings.

        `indexes` are those of the inputs in the batch, unless they are all of it.
        """
        values = memo.apply(inputs)
        if not memo.notes:
            return values
        lines = Counter(map(memo.notes.get, inputs))
        if batch.times:
            for input, index in zip(inputs, indexes or range(len(inputs)), strict=True):
                lines[memo.notes.get(input)] += batch.times[index] - 1
        tally = self.task.tally
        for note in filter(None, lines):
            tally.warn(note, lines[note])
            if note not in tally.examples:
                first = next(input for input in inputs if memo.notes.get(input) == note)
                tally.add_examples(note, [first if isinstance(first, str) else " ".join(first)])
        return values

    def _find_chains(self) -> dict[str, Chain]:
        """Return a `Chain` for each field that comes from one stored column by plain calls."""
        chains = {}
        for name in self.fields:
            source, *derived = _keys_behind(name, self.bound)
            steps = [self.fields.get(key) if isinstance(key, str) else None for key in derived]
            if isinstance(source, int) and all(step and _is_plain(step) for step in steps):
                chains[name] = chain = Chain(source)
                for key in map(str, derived):
                    needs = [[source, *derived].index(need) for need in needs_of(key, self.bound)]
                    chain.add_step(self.fields[key].function, needs)
        return chains

    def _bind(self, derivation: Derivation) -> BoundField:
        options = [self._option_value(need) for need in derivation.needs]
        return BoundField(derivation.offer()[derivation.position], options)

    def _option_value(self, need: Key | Argument) -> str | None:
        if not isinstance(need, Argument):
            return None
        return self.task.side_files[need.text] if need.is_file else need.text

    def _trim_memos(self) -> None:
        """Clear the largest memos until all of them fit in a quarter of the task's memory."""
        memos: list[Memo | Chain] = [
            *self._derived.values(),
            *self._chains.values(),
            *self._tests,
        ]
        while sum(memo.size for memo in memos) > self.task.memory // 4:
            max(memos, key=lambda memo: memo.size).clear()

    def _warn_if_wider(self, batch: TsvBatch) -> None:
        """Warn of lines that have more fields than the mapper binds by position."""
        wider = batch.count_wider(self.wanted[-1] + 1)
        if not wider:
            return
        self.task.tally.warn(
            f"the input has no names, so the fields ({', '.join(self.bound.fields)}) were"
            " bound by position; its lines are wider",
            wider,
        )
        width = len(self.bound.layout.names)
        if not batch.has_width(width):
            lines = filter(None, batch.block.split(b"\n"))
            uneven = sum(line.count(b"\t") + 1 != width for line in lines)
            if uneven:
                self.task.tally.warn(UNEVEN_LINES, uneven)


def _keys_behind(key: Key, bound: BoundMapper) -> list[Key]:
    """Return a field and all the columns that it is computed from, each after its own needs."""
    needs = [each for need in needs_of(key, bound) for each in _keys_behind(need, bound)]
    return list(dict.fromkeys([*needs, key]))


def _is_plain(field: BoundField) -> bool:
    """Tell whether a field is computed from columns, by a call for each distinct input."""
    declared = field.field
    has_quicker_way = field.parser or declared.vector or declared.time_unit
    is_search = hasattr(declared.function, "_over_columns")
    return field.arity > 0 and not (has_quicker_way or is_search or is_coalesced(declared))


def _only_asks_for_a_match(predicate: Predicate) -> bool:
    """Tell whether a predicate filters nothing, and one match of its pattern settles it."""
    condition = predicate.condition
    return (
        not predicate.filters and not isinstance(condition, Compound) and condition.operator == "~"
    )


def _is_time_bound(predicate: Predicate) -> bool:
    """Tell whether a predicate is --since or --until."""
    condition = predicate.condition
    if predicate.key != TIME or isinstance(condition, Compound):
        return False
    return predicate.filters and condition.operator in ORDERINGS


def _constant_mask(predicate: Predicate, test: Memo, times: list[str]) -> list[bool] | None:
    """Return the mask of --since or --until, if the earliest and latest of the times agree."""
    if not _is_time_bound(predicate) or len(set(map(len, times))) != 1:
        return None
    # Digits of one length are in the order of their numbers.
    if not wire.encode("".join(times)).isdigit():
        return None
    first, last = test.apply([min(times), max(times)])
    return [first] * len(times) if first == last and not test.notes else None


def _test_of(predicate: Predicate, tally: Tally) -> Callable[[str], object]:
    """Return a predicate's test, which also notes what its warnings need to know."""
    condition = predicate.condition
    if isinstance(condition, Compound):
        return condition.expression.noted
    if condition.operator not in ORDERINGS:
        return _tracking(predicate, tally)
    test = condition.test()
    kind = "ISO times" if is_time(condition.operand) else "numbers"
    incomparable = Noted(False, f"values that are not {kind} do not meet {condition}")

    def compare(text: str) -> object:
        if test(text):
            return True
        return False if text in MISSING or is_comparable(text, condition.operand) else incomparable

    return compare


def _tracking(predicate: Predicate, tally: Tally) -> Callable[[str], bool]:
    """Return a test that keeps the texts which are, or resemble, the values that it asks about."""
    test = predicate.condition.test()
    by_loose_form: dict[str, list[str]] = {}
    for value in predicate.tracked_values:
        for form in loose_forms(value):
            by_loose_form.setdefault(form, []).append(value)
    if not by_loose_form:
        return test

    def track(text: str) -> bool:
        for value in by_loose_form.get(loosely(text), ()):
            exactly = text in (value, f'"{value}"', f"'{value}'")
            tally.add_examples(value_subject(predicate.subject, value, exactly), [text])
        return test(text)

    return track
