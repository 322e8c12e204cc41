"""Conditions on fields. They are data, so that a reader can act on them before a mapper.

A text such as `path=a and b=c` can be read as one condition with a long value, or as two. Which is
right depends on the input's fields, so `parse` only prepares what `resolve` decides.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from mrcore.errors import UnknownField, UsageError, unknown
from mrcore.model.expressions.comparisons import (
    NEGATIONS,
    NETWORK,
    QUOTED,
    list_items,
    make_test,
    unquoted,
)
from mrcore.model.records import Names

if TYPE_CHECKING:
    from mrcore.model.expressions.evaluation import Expression, Node

# The first operator ends the field's name, so `path=a in b` compares with the text "a in b".
_LONE = r"(?s)([^=~<>]+?)(?: *(!?[=~](?![=~])|[<>]=?) *| +((?:not +)?in) +)(.*)"
_CONNECTIVE = r"(?:\s(?i:and|or)\b|^(?i:and|or)\s|&&|\|\||\s[&|]\s)"
# A field and an operator, as at the start of a further condition.
_PART = r"[\s(!]*(?:(?i:not)[\s(]+)?([\w.@-]+)(?:\s*(?:!?[=~]|[<>])|\s+(?i:between|in|is|like)\b)"
_NUMBER_OR_QUOTED = rf"(?:[0-9]+(?:\.[0-9]+)?|{QUOTED})"
# Values that nobody means as text: `500 or 502`, `200 && x`, `500 and`, and a list left open.
_UNFINISHED = (
    rf"{_NUMBER_OR_QUOTED}\s*(?:(?:&&|\|\|).*|{_CONNECTIVE}\s*)|"
    rf"{_NUMBER_OR_QUOTED}(?:\s*{_CONNECTIVE}\s*{_NUMBER_OR_QUOTED})+"
)
_OPEN_LIST = r"[(\[][^)\]]*,[^)\]]*"


class Condition(NamedTuple):
    """A test of one field, such as `status>=500`. `Condition.parse(text)` makes one.

    `operator` is one of = != ~ !~ > >= < <= in, `not in`, `is` or `is not`.
    """

    field: str
    operator: str
    operand: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Read a condition, which may combine several with `and`, `or` and `not`."""
        if isinstance(text, str) and re.fullmatch(r"\w+==\S*", text):
            raise UsageError(f"write a condition as FIELD=VALUE, with one =, not {text!r}")
        return _parse(text)

    def __str__(self) -> str:
        return (" " if self.operator[:1].isalpha() else "").join(self)

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields whose texts `test` takes. Only a combination has more than one."""
        return (self.field,)

    def test(self) -> Callable[..., bool]:
        """Make the function that tells whether a field's text meets this."""
        try:
            return make_test(self.operator, self.operand)
        except ValueError as error:
            raise UsageError(f"cannot use the condition {self}: {error}") from None

    def slip(self) -> str | None:
        """Return what was probably meant, if the operand looks like more than a plain value."""
        field, operator, operand = self
        negated = operator in NEGATIONS
        among = f"{field} {'not in' if negated else 'in'}"
        if operator in ("~", "!~") and unquoted(operand) != operand:
            return f"{field}{operator}{unquoted(operand)}"
        if operator in ("in", "not in") and re.fullmatch(r"[0-9]+( +[0-9]+)+", operand):
            return f"{among} {','.join(operand.split())}"
        if operator not in ("=", "!="):
            return None
        if re.fullmatch(rf"{NETWORK}|\w+(,\w+)+|\(\w+(, *\w+)+\)", operand):
            return f"{among} {operand}"
        if re.fullmatch(r"[\w/.-]+( (?i:or) [\w/.-]+)+", operand):
            return f"{among} {','.join(operand.split()[::2])}"
        if operator == "=" and re.fullmatch(r"[<>!] *[0-9.]+", operand):
            return f"{field}{operand[0]}={operand[1:].strip()}"
        return f"{field}{'!~' if negated else '~'}REGEX" if "*" in operand[1:] else None


class Compound(Condition):
    """A condition that is an expression. Its `field` is the first of its fields."""

    expression: "Expression"

    @classmethod
    def of(cls, expression: "Expression", text: str = "") -> "Compound":
        self = cls(next(iter(expression.fields), ""), "meets", text or str(expression))
        self.expression = expression
        return self

    def __str__(self) -> str:
        return self.operand

    @property
    def fields(self) -> tuple[str, ...]:
        return self.expression.fields

    def test(self) -> Callable[..., bool]:
        return self.expression.holds


class Computed(Condition):
    """A condition whose answer is in a derived field. That field's name is the condition's text."""

    def __str__(self) -> str:
        return self.field


class AnyField(Condition):
    """A pattern that some stored field must match. `resolve` spells it out for an input."""

    def __str__(self) -> str:
        return f"{self.field} {self.operand}"

    @property
    def fields(self) -> tuple[str, ...]:
        return ()

    def over(self, names: Sequence[str]) -> Compound:
        """Return the condition for an input with these stored fields."""
        from mrcore.model.expressions.evaluation import Search

        return FieldSearch.of(Search(str(self), names, self.operand))


class FieldSearch(Compound):
    """An `AnyField` on known fields. It is no mistake that most of them never match."""


# One condition, or several that must all hold.
Where = str | Condition | Sequence[str | Condition]


def conditions_of(where: Where) -> tuple[Condition, ...]:
    """Parse one condition or several."""
    several = isinstance(where, Iterable) and not isinstance(where, str | Condition)
    given: Iterable[Any] = where if several else [where]
    return tuple(each if isinstance(each, Condition) else _parse(each) for each in given)


def resolve(conditions: Iterable[Condition], names: Names) -> list[Condition]:
    """Read conditions in the light of an input's fields, and split them at each `and`.

    The parts can then prune the input, and each gets its own warning.
    """
    return [part for condition in conditions for part in _resolve(condition, names)]


def possible_fields(condition: Condition) -> list[str]:
    """Return the names that a condition may turn out to use, before the input is known."""
    if isinstance(condition, Compound | AnyField) or re.fullmatch(r"[\w.@ -]+", condition.field):
        return list(condition.fields)
    return [condition.field, *re.findall(r"\b[^\W\d][\w.]*\b(?!\()", condition.field)]


def simple_parts(condition: Condition) -> list[Condition]:
    """Return the comparisons of a field with a constant that a combination is made of."""
    if not isinstance(condition, Compound) or isinstance(condition, FieldSearch):
        return []
    return list(filter(None, map(_simple, condition.expression.tree.walk())))


def asked_values(condition: Condition) -> list[str]:
    """Return the texts that a condition asks a field to be, or not to be."""
    operator = NEGATIONS.get(condition.operator, condition.operator)
    if operator == "in":
        return [item for item in list_items(condition.operand) if not re.fullmatch(NETWORK, item)]
    return [unquoted(condition.operand)] if operator == "=" else []


def loosely(text: str) -> str:
    """Return what is left of a value without its case, quotes, spaces and leading zeros."""
    return text.strip(" '\"").lstrip("0").casefold()


def loose_forms(value: str) -> set[str]:
    """Return what `loosely` makes of a value, and of its start if the rest may be a mistake.

    That is so in `404;` and in `GET status=200`.
    """
    start = re.match(r"[0-9]+(?=[\s;,])|[^\s,]+(?=[\s,]+\w+ ?[=!<>~])", value)
    return {loosely(value), loosely(start[0] if start else value)}


def has_connective(condition: Condition) -> bool:
    """Tell whether a condition's value has a word such as `and`, which was read as text."""
    operand = condition.operand
    is_text = not isinstance(condition, Compound) and unquoted(operand) == operand
    return is_text and re.search(_CONNECTIVE, operand) is not None


def _lone(text: str) -> Condition | None:
    """Read a text as a field, an operator and all the rest, if that can be tested."""
    match = re.fullmatch(_LONE, text)
    if not match:
        return None
    condition = Condition(match[1], match[2] or " ".join(match[3].split()), match[4])
    try:
        condition.test()
    except UsageError:
        return None
    if condition.operator.endswith("in") and re.fullmatch(_OPEN_LIST, condition.operand):
        return None
    is_unfinished = condition.operator[-1] != "~" and re.fullmatch(_UNFINISHED, condition.operand)
    return None if is_unfinished else condition


def _parse(text: str) -> Condition:
    if not isinstance(text, str):
        raise UsageError(f"write a condition as text, such as 'status=404', not {text!r}")
    lone = _lone(text)
    if lone and not has_connective(lone) and not re.match(r"[(!]|(?i:not)\b", text):
        return lone
    from mrcore.model.expressions.parser import parse_condition

    try:
        expression = parse_condition(text)
    except UsageError:
        if lone:
            return lone
        raise
    return lone if lone and _is_just(expression, lone) else Compound.of(expression, text)


def _is_just(expression: "Expression", lone: Condition) -> bool:
    """Tell whether an expression is no more than the lone reading of its text."""
    simple = _simple(expression.tree)
    return simple is not None and simple[:2] == lone[:2]


def _resolve(condition: Condition, names: Names) -> list[Condition]:
    """Return the conditions that one stands for, now that the input's fields are known."""
    if isinstance(condition, AnyField):
        return [condition.over(names)]
    is_compound = isinstance(condition, Compound)
    if not is_compound:
        has_plain_name = condition.field in names or re.fullmatch(r"\w+", condition.field)
        if (has_plain_name and not _later_fields(condition)) or not names:
            return [condition]
    from mrcore.model.expressions.parser import parse_condition, pointing

    text, known = str(condition), [*names, *names.derived]

    def is_known(name: str) -> bool:
        is_column = not names.named and re.fullmatch("field[0-9]+", name)
        return bool(name in known or is_column or not names)

    lone = _lone(text) if is_compound else condition
    has_lone = lone is not None and is_known(lone.field)
    if lone and has_lone and not _later_fields(lone) and not is_compound:
        return [lone]
    try:
        expression = parse_condition(text, known if names else None)
    except UsageError:
        if lone and not (has_lone and any(map(is_known, _later_fields(lone)))):
            return [lone]
        raise
    if lone and has_lone and _is_just(expression, lone):
        return [lone]
    strangers = [n for n in expression.tree.walk() if n.kind == "field" and not is_known(n.value)]
    if not strangers:
        return _split(expression, expression.tree)
    name = strangers[0].value
    if lone and has_lone and not _looks_combined(lone, name, known):
        return [lone]
    if not is_compound and not has_lone and re.fullmatch(r"[\w.@ -]+", condition.field):
        return [condition]  # Binding reports the whole name as unknown.
    raise UnknownField(unknown("field", name, known) + pointing(text, strangers[0].start), name)


def _later_fields(lone: Condition) -> list[str]:
    """Return the names that would be fields, if a condition's value were further conditions."""
    if unquoted(lone.operand) != lone.operand:
        return []
    after_number = rf"^{_NUMBER_OR_QUOTED}[,;]?\s"
    return re.findall(rf"(?:{_CONNECTIVE}|{after_number}){_PART}", lone.operand)


def _looks_combined(lone: Condition, stranger: str, known: Sequence[str]) -> bool:
    """Tell whether a text with an unknown field is a combination all the same, and not a value."""
    import difflib

    return bool(
        re.match(rf"{_NUMBER_OR_QUOTED}\s*{_CONNECTIVE}", lone.operand)
        or lone.operator.endswith("in")
        or any(name in known for name in _later_fields(lone))
        or difflib.get_close_matches(stranger.lower(), map(str.lower, known), 1, 0.75)
    )


def _split(expression: "Expression", node: "Node") -> list[Condition]:
    """Return the conditions that must all hold for one node of an expression to hold."""
    if node.kind == "and":
        return [part for child in node.children for part in _split(expression, child)]
    return [_simple(node) or Compound.of(type(expression)(expression.text, node, True))]


def _simple(node: "Node") -> Condition | None:
    """Return a node as a plain condition, if it compares a field with a constant."""
    if node.kind == "test" and node.children[0].kind == "field":
        return Condition(node.children[0].value, *node.value)
    return None
