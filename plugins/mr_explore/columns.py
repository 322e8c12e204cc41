"""The columns of `mr summarize` that are computed from aggregators and from earlier columns."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mrcore import Aggregator, UsageError
from mrcore.errors import unknown
from mrcore.model.expressions.comparisons import QUOTED

if TYPE_CHECKING:
    from mrcore.model.expressions.evaluation import Expression


class Formula(NamedTuple):
    """A computed column. Each aggregator in it is a field of its expression, named by its SPEC."""

    expression: "Expression"
    aggregators: dict[str, Aggregator]

    @classmethod
    def parse(
        cls,
        text: str,
        earlier: Sequence[str],
        known: Collection[str],
        build: Callable[[str], Aggregator],
    ) -> "Formula":
        """Read a formula. It may use the `earlier` columns, and the `known` kinds of aggregator."""
        from mrcore.model.expressions.parser import parse_value, pointing

        aggregators: dict[str, Aggregator] = {}

        def on_call(name: str, spec: str) -> str | None:
            # Functions are in lower case, so a misspelled aggregator is reported as one.
            if name not in known and name.islower():
                return None
            aggregators[spec] = build(spec)
            return spec

        expression = parse_value(text, on_call)
        for node in expression.tree.walk():
            if node.kind == "field" and node.value not in (*earlier, *aggregators):
                raise UsageError(
                    f"{unknown('column', node.value, earlier)} A field of the records goes in an"
                    f' aggregator, as in Sum("{node.value}").{pointing(text, node.start)}'
                )
        return cls(expression, aggregators)

    @property
    def result_type(self) -> str | None:
        """The type of the column, if its formula alone decides that: a quotient is a double."""
        tree = self.expression.tree
        return "double" if tree.kind == "arithmetic" and "/" in tree.value else None


def is_formula(text: str, earlier: Collection[str], known: Collection[str]) -> bool:
    """Tell whether a text computes with aggregators or earlier columns, and is no lone SPEC."""
    code = re.sub(QUOTED, "", text).strip()
    outside, nested = code, 1
    while nested:
        outside, nested = re.subn(r"\([^()]*\)", "", outside)
    if outside.strip().rpartition(":")[2] in known:
        return False
    calls = re.findall(r"(\w+)\(", code)
    words = re.findall(r"[\w.]+", code)
    return any(name in known for name in calls) or any(word in earlier for word in words)
