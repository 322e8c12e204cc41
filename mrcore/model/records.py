"""Records, and the schemas that give their fields names and types."""

import keyword
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from mrcore.errors import UnknownField, UsageError, unknown
from mrcore.model import wire
from mrcore.model.field_types import reader_of

Converter = Callable[[str], Any]
Fields = Sequence[str] | Mapping[str, Converter]

MISSING = ("", "-")


class Record:
    """One record. A field is `record.name`, `record["any name"]` or `record[0]`.

    It equals the tuple of its values.
    """

    # A reducer's records keep their whole line and their place in `order`, for `sort_key`.
    __slots__ = ("_mr_order", "_mr_row")
    # The attribute of each field, by name and by position. The prefix keeps clear of fields' names.
    _mr_attributes: ClassVar[dict[str | int, str]]
    _mr_names: ClassVar[tuple[str, ...]]

    def __getitem__(self, field: str | int) -> Any:
        return getattr(self, self._mr_attribute(field), None)

    def __setitem__(self, field: str | int, value: object) -> None:
        setattr(self, self._mr_attribute(field), value)

    def _mr_attribute(self, field: str | int) -> str:
        if attribute := self._mr_attributes.get(field):
            return attribute
        if isinstance(field, str):
            raise KeyError(unknown("field", field, self._mr_names))
        raise IndexError(f"no field {field!r} in a record of {len(self)}")

    def keys(self) -> tuple[str, ...]:
        """Return the names, for `dict(record)`. A field named `keys` hides this; see `as_dict`."""
        return self._mr_names

    def __len__(self) -> int:
        return len(self._mr_names)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, self._mr_names)

    def __eq__(self, other: object) -> bool:
        return tuple(self) == tuple(other) if isinstance(other, Record | tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"Record({', '.join(f'{name}={self[name]!r}' for name in self._mr_names)})"

    def __reduce__(self) -> tuple[Any, ...]:
        slots = {*Record.__slots__, *self._mr_attributes.values()}
        state = {slot: getattr(self, slot) for slot in slots if hasattr(self, slot)}
        return _empty_record, (self._mr_names,), (None, state)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: object) -> None: ...


def _empty_record(names: tuple[str, ...]) -> Record:
    return record_class(names)()


def attribute_names(names: Sequence[str]) -> list[str]:
    """Return each field's attribute: its name if that is safe in source code, or a number."""
    return [name if _is_attribute(name) else f"_mr_{i}" for i, name in enumerate(names)]


def _is_attribute(name: str) -> bool:
    import unicodedata

    return (
        name.isidentifier()
        and not keyword.iskeyword(name)
        and not name.startswith(("__", "_mr_"))
        and unicodedata.is_normalized("NFKC", name)
    )


@lru_cache(maxsize=1024)
def record_class(names: tuple[str, ...]) -> type[Record]:
    """Return the subclass of `Record` that has a slot for each of these fields."""
    slots = attribute_names(names)
    attributes: dict[str | int, str] = {}
    for position, (name, slot) in enumerate(zip(names, slots, strict=True)):
        for key in (name, position, position - len(names)):
            attributes[key] = slot
    # attrs would give `time` and `_time` one alias.
    fields = {slot: attrs.field(alias=f"_{i}") for i, slot in enumerate(slots)}
    body = {"_mr_names": names, "_mr_attributes": attributes}
    # `Record` has its own equality, repr and pickling, and a record starts with no field set.
    options: dict[str, Any] = {
        "init": False,
        "eq": False,
        "repr": False,
        "getstate_setstate": False,
        "weakref_slot": False,
    }
    return attrs.make_class("Record", fields, (Record,), body, slots=True, **options)


def make_record(names: tuple[str, ...], values: Iterable[object]) -> Record:
    record = record_class(names)()
    for name, value in zip(names, values, strict=False):
        record[name] = value
    return record


def as_dict(record: Record) -> dict[str, Any]:
    """Return a record's values by name."""
    return dict(zip(record._mr_names, record, strict=True))


def texts(record: Record) -> tuple[str, ...]:
    """Return every field of a reducer's record, declared or not, as the text that was emitted."""
    if (row := getattr(record, "_mr_row", None)) is not None:
        return tuple(row)
    return tuple(map(wire.text_of, record))


def sort_key(record: Record) -> bytes:
    """Return the bytes that order a record in its group: by `order`, and then by its line."""
    return wire.encode(getattr(record, "_mr_order", "") + "\t".join(texts(record)))


def checked_names(names: object, owner: str) -> tuple[str, ...]:
    """Return a declaration of field names as a tuple, or raise UsageError that names `owner`."""
    if isinstance(names, str):
        raise UsageError(f"{owner} is a string; write a tuple of names, as in ({names!r},)")
    if not isinstance(names, Sequence | Mapping) or not all(isinstance(n, str) for n in names):
        raise UsageError(f"{owner} must be a tuple of names, not {names!r}")
    if len(set(names)) < len(names):
        ((twice, _),) = Counter(list(names)).most_common(1)
        raise UsageError(f"{owner} names {twice!r} twice")
    return tuple(names)


def unique_names(names: Iterable[str]) -> tuple[str, ...]:
    """Return the names with each repeat numbered, with the first free of `_2`, `_3` and so on."""
    wanted = list(names)
    taken = set(wanted)
    # For each name so far, the highest number that it has been given.
    copies: dict[str, int] = {}
    unique = []
    for name in wanted:
        candidate = name
        while name in copies and candidate in taken:
            copies[name] += 1
            candidate = f"{name}_{copies[name]}"
        copies.setdefault(name, 1)
        taken.add(candidate)
        unique.append(candidate)
    return tuple(unique)


class Schema:
    """A `fields` declaration, checked: the names, and the converters of those that are not text."""

    def __init__(self, fields: Fields, owner: str = "fields") -> None:
        self.names = checked_names(fields, owner)
        self.converters: dict[str, Converter] = {}
        if isinstance(fields, Mapping):
            self.converters = {
                name: reader_of(kind) for name, kind in fields.items() if kind is not str
            }
        for name, convert in self.converters.items():
            if not callable(convert):
                raise UsageError(f"{owner} gives {name!r} the converter {convert!r}; try int")


class Names(tuple[str, ...]):
    """The stored fields of a component's input, as `bind` gets them.

    Columns with no names are `field0`, `field1` and so on, with no upper end. An empty input has
    no columns, and any name may be picked from it.
    """

    named: bool
    # Columns that follow the stored fields, and that only derived fields read.
    hidden: tuple[str, ...] = ()
    _find_derived: Callable[[], Iterable[str]]
    # The derived fields that `pick` was asked for, which bind by name even where others do not.
    _picked: set[str]

    def __new__(
        cls,
        stored: Iterable[str] = (),
        named: bool = True,
        find_derived: Callable[[], Iterable[str]] = tuple,
    ) -> "Names":
        self = super().__new__(cls, stored)
        self.named = named
        self._find_derived = find_derived
        self._picked = set()
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Names, (tuple(self), self.named, partial(tuple, self._find_derived()))

    @property
    def derived(self) -> tuple[str, ...]:
        """The derived fields that can be picked. They are looked up late, as that loads plugins."""
        return tuple(name for name in self._find_derived() if not name.startswith("_"))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self)}

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._positions

    def position(self, field: int | str) -> int:
        """Return the position of a stored field that is given by name or by number."""
        if isinstance(field, int):
            if field < 0 or (self.named and field >= len(self)):
                raise UsageError(
                    f"there is no field {field}: counting from 0, the input has {', '.join(self)}"
                )
            return field
        if not self.named and (numbered := re.fullmatch("field([0-9]+)", field)):
            return int(numbered[1])
        if field not in self:
            hint = "" if self.named else " The input has no names; raw logs need --format."
            raise UnknownField(unknown("field", field, (*self, *self.derived)) + hint, field)
        return self._positions[field]

    def pick(self, field: int | str) -> str:
        """Return the name of a stored or derived field that is given by name or by number."""
        if (
            isinstance(field, str)
            and field not in self
            and (not self or field in self._find_derived())
        ):
            self._picked.add(field)
            return field
        position = self.position(field)
        return self[position] if self.named else f"field{position}"

    def span(self, start: int | str, count: int) -> tuple[str, ...]:
        """Return the names of `count` neighbouring fields, from `start` on."""
        first = self.position(start) if count else 0
        return tuple(self.pick(position) for position in range(first, first + count))
