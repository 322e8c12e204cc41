"""The format `json`: an array or a series of objects, which is read one object at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, chain, compress, islice, repeat
from operator import not_
from typing import Any

import attrs

from mr_importers.apps.json_values import decode, is_too_large
from mr_importers.apps.jsonl import object_block_parser
from mr_importers.apps.objects import SAMPLE_RECORDS, Objects
from mr_importers.escapes import hide_escaped_quotes
from mr_importers.multiline import lines_in
from mr_importers.sampling import Sample
from mrcore import Unparsable, WrongFormat, format_option
from mrcore.model import wire
from mrcore.model.block_parsing import Entries, EntryParser, declined_lines

# Bounded, since a pattern needs memory for each repeat of a group.
_NO_BRACKETS = r'(?:[^"\[\]{}]+|"[^"]*"?){0,500}'
_TOKEN = r'"[^"]*"?|[\[\]{},:]|[^\s"\[\]{},:]+'
_DEEPEST = 100
_NO_OBJECT = "expected an object in the array"
_TIME_FIELDS = frozenset({"timestamp", "@timestamp", "time", "ts"})
# The value of `array` that makes each document a record.
_SERIES = "."
_SERIES_HINT = f"if each document is a record, add {format_option('json', array=_SERIES)}"
# How many blocks are followed token by token, which is slow, in search of a place to cut.
_MOST_ODD_BLOCKS = 4
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'\0[]{}"\n'))
# What each bracket adds to the depth, as a signed byte.
_STEPS = bytes.maketrans(b"\0[{]}", b"\x01\x01\x01\xff\xff")


@attrs.define(slots=False)
class Json(Objects):
    """A JSON array of objects, an object that holds one, or a series of objects.

    Each object is a record, with fields as in jsonl. The file may be of any size, but a line or
    one object may not pass 16 MB.

    Example: mr import json --array data.items export.json -o items
    """

    name = "json"
    splittable = False
    looks_ahead = False
    certainty = 2
    guesses = ({"array": _SERIES},)
    _elements = None  # type: Elements | None

    array: str = attrs.field(
        default="",
        kw_only=True,
        converter=str,
        metadata={"help": "The key of the array, as a.b, if several hold objects; . for none."},
    )

    def read(self, lines: Iterator[str]) -> Iterator[Sequence[str] | Unparsable | None]:
        elements = self._elements = Elements(self.split_state or self.array)
        for line in lines:
            items = elements.of(line)
            item = next(items, None)
            self.inside_record = elements.inside_element
            if item is None and not self.inside_record:
                yield None
            while item is not None:
                following = next(items, None)
                self.inside_record = following is not None or elements.inside_element
                yield self._record(item) if isinstance(item, str) else item
                item = following
        if elements.inside_document:
            yield Unparsable("the file ends before its JSON does")
        elif elements.is_series:
            return
        elif elements.path is None and elements.documents > 1 and elements.has_other_keys:
            self.note(f"no array in the documents holds an object; {_SERIES_HINT}")

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Cut a series between two objects. The state is the `array` that reads a series.

        An array stays whole: a task could not tell a cut from a file that was cut short.
        """
        elements = self._before_cut
        odd_blocks = 0
        # The first object is enough to show that there is a series.
        top = next(before, b"")
        second = top.find(b"\n{") + 1
        with suppress(WrongFormat):
            for block in chain([top[:second], top[second:]], before):
                if not elements.pass_over(block):
                    odd_blocks += 1
                    if odd_blocks > _MOST_ODD_BLOCKS:
                        return None
                    if not all(map(elements.may_be_series_after, lines_in([block]))):
                        return None
            for passed, line in enumerate(lines_in(islice(after, _MOST_ODD_BLOCKS))):
                if elements.is_series and elements.expects_element:
                    return passed, _SERIES
                if not elements.may_be_series_after(line):
                    break
        return None

    @cached_property
    def _before_cut(self) -> "Elements":
        """Follows the file up to the latest cut."""
        return Elements(self.array)

    def entry_parser(self, wanted: Sequence[int]) -> EntryParser | None:
        """Return a parser of objects that share no line with another."""
        if type(self)._load is not Json._load:
            return None
        parser = object_block_parser(self, wanted)

        def parse_entries(block: bytes) -> Entries | None:
            if not (self._elements and self._elements.expects_element):
                return None
            texts = _object_texts(block)
            objects = list(map(bytes.removesuffix, texts, repeat(b",")))
            # A CR is white space, but like a line end it may not stand in a string.
            lines = map(bytes.replace, objects, repeat(b"\n"), repeat(b"\r"))
            columns = parser(b"\n".join([*lines, b""])) if texts else None
            if columns is None or not all(map(bytes.endswith, objects, repeat(b"}"))):
                return None
            if not all(_is_plain_object(objects[index]) for index in declined_lines(columns[0])):
                return None
            return Entries(texts, columns, lambda index: self.parse(wire.decode(objects[index])))

        return parse_entries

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
            for number, item in enumerate(islice(items, SAMPLE_RECORDS), 1):
                self.has_unseen_keys = number == SAMPLE_RECORDS
                if isinstance(item, str):
                    yield item
                else:
                    problems.append(item)

        objects = 0
        for data in super()._sample(texts()):
            objects += 1
            yield data
        if elements.is_series and not self.array and all(map(_is_an_object, filter(None, top))):
            # jsonl is faster, and there a damaged line costs only itself.
            raise WrongFormat("there is no array; for an object on each line, use jsonl", top)
        if problems and not objects:
            raise WrongFormat(f"{problems[0]}; for an object on each line, use jsonl", top)

    def certainty_for(self, sample: Sample) -> int:
        """Tell an export from JSON Lines whose records happen to hold an array."""
        elements = self._sampled
        is_one_line = sum(1 for line in sample.lines if line.strip()) == 1
        if elements.is_series:
            return self._certainty_of_series(sample)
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

    def _certainty_of_series(self, sample: Sample) -> int:
        """Leave JSON Lines to jsonl, and take no settings file or page of an export for a log."""
        lines = [line for line in sample.lines if line.strip()]
        if 2 * sum(map(_is_an_object, lines)) > len(lines):
            return 0
        has_time = not _TIME_FIELDS.isdisjoint([*self.names, *(f.name for f in self.derived)])
        if self.array:
            return int(has_time and self._sampled.documents > 1)
        return self.certainty if has_time or self._sampled.documents > 1 else 0


def _object_texts(block: bytes) -> list[bytes]:
    """Cut a block before each line that opens an object as its first does, and drop the last."""
    opening = re.match(rb"[ \t]*(?=\{)", block)
    return re.split(rb"\n(?=%b\{)" % opening[0], block)[:-1] if opening else []


def _brackets(block: bytes) -> bytes:
    """Return the brackets outside a block's strings, with NUL for each { that starts a line."""
    if b"\\" in block:
        block = wire.encode(hide_escaped_quotes(wire.decode(block)))
    marks = (b"\n" + block).replace(b"\n{", b"\n\0").translate(None, _NOT_STRUCTURE)
    # Usually no string holds a bracket, so each quote is next to its partner.
    if 2 * marks.count(b'""') != marks.count(b'"'):
        marks = re.sub(rb'"[^"\n]*"?', b"", marks.replace(b'""', b""))
    return marks.translate(None, b'"\n')


def _is_plain_object(text: bytes) -> bool:
    """Tell whether a text is strictly JSON, and small enough that `parse` will not refuse it."""
    try:
        return not is_too_large(text) and json.loads(wire.decode(text)) is not None
    except ValueError:
        return False


def _is_an_object(line: str) -> bool:
    try:
        return isinstance(decode(line), dict)
    except (json.JSONDecodeError, RecursionError):
        return False


class Elements:
    """Gives the text of each object in the array at `path`, or else in the only array of objects.

    What is around the array is passed over, and documents may follow one another. If the first is
    an object with no such array, they are a series, and each of them is given.
    """

    def __init__(self, path: str) -> None:
        self._chosen = bool(path)
        self.path = path or None
        self.documents = 0
        self.is_series = path == _SERIES
        # The text of the first document, for as long as it may be the first of a series.
        self._first: list[str] | None = None if path else []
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
        return self._depth > 0 or bool(self._first)

    @property
    def expects_element(self) -> bool:
        """Whether an object that came next would be a record."""
        return (self.is_series or self._in_array) and not self._depth and self._first is None

    @property
    def inside_document(self) -> bool:
        return bool(self._open) or self._depth > 0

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
            text = line[token.start() : position]
            problem = self._take_in_series(text) if self.is_series else self._take(text)
            self._previous = text
            if self._first is not None and self.documents:
                first = self._follow_first(text)
                if first:
                    yield first
                    continue
            if problem:
                yield Unparsable(problem)
                if not self._open and token[0] != "}":
                    return

    def may_be_series_after(self, line: str) -> bool:
        """Follow a line, and tell whether the file is a series or may yet turn out to be one."""
        for _ in self.of(line):
            if not self.is_series:
                return False
        return self.is_series or self._first is not None

    def pass_over(self, block: bytes) -> bool:
        """Follow a block of a series by its brackets alone, and keep none of its text.

        Return False and do nothing unless each object starts a line. After any other text, `of`
        might skip the rest of the line.
        """
        if not self.is_series or b"\0" in block:
            return False
        brackets = _brackets(block)
        steps = memoryview(brackets.translate(_STEPS)).cast("b")
        depths = list(accumulate(steps, initial=self._depth))
        if any(compress(brackets, map(not_, depths))):
            return False
        self._depth, self._pieces = depths[-1], []
        return True

    def _follow_first(self, token: str) -> str:
        """Keep a token of the first document. Return that whole if it turns out to be a record."""
        assert self._first is not None
        self._first.append(token)
        if self._open and self.path is None:
            return ""
        tokens, self._first = self._first, None
        self.is_series = self.path is None and not self._has_array
        return " ".join(tokens) if self.is_series else ""

    def _take_in_series(self, token: str) -> str | None:
        """Follow one token between the objects of a series, and say what is wrong with it."""
        if token in ("{", "["):
            self.documents += 1
            self._depth, self._pieces = 1, [token]
        elif token not in (",", "\x1e"):
            return "expected a JSON object"
        return None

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
        problem = f"the document has no array {repr(self.path) if self.path else 'of objects'}"
        return problem if self._chosen else f"{problem}; {_SERIES_HINT}"

    def _here(self) -> str | None:
        """Return the keys that lead to the innermost array, or None if it is inside another."""
        keys = self._open[:-1]
        return None if None in keys else ".".join(map(str, keys))

    def _is_the_array(self) -> bool:
        """Return whether the innermost array holds the records. The first that may is chosen."""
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
