"""Conditions on the rows of an answer, as `--having` and `--fail-if` take them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from mr_explore.rows import Cells
from mrcore import Condition, Names, UsageError
from mrcore.model import true_text
from mrcore.model.conditions import (
    Compound,
    conditions_of,
    has_connective,
    resolve,
    simple_parts,
)
from mrcore.model.expressions.comparisons import is_comparable
from mrcore.model.expressions.evaluation import Expression, Node


class RowFilter:
    """Tells whether a row meets all of some conditions on its columns, of which `keys` are keys."""

    def __init__(self, option: str, texts: Sequence[str], names: Sequence[str], keys: int) -> None:
        self.option = option
        self.texts = tuple(texts)
        self.names = tuple(names)
        self.keys = keys
        try:
            conditions = resolve(map(self._parse, texts), Names(names))
            self._conditions = list(map(self._by_value, conditions))
            self._positions = [
                list(map(Names(names).position, each.fields)) for each in self._conditions
            ]
        except UsageError as error:
            reason = str(error).replace("unknown field", "unknown column", 1)
            raise UsageError(f"{option}: {reason}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return RowFilter, (self.option, self.texts, self.names, self.keys)

    def __str__(self) -> str:
        return " and ".join(self.texts)

    def holds(self, row: Cells) -> bool:
        placed = zip(self._tests, self._positions, strict=True)
        return all(
            test(*[true_text.unmark(row[i]) for i in positions]) for test, positions in placed
        )

    def warnings(self) -> Iterator[str]:
        """Yield a warning for each likely mistake, with which an alert would never go off."""
        for condition in self._conditions:
            for part in simple_parts(condition) or [condition]:
                meant = part.slip()
                if meant or has_connective(part):
                    guess = f" Did you mean {meant!r}?" if meant else ""
                    yield f"{self.option} reads all of {part.operand!r} as one value.{guess}"

    @cached_property
    def _tests(self) -> list[Callable[..., bool]]:
        return [condition.test() for condition in self._conditions]

    def _by_value(self, condition: Condition) -> Condition:
        """Make `=` and `!=` compare a computed column with a number or another such, not a text."""
        if isinstance(condition, Compound):
            text, tree = condition.expression.text, condition.expression.tree
        else:
            text = str(condition)
            column = Node("field", condition.field, (), 0, len(condition.field))
            tree = Node("test", condition[1:], (column,), 0, len(text))
        changed = _comparing_values(tree, self.names[self.keys :])
        return condition if changed == tree else Compound.of(Expression(text, changed, True))

    def _parse(self, text: str) -> Condition:
        try:
            return conditions_of(text)[0]
        except UsageError:
            # The columns are known, so `errors>warnings` can compare two of them.
            from mrcore.model.expressions.parser import parse_condition

            return Compound.of(parse_condition(text, self.names))


def _comparing_values(node: Node, columns: Sequence[str]) -> Node:
    """Return a tree whose tests of these columns for equality are comparisons of two values."""
    if node.kind != "test":
        return node._replace(children=tuple(_comparing_values(c, columns) for c in node.children))
    (operator, operand), (left,) = node.value, node.children
    is_computed = left.kind != "field" or left.value in columns
    if operator not in ("=", "!=") or not is_computed:
        return node
    if operand in columns:
        right = Node("field", operand, (), node.start, node.end)
    elif is_comparable(operand, "0"):
        right = Node("constant", operand, (), node.start, node.end)
    else:
        return node
    return Node("compare", operator, (left, right), node.start, node.end)
