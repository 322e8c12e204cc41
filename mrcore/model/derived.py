"""Derived fields, which are computed from others when a job names them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

# A record's time in whole seconds since the epoch, rounded down.
TIME = "_time"
# The digits of the fraction of a second that `_time` leaves out, and the two as one number.
FRACTION = "_fraction"
EXACT_TIME = "_exact_time"
# The path of a record's input.
FILE = "file"
# A built-in field of every stage. Its texts sort, as bytes, in the order of the stage's input:
# by file as listed, and then by place in the file. They vary with the splits, but their order does
# not.
POSITION = "_position"
# Another: the text that a record was read from, as a JSON string, which has no TAB or line end.
ORIGINAL = "_original"
# Stored fields that start so are for derived fields alone: no listing or stdout has them.
HIDDEN = "_mr_"
# Stored where `time_format` lacks a year: the day in UTC on which the file last changed.
FILE_DATE = f"{HIDDEN}file_date"
# Stored by a format that works out the year of each timestamp as it reads.
YEAR = f"{HIDDEN}year"
# Stored where a record may have no time of its own: the timestamp of its line's wrapper.
WRAPPER_TIME = f"{HIDDEN}wrapper_time"


def exact_time_of(field: str) -> str:
    """Name the `_exact_time` that a mapper emits beside a field which holds the record's time."""
    return f"{EXACT_TIME} of {field}"


class Option(NamedTuple):
    """A setting that a derived field needs: `--NAME`, `NAME=` in `Job.run()`, or `MR_NAME`."""

    name: str
    help: str = ""
    default: str | None = None
    # The file is shipped with the job, and the field gets its path on that machine.
    is_file: bool = False


TZ = Option("tz", "The zone of the answer.", "UTC")


_Self = TypeVar("_Self", bound="Derived")


class _Definition(NamedTuple):
    """The three parts that a `Derived` unpacks into."""

    name: str
    needs: tuple[str | Option, ...]
    function: Callable[..., object]


class Derived(_Definition):
    """A field that is not stored: `function` computes it from the texts of its `needs`.

    `packages` names the modules that `function` imports late, so that they are shipped to a
    cluster. `requires` ends the message "NAME needs ...", for an input that lacks the needs.

    The other arguments are capabilities. They make the field faster, and change no result:

    - `vector` is `function` for many records at once. It takes a list of texts for each field
      among the needs and one text for each option, and returns a list.
    - `time_unit` is for a field of `_time` and options alone. It says that the value changes only
      when the clock passes a multiple of so many seconds: 3600 for the hour, 86400 for the month.
    - `alias` says that the field's text is always that of its one need.
    """

    help: str = ""
    packages: Sequence[str] = ()
    requires: str = ""
    vector: Callable[..., Sequence[object]] | None = None
    time_unit: int | None = None
    alias: bool = False

    def __new__(
        cls: "type[_Self]",
        name: str,
        needs: tuple[str | Option, ...],
        function: Callable[..., object],
        *,
        help: str = "",
        packages: Sequence[str] = (),
        requires: str = "",
        vector: Callable[..., Sequence[object]] | None = None,
        time_unit: int | None = None,
        alias: bool = False,
    ) -> "_Self":
        if time_unit is not None:
            fields = [need for need in needs if not isinstance(need, Option)]
            if fields != [TIME] or not isinstance(time_unit, int) or time_unit < 1:
                raise ValueError(
                    f"{name}: time_unit takes whole seconds, for a field that needs {TIME} alone"
                )
        if alias and len(needs) != 1:
            raise ValueError(f"{name}: an alias needs just one field")
        self = super().__new__(cls, name, needs, function)
        self.help = help
        self.packages = packages
        self.requires = requires
        self.vector = vector
        self.time_unit = time_unit
        self.alias = alias
        return self


class Translated(Derived):
    """A derived field that normalizes values, as `severity` turns ERROR into err.

    A stored field of the same name is not normalized, so a run that mixes the two warns.
    """


def coalesce(*texts: str) -> str:
    """Return the first text that is not empty. As a field's function, it has fast paths."""
    return next(filter(None, texts), "")


def is_coalesced(field: Derived) -> bool:
    """Tell whether a field is the first of its needs that is not empty, as an alias is too."""
    return field.alias or field.function is coalesce


class Noted(NamedTuple):
    """A derived value that the user should be warned of. Each note is shown once, with a count."""

    value: object
    note: str
