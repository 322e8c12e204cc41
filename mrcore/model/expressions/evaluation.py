"""Expressions as trees, and how their values are computed. `parser` makes the trees."""

import decimal
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import compress, count
from typing import Any, NamedTuple

from mrcore.model import true_text, wire
from mrcore.model.derived import Noted
from mrcore.model.expressions.comparisons import (
    NEGATIONS,
    ORDERINGS,
    compiled,
    in_order,
    is_comparable,
    is_time,
    make_test,
)
from mrcore.model.field_types import truth
from mrcore.model.numbers import format_number, quantity
from mrcore.model.records import MISSING

# None is a missing value.
Value = str | int | Decimal | bool | None
Compute = Callable[[Sequence[str]], Value]

# Arithmetic is exact up to this many digits. What is not exact is written with fewer, as a mean is.
_EXACT_DIGITS = 100
_ROUNDED_DIGITS = 15


class Node(NamedTuple):
    """One part of an expression, which stands from `start` to `end` in its text.

    | `kind`                 | `value`                    | `children`                    |
    | field                  | its name                   |                               |
    | constant               | a `Value`                  |                               |
    | test                   | an operator and an operand | what is tested                |
    | compare                | an operator                | both sides                    |
    | arithmetic             | the operators, in order    | the operands                  |
    | call                   | the function's name        | the arguments                 |
    | and, or, not           |                            | the conditions                |
    | if                     |                            | the condition, and the values |
    """

    kind: str
    value: Any
    children: tuple["Node", ...]
    start: int
    end: int

    def walk(self) -> Iterator["Node"]:
        """Yield this node and all those below it, from left to right."""
        yield self
        for child in self.children:
            yield from child.walk()


class Expression:
    """Computes a value from the texts of its `fields`, when it is called with them.

    In a condition, a comparison with a missing value is true or false. Elsewhere it is missing.
    """

    def __init__(self, text: str, tree: Node, is_condition: bool) -> None:
        self.text = text
        self.tree = tree
        self.is_condition = is_condition
        self.fields = tuple(dict.fromkeys(n.value for n in tree.walk() if n.kind == "field"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self.text, self.tree, self.is_condition)

    def __str__(self) -> str:
        return self.text[self.tree.start : self.tree.end]

    def __call__(self, *texts: str) -> str | Noted:
        """Return the value as text, with a warning if a field had no number where one is needed."""
        return self._evaluator.text(texts)

    def holds(self, *texts: str) -> bool:
        return self._evaluator.compute(texts) is True

    def noted(self, *texts: str) -> bool | Noted:
        """Return the same as `holds`, with any warning that a call would give."""
        text = self(*texts)
        return (
            text._replace(value=text.value == "true") if isinstance(text, Noted) else text == "true"
        )

    @cached_property
    def _evaluator(self) -> "_Evaluator":
        return _Evaluator(self)


class Search(Expression):
    """The condition that one of some fields matches a pattern."""

    def __init__(self, text: str, fields: Sequence[str], pattern: str) -> None:
        subjects = (Node("field", name, (), 0, 0) for name in fields)
        tests = tuple(Node("test", ("~", pattern), (subject,), 0, 0) for subject in subjects)
        super().__init__(text, Node("or", None, tests, 0, len(text)), True)
        self._pattern = pattern

    def __reduce__(self) -> tuple[Any, ...]:
        return Search, (self.text, self.fields, self._pattern)

    def _over_columns(self, columns: Sequence[Sequence[str]]) -> list[str]:
        """Return the value for each record, given a column of marked texts for each field."""
        pattern = compiled(self._pattern)
        search_true = true_text.searcher(pattern)
        values = ["false"] * len(columns[0])
        for column in columns:
            distinct = set(column)
            joined = "".join(distinct)
            if wire.has_separators(joined) or true_text.MARK in joined:
                matching = {text for text in distinct if search_true(true_text.unmark(text))}
            else:
                matching = set(filter(pattern.search, distinct))
            if matching:
                for index in compress(count(), map(matching.__contains__, column)):
                    values[index] = "true"
        return values


class _Evaluator:
    """Turns each node of an expression into a function of the fields' texts."""

    def __init__(self, expression: Expression) -> None:
        self._expression = expression
        self._context = decimal.Context(prec=_EXACT_DIGITS, Emax=9999, Emin=-9999)
        # Describes the values that the latest computation could not use.
        self._unusable: str | None = None
        self.compute = self._compile(expression.tree)

    def text(self, texts: Sequence[str]) -> str | Noted:
        self._unusable = None
        self._context.clear_flags()
        text = self._text_of(self.compute(texts))
        if self._unusable is None:
            return text
        return Noted(text, f"{self._unusable} count as missing in {self._expression}")

    def _note(self, node: Node, kind: str = "numbers") -> None:
        """Remember that a part's value was of the wrong kind, for the warning."""
        part = self._expression.text[node.start : node.end]
        self._unusable = f"values of {part} that are not {kind}"

    def _text_of(self, value: Value) -> str:
        if value is None or isinstance(value, str):
            return value or ""
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, Decimal) and self._context.flags[decimal.Inexact]:
            value = decimal.Context(prec=max(_ROUNDED_DIGITS, value.adjusted() + 1)).plus(value)
        return format_number(value)

    def _compile(self, node: Node) -> Compute:
        compute: Compute = getattr(self, f"_{node.kind}")(node)
        return compute

    def _as_text(self, node: Node) -> Callable[[Sequence[str]], str]:
        if node.kind == "field":
            position = self._expression.fields.index(node.value)
            return lambda texts: texts[position]
        compute = self._compile(node)
        return lambda texts: self._text_of(compute(texts))

    def _as_number(self, node: Node) -> Callable[[Sequence[str]], int | Decimal | None]:
        compute = self._compile(node)

        def converted(texts: Sequence[str]) -> int | Decimal | None:
            value = compute(texts)
            if not isinstance(value, str):
                return int(value) if isinstance(value, bool) else value
            try:
                return quantity(value)
            except ValueError:
                self._note(node)
                return None

        return converted

    def _as_truth(self, node: Node) -> Callable[[Sequence[str]], bool | None]:
        compute = self._compile(node)

        def converted(texts: Sequence[str]) -> bool | None:
            value = compute(texts)
            if value is None:
                return None
            return truth(value) if isinstance(value, str) else bool(value)

        return converted

    def _field(self, node: Node) -> Compute:
        position = self._expression.fields.index(node.value)
        return lambda texts: None if texts[position] in MISSING else texts[position]

    def _constant(self, node: Node) -> Compute:
        value: Value = node.value
        return lambda texts: value

    def _test(self, node: Node) -> Compute:
        operator, operand = node.value
        test, subject = make_test(operator, operand), self._as_text(node.children[0])
        # `referer == "-"` asks about a missing value, and so has an answer for one.
        positive = NEGATIONS.get(operator, operator)
        asks_for_missing = positive != "~" and any(map(make_test(positive, operand), MISSING))
        always_answers = self._expression.is_condition or asks_for_missing

        def tested(texts: Sequence[str]) -> bool | None:
            text = subject(texts)
            if text in MISSING:
                return test(text) if always_answers else None
            if test(text):
                return True
            if operator in ORDERINGS and not is_comparable(text, operand):
                self._note(node.children[0], "ISO times" if is_time(operand) else "numbers")
                return False if always_answers else None
            return False

        return tested

    def _compare(self, node: Node) -> Compute:
        operator: str = node.value
        left, right = map(self._as_text, node.children)
        unknown = (operator == "!=") if self._expression.is_condition else None

        def compared(texts: Sequence[str]) -> bool | None:
            a, b = left(texts), right(texts)
            if a in MISSING or b in MISSING:
                return unknown
            if operator not in ORDERINGS:
                return _are_equal(a, b) == (operator == "=")
            try:
                return in_order(operator, a, b)
            except ValueError:
                self._note(node.children[1 if is_comparable(a, "0") else 0])
                return unknown

        return compared

    def _arithmetic(self, node: Node) -> Compute:
        first, *others = map(self._as_number, node.children)
        steps = [(_ARITHMETIC[name], each) for name, each in zip(node.value, others, strict=True)]

        def calculated(texts: Sequence[str]) -> Value:
            total = first(texts)
            for function, operand in steps:
                value = operand(texts)
                if total is None or value is None:
                    return None
                try:
                    total = function(self._context, total, value)
                except ArithmeticError:
                    return None
            return total

        return calculated

    def _call(self, node: Node) -> Compute:
        function = FUNCTIONS[node.value]
        convert: Any = self._as_number if function.takes_numbers else self._as_text
        arguments = list(map(convert, node.children))

        def called(texts: Sequence[str]) -> Value:
            values = [argument(texts) for argument in arguments]
            if any(value is None or value in MISSING for value in values):
                return None
            if not function.takes_numbers:
                return function.compute(*values)
            try:
                return function.compute(self._context, *values)
            except ArithmeticError:
                return None

        return called

    def _and(self, node: Node) -> Compute:
        return self._connective(node, deciding=False)

    def _or(self, node: Node) -> Compute:
        return self._connective(node, deciding=True)

    def _connective(self, node: Node, deciding: bool) -> Compute:
        """Combine conditions as SQL does: one with the `deciding` value outweighs missing ones."""
        parts = list(map(self._as_truth, node.children))

        def combined(texts: Sequence[str]) -> bool | None:
            values = [part(texts) for part in parts]
            if deciding in values:
                return deciding
            return None if None in values else not deciding

        return combined

    def _not(self, node: Node) -> Compute:
        part = self._as_truth(node.children[0])
        return lambda texts: {True: False, False: True, None: None}[part(texts)]

    def _if(self, node: Node) -> Compute:
        condition = self._as_truth(node.children[0])
        then, otherwise = map(self._compile, node.children[1:])

        def chosen(texts: Sequence[str]) -> Value:
            holds = condition(texts)
            if holds is None:
                return None
            return then(texts) if holds else otherwise(texts)

        return chosen


def _are_equal(a: str, b: str) -> bool:
    """Compare two numbers by value, and anything else as text."""
    try:
        return quantity(a) == quantity(b)
    except ValueError:
        return a == b


def _floor_divide(context: decimal.Context, a: Decimal, b: Decimal) -> Decimal:
    quotient, remainder = context.divmod(a, b)
    return context.subtract(quotient, 1) if remainder and (a < 0) != (b < 0) else quotient


def _bin(context: decimal.Context, value: Decimal, width: Decimal) -> Decimal:
    return context.multiply(_floor_divide(context, value, width), width)


def _modulo(context: decimal.Context, a: Decimal, b: Decimal) -> Decimal:
    return context.subtract(a, _bin(context, a, b))


def _round(context: decimal.Context, value: Decimal, places: Decimal | int = 0) -> Decimal:
    unit = context.scaleb(1, -int(places))
    # On a copy, since this rounding was asked for and must not cause a second one.
    return Decimal(value).quantize(unit, decimal.ROUND_HALF_UP, context.copy())


def _param(query: str, name: str) -> str | None:
    """Return the first value of a parameter, decoded, from a query string or a whole URL."""
    from urllib.parse import parse_qsl

    before, mark, after = query.partition("#")[0].partition("?")
    pairs = parse_qsl(
        after if mark and "=" not in before else before + mark + after,
        keep_blank_values=True,
        errors="surrogateescape",
    )
    return next((value for key, value in pairs if key == name), None) or None


class Function(NamedTuple):
    """A function of the language. One that `takes_numbers` gets a decimal context before them."""

    compute: Callable[..., Value]
    takes_numbers: bool
    # How it is called, and the numbers of arguments that it takes.
    usage: str
    arities: tuple[int, ...] = (1,)


FUNCTIONS = {
    "abs": Function(decimal.Context.abs, True, "abs(x)"),
    "bin": Function(_bin, True, "bin(x, width)", (2,)),
    "len": Function(len, False, "len(text)"),
    "lower": Function(str.lower, False, "lower(text)"),
    "param": Function(_param, False, 'param(query, "name")', (2,)),
    "round": Function(_round, True, "round(x) or round(x, places)", (1, 2)),
    "upper": Function(str.upper, False, "upper(text)"),
}
_ARITHMETIC: dict[str, Callable[..., Decimal]] = {
    "+": decimal.Context.add,
    "-": decimal.Context.subtract,
    "*": decimal.Context.multiply,
    "/": decimal.Context.divide,
    "//": _floor_divide,
    "%": _modulo,
}
