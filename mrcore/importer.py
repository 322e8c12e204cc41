"""The base class of log formats."""

import codecs
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import attrs

from mrcore.errors import UsageError


class Unparsable(ValueError):
    """A line is not in the importer's format. The message is the reason that the user sees."""


class Derived(NamedTuple):
    """A field that is not stored: `function` computes it from the texts of the `needs` fields."""

    name: str
    needs: tuple[str, ...]
    function: Callable[..., object]


def _codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"unknown encoding {encoding!r}; try cp1252, latin-1 or utf-16") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


@attrs.define(slots=False)
class Importer:
    """A log format: it turns lines into records.

    Set `name` and `fields`, and write `parse`. Options are attrs fields of the subclass, with
    `metadata={"help": ...}` and values that JSON can hold. Each split of the input is read by a
    new instance made from the options, so an importer may keep state while it reads.
    """

    name: ClassVar[str]
    # These three carry no annotation, or attrs would take them for options.
    fields = ()  # type: Sequence[str]
    derived = ()  # type: Sequence[Derived]
    splittable = True

    encoding: str = attrs.field(
        default="utf-8",
        kw_only=True,
        converter=_codec_name,
        metadata={"help": "The encoding of the files."},
    )

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        """Name the stored fields. Override to take them from a file's lines, which come lazily."""
        return self.fields

    def parse(self, line: str) -> Sequence[str] | None:
        """Give the texts of one line's fields, or None for a header, or raise `Unparsable`."""
        raise NotImplementedError

    def read(self, lines: Iterator[str]) -> Iterator[Sequence[str] | Unparsable | None]:
        """Override in place of `parse` when a record may span lines.

        Each item yielded accounts for the lines taken since the one before: a record, an
        `Unparsable`, or None for blank and header lines. Do not read ahead.
        """
        for line in lines:
            try:
                yield self.parse(line) if line else None
            except Unparsable as reason:
                yield reason

    def note(self, message: str) -> None:
        """Tell the user something about a line. Each message is shown once, with a count."""
        self.notes[message] += 1

    @cached_property
    def notes(self) -> Counter[str]:
        return Counter()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The fields that every record must have: the `field_names` of all files together."""
        return tuple(self.field_names(iter(())))


class Format(NamedTuple):
    """An importer's class and options: what is needed to make it again in another process."""

    importer: type[Importer]
    options: dict[str, Any]

    @classmethod
    def of(cls, importer: Importer) -> "Format":
        fields = attrs.fields(type(importer))
        return cls(type(importer), {f.alias: getattr(importer, f.name) for f in fields if f.init})

    def build(self, names: tuple[str, ...] | None = None) -> Importer:
        importer = self.importer(**self.options)
        if names is not None:
            vars(importer)["names"] = names
        return importer

    @property
    def splittable(self) -> bool:
        # Only in UTF-8 can a reader be trusted to start at any line.
        return self.options["encoding"] == "utf-8" and self.build().splittable

    def derived(self, stored: Sequence[str]) -> dict[str, Derived]:
        """The derived fields that `stored` allows. Of several with one name, the first wins."""
        usable: dict[str, Derived] = {}
        for field in self.build(tuple(stored)).derived:
            if field.name not in stored and set(field.needs) <= set(stored):
                usable.setdefault(field.name, field)
        return usable
