"""The components of the suites' jobs. Tasks import this, so it imports no pytest."""

from collections.abc import Iterator
from typing import Any

from mrcore import Emitted, Mapper, Record, Reducer, texts


class Pairs(Mapper):
    """Counts its records, and fails on the key `fail`."""

    fields = {"key": str, "value": int}

    def process(self, input: Record, output: Record) -> Emitted:
        if input.key == "fail":
            raise ArithmeticError("on purpose")
        self.increment("seen, in all")
        return input


class Labelled(Mapper):
    """Puts the text of the side file before each key."""

    fields = ("key", "value")

    def begin(self) -> None:
        with open(self.side_file("label.txt"), encoding="utf-8") as file:
            self.label = file.read()

    def process(self, input: Record, output: Record) -> Emitted:
        return self.label + input.key, input.value


class Falling(Reducer):
    """Each key's values, highest first, in one record."""

    fields = {"key": str, "value": int}
    emits = ("key", "values")
    order = ("-value",)

    def reduce(self, key: Any, records: Iterator[Record]) -> Emitted:
        self.increment("groups")
        return key, " ".join(texts(record)[1] for record in records)
