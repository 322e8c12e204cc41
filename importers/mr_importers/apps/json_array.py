"""A JSON array of objects."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import attrs

from mr_importers.apps.json_elements import Elements
from mr_importers.apps.json_values import decode
from mr_importers.apps.objects import SAMPLE_RECORDS, Objects
from mr_importers.detection.trial import Sample
from mrcore import Unparsable, WrongFormat


@attrs.define(slots=False)
class Json(Objects):
    """A JSON array of objects, or an object that holds one.

    Each object is a record, with fields as in jsonl. The file may be of any size, but a line or
    one object may not pass 16 MB.

    Example: mr import json --array data.items export.json -o items
    """

    name = "json"
    splittable = False
    looks_ahead = False
    certainty = 2

    array: str = attrs.field(
        default="",
        kw_only=True,
        converter=str,
        metadata={"help": "The key of the array, as a.b, if several hold objects."},
    )

    def read(self, lines: Iterator[str]) -> Iterator[Sequence[str] | Unparsable | None]:
        elements = Elements(self.array)
        for line in lines:
            item = None
            for item in elements.of(line):
                yield self._record(item) if isinstance(item, str) else item
            if item is None and not elements.inside_element:
                yield None
        if elements.inside_document:
            yield Unparsable("the file ends before its JSON does")

    def _record(self, element: str) -> Sequence[str] | Unparsable:
        try:
            return self.parse(element)
        except Unparsable as reason:
            return reason

    def _load(self, line: str) -> dict[str, Any]:
        try:
            data = decode(line)
        except json.JSONDecodeError as error:
            raise Unparsable(f"an element of the array is not JSON: {error.msg}") from None
        except RecursionError:
            raise Unparsable("the JSON is nested too deeply") from None
        if not isinstance(data, dict):
            raise Unparsable("expected an object in the array")
        return data

    def _sample(self, lines: Iterator[str]) -> Iterator[dict[str, Any]]:
        top = list(islice(lines, 20))
        elements = self._sampled = Elements(self.array)
        problems: list[Unparsable] = []

        def texts() -> Iterator[str]:
            items = chain.from_iterable(map(elements.of, chain(top, lines)))
            for item in islice(items, SAMPLE_RECORDS):
                if isinstance(item, str):
                    yield item
                else:
                    problems.append(item)

        objects = 0
        for data in super()._sample(texts()):
            objects += 1
            yield data
        if problems and not objects:
            raise WrongFormat(f"{problems[0]}; for an object on each line, use jsonl", top)

    def certainty_for(self, sample: Sample) -> int:
        """Tell an export from JSON Lines whose records happen to hold an array."""
        elements = self._sampled
        is_one_line = sum(1 for line in sample.lines if line.strip()) == 1
        if not elements.path:
            return self.certainty
        if elements.documents == 1 and (elements.inside_document or not is_one_line):
            return self.certainty
        if re.search(r"(?i)\.(?:jsonl|ndjson)\b[^/]*$", sample.file):
            return 0
        if elements.documents > 1:
            return 0 if elements.has_other_keys else 1
        # One object on one line: is it a record, or the envelope of the records?
        is_export = re.search(r"(?i)\.json(?:\.\w+)?$", sample.file)
        names_an_item = not set(self.names).isdisjoint(sample.fields)
        return self.certainty if is_export or names_an_item or not elements.has_other_keys else 0
