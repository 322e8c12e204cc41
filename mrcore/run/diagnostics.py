"""The warnings of a finished run, worded from its plan and from what its tasks reported."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timezone

from mrcore.model.conditions import (
    Computed,
    Condition,
    asked_values,
    has_connective,
    loose_forms,
    loosely,
)
from mrcore.model.derived import EXACT_TIME, TIME
from mrcore.model.expressions.comparisons import NEGATIONS
from mrcore.model.numbers import is_number, number
from mrcore.model.records import MISSING
from mrcore.registry.loading import Registry
from mrcore.reporter import Level, Message
from mrcore.streaming.plan import Plan, Predicate, Step, common_types
from mrcore.streaming.tally import UNEVEN_LINES, Tally, met_key, value_subject

# The converter that reads each numeric type, as it is written in a job.
_NUMERIC_CONVERTERS = {"int": "int", "float": "float", "number": "mrcore.number"}


def run_warnings(plan: Plan, tally: Tally) -> Iterator[Message]:
    """Yield the tasks' own warnings, and then those about sort orders and conditions."""
    for note, lines in tally.notes.items():
        yield _task_warning(note, lines, tally.examples.get(note, ()))
    for step in plan:
        yield from _order_warnings(step)
    predicates = {
        predicate.subject: predicate
        for step in plan
        for bound in step.mappers
        for predicate in bound.checks
    }
    for predicate in predicates.values():
        message = _condition_warning(predicate, tally)
        if message:
            yield message
        elif tally.counts[met_key(predicate.subject)]:
            yield from _value_warnings(predicate, tally)


def _task_warning(text: str, lines: int, examples: Sequence[str]) -> Message:
    if text == UNEVEN_LINES:
        text += _whole_lines_advice()
    details = []
    if lines > 1:
        details.append(f"{lines:,} lines")
    if examples:
        details.append(f"such as {examples[0]!r}")
    return Message(Level.WARNING, f"{text} ({', '.join(details)})" if details else text)


def _whole_lines_advice() -> str:
    """Name an installed format that leaves TABs alone, if there is one."""
    # The run has already reported any plugin that fails to load.
    for entry in Registry(lambda message: None).entries("importer"):
        if entry.component.verbatim:
            return f"; for whole lines, use --format {entry.name}"
    return ""


def _order_warnings(step: Step) -> Iterator[Message]:
    """Warn of a reducer whose `order` sorts as text what the mappers emit as numbers."""
    if step.reduction is None:
        return
    reducer, fields = step.reduction.reducer, step.reduction.fields
    # A dict gives every field its type, and `str` there is a choice.
    if isinstance(reducer.fields, Mapping):
        return
    types = common_types(step.mappers)
    for entry in reducer.order:
        name = entry if entry in fields else entry.removeprefix("-")
        position = fields.index(name)
        is_tag = reducer.tagged and position == reducer.key_fields
        converter = _NUMERIC_CONVERTERS.get(types.get(step.mapped[position], ""))
        if converter and position >= reducer.key_fields and not is_tag:
            declared = [f'"{field}": {converter if field == name else "str"}' for field in fields]
            yield Message(
                Level.WARNING,
                f"{type(reducer).__name__}.order sorts {name!r} as text, not by value, though it"
                f" holds numbers. Give the reducer fields = {{{', '.join(declared)}}}",
            )


def _condition_warning(predicate: Predicate, tally: Tally) -> Message | None:
    """Warn of a condition that no record met, or that cannot mean what it seems to."""
    condition = predicate.condition
    suggestion = f" Did you mean {predicate.suggestion!r}?" if predicate.suggestion else ""
    values = tally.examples.get(predicate.subject)
    if tally.counts[met_key(predicate.subject)] or not values:
        # With `=`, a text that looks like a network or a list, and that some record has, was meant.
        if suggestion and condition.operator in ("!=", "not in"):
            return Message(Level.WARNING, f"{condition} compares texts.{suggestion}")
        if condition.operator == "!~" and (suggestion or has_connective(condition)):
            text = f"all of {condition.operand!r} is the pattern in {condition}.{suggestion}"
            return Message(Level.WARNING, text)
        return None

    record = "record"
    if predicate.input is not None:
        record = f"record of the {_ordinal(predicate.input + 1)} input"
    if condition.field in (TIME, EXACT_TIME):
        bound = "at or after --since" if condition.operator == ">=" else "before --until"
        times = [_iso(value) for value in values if value]
        seen = f"Some are at {times[0]}" if times else "None has a time"
        text = f"no {record} is {bound} ({_iso(condition.operand)}). {seen}."
        return Message(Level.WARNING, text)

    if isinstance(condition, Computed):
        return Message(Level.ADVISORY, f"no {record} met {condition}.")
    seen = ", ".join(map(repr, values))
    text = f"no {record} met {condition}. Values of {condition.field}: {seen}.{suggestion}"
    if has_connective(condition):
        text += f" All of {condition.operand!r} was read as one value."
    is_mistake = suggestion or has_connective(condition) or _is_unlike(condition, values)
    return Message(Level.WARNING if is_mistake else Level.ADVISORY, text)


def _value_warnings(predicate: Predicate, tally: Tally) -> Iterator[Message]:
    """Warn of the values of a list or a negation that no record had.

    A negation may well remove nothing, so it gets a warning only if it looks like a mistake.
    """
    condition, subject = predicate.condition, predicate.subject
    seen, unseen = [], []
    resembling: list[str] = []
    for value in predicate.tracked_values:
        if value_subject(subject, value, True) in tally.examples:
            seen.append(value)
        else:
            unseen.append(value)
            resembling += tally.examples.get(value_subject(subject, value, False), ())
    is_negation = condition.operator in NEGATIONS
    if not unseen or (is_negation and not resembling and not has_connective(condition)):
        return
    text = f"in {condition}, no record has the value {' or '.join(map(repr, unseen))}."
    if resembling:
        text += f" Values of {condition.field}: {', '.join(map(repr, resembling))}."
    is_odd = seen and all(map(is_number, seen)) and not all(map(is_number, unseen))
    yield Message(Level.WARNING if resembling or is_odd or is_negation else Level.ADVISORY, text)


def _is_unlike(condition: Condition, values: Sequence[str]) -> bool:
    """Return whether a condition asks for a text that is not written as the field's values are."""
    if condition.operator in NEGATIONS:
        return False
    present = [value for value in values if value not in MISSING]
    if not present:
        return False
    for text in asked_values(condition):
        if text in MISSING:
            continue
        if any(_normalized(text) == _normalized(value) for value in present):
            return True
        if not loose_forms(text).isdisjoint(map(loosely, present)):
            return True
        if all(map(is_number, present)) and not is_number(text):
            return True
        if all(map(str.isupper, present)) and text.islower():
            return True
    return False


def _normalized(text: str) -> object:
    """Return what is left of a value without its case, quotes, spaces and leading zeros."""
    bare = text.strip(" '\"").casefold()
    return number(bare) if is_number(bare) else bare


def _ordinal(n: int) -> str:
    suffix = "th" if 10 <= n % 100 <= 20 else {1: "st", 2: "nd", 3: "rd"}.get(n % 10, "th")
    return f"{n}{suffix}"


def _iso(seconds: str) -> str:
    try:
        return datetime.fromtimestamp(float(seconds), timezone.utc).isoformat()
    except (ValueError, OverflowError, OSError):
        return seconds
