"""The base class of log formats."""

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import attrs

from mrcore.errors import MRError, UsageError
from mrcore.model.block_parsing import BlockParser, EntryParser, LinePattern, RecordParser
from mrcore.model.capabilities import capability
from mrcore.model.derived import FILE_DATE, WRAPPER_TIME, Derived
from mrcore.model.table_parsing import TableParser
from mrcore.model.zones import time_zone

SHARED_OPTIONS = frozenset({"time_field", "time_format", "timezone", "unwrap"})

# What the capabilities of an importer describe.
_READING_METHODS = ("parse", "read")
# The hidden fields that the core adds to an importer's own.
_ADDED_FIELDS = (WRAPPER_TIME, FILE_DATE)
# The strftime codes that write a year.
_YEAR_CODE = r"%[-_0^#:EO\d]*[YyFDxcs]"


class Unparsable(ValueError):
    """A line is not in the importer's format. The message is the reason that the user sees."""


def preset(instance: object, name: str, value: object) -> None:
    """Give an instance an attribute, even if its class is frozen or has a property of that name."""
    instance.__dict__[name] = value


def _codec_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"unknown encoding {encoding!r}; try cp1252, latin-1 or utf-16") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def _zone_name(name: str) -> str:
    time_zone(name or "UTC")
    return name


class _OwnAttribute:
    """Keeps a subclass's attribute from being hidden by an option of the same name."""

    def __init__(self, name: str, value: Any) -> None:
        self.name = name
        self.value = value

    def __get__(self, instance: object, owner: type) -> Any:
        if self.name in getattr(instance, "__dict__", ()):
            return vars(instance)[self.name]
        if hasattr(self.value, "__get__"):
            return self.value.__get__(instance, owner)
        return self.value

    def __set__(self, instance: object, value: object) -> None:
        if value != "":
            preset(instance, self.name, value)


@attrs.define(slots=False)
class Importer:
    """A log format: it turns lines into records.

    Set `name` and `fields`, and write `parse`. Options are attrs fields of the subclass, with
    `metadata={"help": ...}` and values that JSON can hold. Each split of the input is read by a
    new instance made from the options, so an importer may keep state while it reads.
    """

    name: ClassVar[str]
    # These carry no annotation, or attrs would take them for options.
    fields = ()  # type: Sequence[str]
    derived = ()  # type: Sequence[Derived]
    splittable = True
    # Whether `read` takes a record's next line before it yields the record. None is to find out.
    looks_ahead = None  # type: bool | None
    # Whether a mapper gets blank lines too, and TABs as they are.
    verbatim = False
    # For a wrapper, which `--unwrap` can name: the field that holds the line within.
    payload = ""
    # For detection: 2 is a specific format, 1 a general one, and 0 is never guessed.
    certainty = 2
    # A capability: a `LinePattern` whose groups are the fields of every line that it matches.
    line_pattern = None  # type: LinePattern | None
    # When the file that is being read last changed, in seconds since the epoch.
    file_modified = None  # type: float | None
    # If reading starts in the middle of a file: the state that `record_start` gave for that place.
    split_state = None  # type: Any

    # These four are internal, for the built-in formats.
    # Whether `read` holds some of the lines that it has taken, such as the first part of a line.
    inside_record = False
    # Whether `parse` reads any key that is put among the `names`, as from JSON.
    reads_any_key = False
    # For such an importer, `field_names` sets whether the file has records that it did not see.
    has_unseen_keys = False
    # A capability: the files are RFC 4180 tables with this delimiter, and under a header that names
    # just the fields, each row's cells are its fields.
    table_delimiter = ""

    encoding: str = attrs.field(
        default="utf-8",
        kw_only=True,
        converter=_codec_name,
        metadata={"help": "Decode the files with this encoding."},
    )

    time_field: str = attrs.field(
        default="", kw_only=True, metadata={"help": "Take a record's time from this field."}
    )
    time_format: str = attrs.field(
        default="", kw_only=True, metadata={"help": "Parse times with this strftime format."}
    )
    timezone: str = attrs.field(
        default="",
        kw_only=True,
        converter=_zone_name,
        metadata={"help": "Assume this zone, such as Europe/Paris, where a time has none."},
    )
    unwrap: str = attrs.field(
        default="",
        kw_only=True,
        metadata={"help": "First take a wrapper, such as docker, off each line."},
    )

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        own, annotated = vars(cls), cls.__annotations__
        for name in own.keys() & SHARED_OPTIONS:
            if name not in annotated and not isinstance(own[name], type(attrs.field())):
                setattr(cls, name, _OwnAttribute(name, own[name]))

    def choose(
        self, samples: Mapping[str, Sequence[str]], installed: "Sequence[type[Importer]]"
    ) -> "Importer":
        """Override to hand the input to another importer, given some files' first lines."""
        return self

    def unwrapped(self, payload: str) -> str:
        """Return the line that a text of a wrapper's `payload` field stands for."""
        return payload

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        """Name the stored fields. Override to take them from a file's lines, which come lazily."""
        if not self.fields and isinstance(self.line_pattern, LinePattern):
            return self.line_pattern.fields
        return self.fields

    def parse(self, line: str) -> Sequence[str] | None:
        """Return the texts of one line's fields, or None for a header, or raise `Unparsable`."""
        if not isinstance(self.line_pattern, LinePattern):
            raise NotImplementedError
        fields = self.line_pattern.parse(line)
        if fields is None:
            raise Unparsable("the pattern does not match")
        return fields

    def block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        """Override to parse many lines at once. Return a function, or None if there is none.

        The function takes the bytes of whole lines. It returns a list of texts for each position in
        `wanted`, with what `parse` gives for each line. It returns None to leave the whole block to
        `parse`, and puts None in its first list to leave one line. It must leave every line that is
        blank, that `parse` would reject, skip or note, or where it would decode a TAB or line end.
        """
        return None

    def read(self, lines: Iterator[str]) -> Iterator[Sequence[str] | Unparsable | None]:
        """Override in place of `parse` when a record may span lines.

        Each item yielded accounts for the lines taken since the one before: a record, an
        `Unparsable`, or None for blank and header lines. It may read one line ahead.
        """
        for line in lines:
            try:
                yield self.parse(line) if line or self.verbatim else None
            except Unparsable as reason:
                yield reason

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Override to let a file be split among tasks, though the format is not `splittable`.

        It is called for each place to cut, in order, with lazy blocks of whole lines: `before` has
        those since the last cut, and `after` those from the place on. Return how many lines of
        `after` precede the start of a record, and the `split_state` for the task that starts there,
        which must pickle. Return None to leave the rest of the file whole.
        """
        return None

    def read_bytes(self, chunks: Iterator[bytes]) -> Iterator[Sequence[str]]:
        """Override in place of `parse` for files that are not lines of text. Yield the records.

        `chunks` has one whole file as it is stored, even if that is compressed.
        """
        raise NotImplementedError

    def note(self, message: str) -> None:
        """Tell the user something about a line. Each message is shown once, with a count."""
        self.notes[message] += 1

    @cached_property
    def notes(self) -> Counter[str]:
        """How often each message was given to `note`."""
        return Counter()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The fields that every record must have: the `field_names` of all files together."""
        return tuple(self.field_names(iter(())))

    # The methods below are internal, for the built-in formats.

    def detect_formats(
        self,
        samples: Iterable[tuple[str, Sequence[str]]],
        installed: "Sequence[type[Importer]]",
        fields: Collection[str] = (),
    ) -> "Mapping[str, Importer | MRError]":
        """Override to give each file its own importer, or the error that says why it has none.

        `samples` has each file's name and first lines, and `fields` those that the job names.
        The first installed importer that overrides this also detects formats when none is named.
        """
        raise NotImplementedError

    def dated(self, timestamp: str) -> str:
        """Return a text of a wrapper's field `timestamp`, with the year if it lacks one."""
        return timestamp

    def record_parser(self, wanted: Sequence[int]) -> RecordParser | None:
        """Override, with `record_start` and `join_lines`, to parse many multi-line records at once.

        It is for a `read` that joins each line which `parse` refuses to the record before.
        """
        return None

    def entry_parser(self, wanted: Sequence[int]) -> EntryParser | None:
        """Override to parse many records at once, where `read` does more than to join lines.

        If `read` looks ahead, the parser gets the lines from one `record_start` to another, and
        takes all or none. Otherwise it gets those after an item, unless `inside_record` is set.
        """
        return None

    def join_lines(self, record: Sequence[str], further: str) -> Sequence[str]:
        """Return a record with its further lines, each of which has a LF before it."""
        raise NotImplementedError

    def conversion_hint(self, text: str) -> str:
        """Return advice on a field's text that a job could not convert, or an empty string."""
        return ""


def reads_by_line(importer: Importer) -> bool:
    """Tell whether an importer has the plain `read`, which calls `parse` for each line."""
    return getattr(importer.read, "__func__", None) is Importer.read


def block_parser_of(importer: Importer, wanted: Sequence[int]) -> BlockParser | None:
    """Return the block parser that an importer offers, itself or through its `line_pattern`.

    An importer of tables has a method `table_for(block)` instead, which returns a `Table` or None.
    It may have its own `read`, if that does not look ahead, and is told of `lines_passed_over`.
    """
    table_for = capability(importer, "table_for", _READING_METHODS)
    if table_for and not importer.looks_ahead:
        return TableParser(table_for, wanted)
    if not reads_by_line(importer):
        return None
    offer = capability(importer, "block_parser", _READING_METHODS)
    parser: BlockParser | None = offer(wanted) if offer else None
    if parser is not None or importer.verbatim:
        return parser
    pattern = capability(importer, "line_pattern", _READING_METHODS)
    if not isinstance(pattern, LinePattern) or not pattern.gives(importer.names):
        return None
    return pattern.block_parser(wanted)


def record_parser_of(importer: Importer, wanted: Sequence[int]) -> RecordParser | None:
    """Return the parser of multi-line records that an importer offers."""
    offer = capability(importer, "record_parser", _READING_METHODS)
    parser: RecordParser | None = offer(wanted) if offer else None
    return parser


def entry_parser_of(importer: Importer, wanted: Sequence[int]) -> EntryParser | None:
    """Return the parser of entries that an importer offers."""
    offer = capability(importer, "entry_parser", _READING_METHODS)
    parser: EntryParser | None = offer(wanted) if offer else None
    return parser


def table_delimiter_of(importer: Importer) -> str:
    """Return the delimiter that an importer declares for its tables, or an empty text."""
    return capability(importer, "table_delimiter", _READING_METHODS) or ""


class Preset(NamedTuple):
    """What a format file adds to an importer, besides its options."""

    name: str = ""
    # For each further field, the field whose text it has.
    aliases: dict[str, str] = {}
    # Whether the file is the user's own, which detection prefers.
    is_own: bool = False

    @classmethod
    def of(cls, importer: Importer) -> "Preset":
        """Return an importer's preset, which is empty unless it came from a format file."""
        found: Preset = getattr(importer, "_mr_preset", cls())
        return found


def apply_preset(importer: Importer, saved: Preset) -> None:
    """Mark an importer as made from a format file, for `Format.of` to find."""
    preset(importer, "_mr_preset", saved)


class Format(NamedTuple):
    """An importer's class and options: what is needed to make it again in another process."""

    importer: type[Importer]
    options: dict[str, Any]
    # What the option `unwrap` names.
    wrapper: "Format | None" = None
    preset: Preset = Preset()

    @classmethod
    def of(cls, importer: Importer) -> "Format":
        """Return the format that makes importers like this one."""
        kind = type(importer)
        members = (member for base in kind.__mro__ for member in vars(base).values())
        own = {member.name for member in members if type(member) is _OwnAttribute}
        fields = (field for field in attrs.fields(kind) if field.init and field.name not in own)
        options = {field.alias: getattr(importer, field.name) for field in fields}
        return cls(kind, options, preset=Preset.of(importer))

    @property
    def name(self) -> str:
        """The name that the user knows it by: its format file's, or else its importer's."""
        return self.preset.name or self.importer.name

    @property
    def unwraps(self) -> str:
        """The name of the wrapper, unless `unwrap` is an option of the importer's own."""
        return self._shared_option("unwrap")

    @property
    def is_binary(self) -> bool:
        """Whether the importer takes a file's bytes, and not its lines."""
        return self.importer.read_bytes is not Importer.read_bytes

    @property
    def file_fields(self) -> tuple[str, ...]:
        """The hidden fields that each record gets from its file, after the importer's own."""
        time_format = self._shared_option("time_format")
        lacks_year = time_format and not re.search(_YEAR_CODE, time_format.replace("%%", ""))
        return (FILE_DATE,) if lacks_year else ()

    def _shared_option(self, name: str) -> str:
        """Return an option of all importers, or nothing if this one has redefined it."""
        shared, own = attrs.fields_dict(Importer)[name], attrs.fields_dict(self.importer)[name]
        return str(self.options.get(name, "")) if own.metadata == shared.metadata else ""

    def __str__(self) -> str:
        """Write the format as a SPEC."""
        defaults = {field.alias: field.default for field in attrs.fields(self.importer)}
        options = {k: v for k, v in self.options.items() if v != defaults[k]}
        if self.preset.name:
            # The file says the rest. Detection adds nothing but a wrapper.
            options = {"unwrap": self.unwraps} if self.unwraps else {}
        given = ", ".join(f"{k}={v!r}" for k, v in options.items())
        return f"{self.name}({given})" if given else self.name

    def build(self, names: tuple[str, ...] | None = None) -> Importer:
        """Make an importer, for an input whose columns have these `names` if they are known."""
        importer = self.importer(**self.options)
        if names is not None:
            preset(importer, "names", tuple(n for n in names if n not in _ADDED_FIELDS))
        if self.preset != Preset():
            apply_preset(importer, self.preset)
            pairs = self.preset.aliases.items()
            aliases = [Derived(name, (source,), str, alias=True) for name, source in pairs]
            preset(importer, "derived", [*aliases, *importer.derived])
        return importer

    def is_splittable(self, names: tuple[str, ...] | None = None) -> bool:
        """Tell whether a task may start reading in the middle of a file."""
        if self.is_binary:
            return False
        # Only in UTF-8 can a reader be trusted to start at any line.
        within = self.options["encoding"] == "utf-8" and self.build(names).splittable
        return within and (self.wrapper is None or self.wrapper.is_splittable())
