"""The format `json`: an array of objects, which is read one object at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import attrs

from mr_importers.apps.json_values import decode
from mr_importers.apps.objects import SAMPLE_RECORDS, Objects
from mr_importers.escapes import hide_escaped_quotes
from mr_importers.sampling import Sample
from mrcore import Unparsable, WrongFormat, format_option

# Bounded, since a pattern needs memory for each repeat of a group.
_NO_BRACKETS = r'(?:[^"\[\]{}]+|"[^"]*"?){0,500}'
_TOKEN = r'"[^"]*"?|[\[\]{},:]|[^\s"\[\]{},:]+'
_DEEPEST = 100
_NO_OBJECT = "expected an object in the array"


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
        """Yield the first objects of the array, and refuse a file that has none."""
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


class Elements:
    """Gives the text of each object in the array at `path`, or else in the only array of objects.

    What is around the array is passed over, and documents may follow one another.
    """

    def __init__(self, path: str) -> None:
        self._chosen = bool(path)
        self.path = path or None
        self.documents = 0
        self.has_other_keys = False
        # The open containers around the array: an object's latest key, or None for an array.
        self._open: list[str | None] = []
        self._previous = ""
        self._in_array = False
        # Whether this document has shown the array, or an empty one that may be it.
        self._has_array = False
        # Of the element being read: its open brackets, and its text so far.
        self._depth = 0
        self._pieces: list[str] = []
        self._token = re.compile(_TOKEN).search
        self._no_brackets = re.compile(_NO_BRACKETS).match

    @property
    def inside_element(self) -> bool:
        return self._depth > 0

    @property
    def inside_document(self) -> bool:
        return bool(self._open)

    def of(self, line: str) -> Iterator[str | Unparsable]:
        """Yield the text of each element that ends on this line, or what is wrong there."""
        plain, position = hide_escaped_quotes(line), 0
        while True:
            if self._depth:
                start, position = position, self._end_of_element(plain, position)
                self._pieces.append(line[start:position])
                if self._depth:
                    self._pieces.append("\n")
                    return
                element, self._pieces = "".join(self._pieces), []
                yield element
            if not (token := self._token(plain, position)):
                return
            position = token.end()
            problem = self._take(line[token.start() : position])
            self._previous = line[token.start() : position]
            if problem:
                yield Unparsable(problem)
                if not self._open and token[0] != "}":
                    return

    def _end_of_element(self, plain: str, position: int) -> int:
        while self._depth and position < len(plain):
            if (text := self._no_brackets(plain, position)) and text.end() > position:
                position = text.end()
            else:
                self._depth += 1 if plain[position] in "[{" else -1
                position += 1
        return position

    def _take(self, token: str) -> str | None:
        """Follow one token outside the elements, and say what is wrong with it."""
        if token == "{" and self._open[-1:] == [None] and not self._in_array:
            self._in_array = self._is_the_array()
            if self._in_array and self._previous != "[":
                self._depth, self._pieces = 1, [token]
                return _NO_OBJECT
        if self._in_array and token != "]":
            if token in ("{", "["):
                self._depth, self._pieces = 1, [token]
            elif token != ",":
                return _NO_OBJECT
        elif token in ("{", "["):
            self._enter(token)
        elif not self._open:
            return "expected a JSON array, or an object that holds one"
        elif token in ("}", "]"):
            return self._leave()
        elif token == ":" and self._open[-1] is not None:
            self.has_other_keys |= bool(self._open[-1])
            self._open[-1] = self._previous.strip('"')
        return None

    def _enter(self, bracket: str) -> None:
        """Follow the opening of an object or an array outside the elements."""
        if len(self._open) > _DEEPEST:
            raise WrongFormat("the JSON is nested too deeply")
        if not self._open:
            self.documents += 1
            self._has_array = False
        self._open.append("" if bracket == "{" else None)
        if bracket == "[":
            here = self._here()
            if here == self.path or (here == "" and not self._chosen):
                self._in_array = self._is_the_array()

    def _leave(self) -> str | None:
        """Follow a closing bracket, and say so if a document ends with no array."""
        if self._in_array or (self._previous == "[" and self.path in (None, self._here())):
            self._has_array = True
        self._open.pop()
        self._in_array = False
        if self._open or self._has_array:
            return None
        return f"the document has no array {repr(self.path) if self.path else 'of objects'}"

    def _here(self) -> str | None:
        """Return the keys that lead to the innermost array, or None if it is inside another."""
        keys = self._open[:-1]
        return None if None in keys else ".".join(map(str, keys))

    def _is_the_array(self) -> bool:
        """Whether the innermost array holds the records. The first that may is chosen."""
        here = self._here()
        if here is None or (self._chosen and here != self.path):
            return False
        if self.path is not None and self.path != here:
            raise WrongFormat(
                f"both {self.path[:80]!r} and {here[:80]!r} are arrays of objects: "
                f"choose one with {format_option('json', array=...)}"
            )
        self.path = here
        return True
