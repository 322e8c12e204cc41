"""Joins: against a side file in the mapper, or between two large inputs in the reducer."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from mr_predefined.arguments import field_name, one_of, whole_number
from mr_predefined.lookup_table import LookupTable
from mr_predefined.mappers import PickMap
from mrcore import Emitted, Names, Record, Reducer, UsageError, texts, unique_names
from mrcore.model import true_text


@true_text.takes_marked
class LookupMap(PickMap):
    """Emit the given fields, and the columns that a side file has for the first of them.

    Each line of the file has a key and then the columns that `adds` names, unless a header places
    them. The file is TSV, or CSV with another `delimiter`, and each task holds it in memory.
    how="left" keeps unmatched records, with empty columns. They are always counted.

    Example: mr run --map 'LookupMap("statuses.tsv", "status", "path", adds=["meaning"])' \\
      --file statuses.tsv -i logs
    """

    def __init__(
        self,
        file: str | os.PathLike[str],
        *fields: int | str,
        adds: str | Sequence[str],
        how: str = "inner",
        delimiter: str = "\t",
    ) -> None:
        super().__init__(*fields)
        if not isinstance(delimiter, str) or len(delimiter) != 1:
            raise UsageError(f"delimiter must be one character, not {delimiter!r}")
        self.file = os.fspath(file)
        self.delimiter = delimiter
        names = [adds] if isinstance(adds, str) else adds
        self.adds = [field_name(name) for name in names]
        self.keeps_unmatched = one_of("how", how, "inner", "left") == "left"

    def bind(self, input_names: Names) -> Sequence[str]:
        picked = super().bind(input_names)
        self.key_name = picked[0]
        return unique_names([*picked, *self.adds])

    def begin(self) -> None:
        table = LookupTable(self.file, self.delimiter, self.key_name, self.adds)
        self.table = table.read(self.side_file(self.file))

    def process(self, input: Record, output: Record) -> Emitted:
        values = tuple(input)
        if matches := self.table.get(true_text.escaped(values[0])):
            return values + matches[0] if len(matches) == 1 else [values + m for m in matches]
        self.increment("unmatched")
        return values + ("",) * len(self.adds) if self.keeps_unmatched else None


@true_text.takes_marked
class JoinReduce(Reducer):
    """Join two inputs on their first `key_fields` fields.

    The output has the key, the first input's other fields, and then the second's. The second
    input's records of one key are held in memory, so it should be the one with fewer for each key.
    how="left" keeps the first input's unmatched records. Unmatched records of both are counted.

    Example: mr run --reduce 'JoinReduce(how="left")' -i by-ip -i bytes-by-ip
    """

    tagged = True
    order = ("-input",)

    def __init__(self, how: str = "inner", key_fields: int = 1) -> None:
        self.keeps_unmatched = one_of("how", how, "inner", "left") == "left"
        self.key_fields = whole_number("key_fields", key_fields, 1)

    def bind(self, input_names: Names) -> Sequence[str]:
        if len(self.upstream) != 2:
            raise UsageError(f"a join takes two inputs, not {len(self.upstream)}")
        left, right = self.upstream
        self.widths = len(left), len(right)
        return unique_names([*left, *right[self.key_fields :]])

    def reduce(self, key: Any, records: Iterator[Record]) -> Iterator[tuple[str, ...]]:
        keys = self.key_fields
        left_width, right_width = self.widths
        # By `order`, the second input's records come first. The tag follows the key.
        rights: list[tuple[str, ...]] = []
        unmatched = [("",) * (right_width - keys)] if self.keeps_unmatched else []
        lefts = 0
        for row in map(texts, records):
            if row[keys] == "1":
                rights.append(row[keys + 1 : right_width + 1])
            else:
                lefts += 1
                left = row[:keys] + row[keys + 1 : left_width + 1]
                yield from (left + right for right in rights or unmatched)
        if not rights:
            self.increment("unmatched left", lefts)
        elif not lefts:
            self.increment("unmatched right", len(rights))
