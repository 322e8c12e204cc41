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


class RowFilter:
    """Tells whether a row meets all of some conditions on its columns."""

    def __init__(self, option: str, texts: Sequence[str], names: Sequence[str]) -> None:
        self.option = option
        self.texts = tuple(texts)
        self.names = tuple(names)
        try:
            self._conditions = resolve(map(self._parse, texts), Names(names))
            self._positions = [
                list(map(Names(names).position, each.fields)) for each in self._conditions
            ]
        except UsageError as error:
            reason = str(error).replace("unknown field", "unknown column", 1)
            raise UsageError(f"{option}: {reason}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return RowFilter, (self.option, self.texts, self.names)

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

    def _parse(self, text: str) -> Condition:
        try:
            return conditions_of(text)[0]
        except UsageError:
            # The columns are known, so `errors>warnings` can compare two of them.
            from mrcore.model.expressions.parser import parse_condition

            return Compound.of(parse_condition(text, self.names))
