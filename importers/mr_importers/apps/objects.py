"""What the formats share whose records bring their own keys."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import attrs

from mr_importers.apps.json_values import ABSENT, json_text, look_up
from mr_importers.columns import field_list, listed
from mr_importers.sampling import first_lines
from mrcore import Derived, Importer, Unparsable, WrongFormat, format_option

SAMPLE_RECORDS = 1000
_FIELDS = format_option(fields=...)
_MOST_FIELDS = 1000
_LONGEST_PREFIX = 200
_MOST_KEYS_NOTED = 20
# All but those that stand for bytes that are not UTF-8.
_UNWRITABLE_SURROGATES = "[\ud800-\udc7f\udd00-\udfff]"


@attrs.define(slots=False)
class Objects(Importer):
    """Records of keys and values. Subclasses write `_load`."""

    certainty = 1

    fields: tuple[str, ...] = attrs.field(
        default=(),
        converter=field_list,
        metadata={"help": "The keys to keep, as a,b.c. Default: those in a file's first lines."},
    )

    @property
    def reads_any_key(self) -> bool:  # type: ignore[override]
        return not self.fields

    @cached_property
    def derived(self) -> Sequence[Derived]:  # type: ignore[override]
        from mr_fields import vendor_fields

        return vendor_fields(self.names)

    @property
    def keys_with_synonyms(self) -> list[str]:
        """The stored fields that other records have under another key, as `message` and `msg`."""
        from mr_fields import fields_with_synonyms

        return fields_with_synonyms(self.names) if self.reads_any_key else []

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        return self.fields or _keys(self._sample(lines))

    def parse(self, line: str) -> Sequence[str]:
        return self._row(self._load(line), line)

    def _rows(self, objects: Sequence[dict[str, Any]], line: str) -> list[Sequence[str]]:
        """Return the `_row` of each of a line's objects, a column at a time if all are plain."""
        names = self.names
        has_new_keys = not self._known.issuperset(set().union(*objects))
        if not names or self.fields or has_new_keys or "\\ud" in line or "\\uD" in line:
            return [self._row(data, line) for data in objects]
        try:
            columns = [self._column(objects, name) for name in names]
        except RecursionError:
            raise Unparsable("the JSON is nested too deeply") from None
        return list(zip(*columns, strict=True))

    def _column(self, objects: Sequence[dict[str, Any]], name: str) -> list[Any]:
        values: list[Any] = list(map(dict.get, objects, repeat(name)))
        kinds = set(map(type, values))
        if all(issubclass(kind, str) for kind in kinds):
            return values if kinds == {str} else list(map(str, values))
        return [
            value if type(value) is str else self._text(data, name)
            for value, data in zip(values, objects, strict=True)
        ]

    def _row(self, data: dict[str, Any], line: str) -> Sequence[str]:
        """Return the texts of the fields of an object, which was read from this line."""
        try:
            texts = [
                value if type(value := data.get(name)) is str else self._text(data, name)
                for name in self.names
            ]
        except RecursionError:
            raise Unparsable("the JSON is nested too deeply") from None
        if not self.fields and not data.keys() <= self._known:
            self._note_lost_values(data)
        if "\\ud" in line or "\\uD" in line:
            return [re.sub(_UNWRITABLE_SURROGATES, "\ufffd", text) for text in texts]
        return texts

    def _load(self, line: str) -> dict[str, Any]:
        """Return the keys and values of one record, or raise `Unparsable`."""
        raise NotImplementedError

    def _sample(self, lines: Iterator[str]) -> Iterator[dict[str, Any]]:
        """Yield the objects in a file's first lines, and refuse a file that has none."""
        sample = [line for line in first_lines(lines, SAMPLE_RECORDS) if line.strip()]
        self.has_unseen_keys = next(lines, None) is not None
        reasons = []
        for line in sample:
            try:
                yield self._load(line)
            except Unparsable as reason:
                reasons.append(str(reason))
        if sample and len(reasons) == len(sample):
            raise WrongFormat(reasons[0] + self._advice(sample), sample)

    def _advice(self, sample: list[str]) -> str:
        """Return what to add to the refusal of a file."""
        return ""

    def _text(self, data: dict[str, Any], name: str) -> str:
        value = look_up(data, name)
        if value is ABSENT and self.fields:
            self.note(f"the key {name!r} is absent, so its field is empty")
        if value is ABSENT or value is None:
            return ""
        return str(value) if isinstance(value, str) else json_text(value)

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.names)

    def _note_lost_values(self, data: dict[str, Any]) -> None:
        """Note the values of a record that no field holds."""
        leaves = list(_leaves(data, self._known))
        if len(dict(leaves)) < len(leaves):
            shared = [name for name, count in Counter(n for n, _ in leaves).items() if count > 1]
            which = listed(shared) if len(self.notes) < _MOST_KEYS_NOTED else "others"
            self.note(f"two keys share a dotted name, and only one's value was kept: {which}")
        new = [n for n, value in leaves if n not in self._known and value not in (None, {})]
        if new:
            which = listed(new) if len(self.notes) < _MOST_KEYS_NOTED else "others"
            self.note(f"keys that are not fields were dropped (name them in {_FIELDS}): {which}")


def _keys(sample: Iterable[dict[str, Any]]) -> list[str]:
    """Return the dotted names of the values in some objects, in order of appearance."""
    has_value: dict[str, bool] = {}
    for data in sample:
        for name, value in _leaves(data):
            if name.isprintable() and name:
                has_value[name] = has_value.get(name) or value not in (None, {})
            if len(has_value) > _MOST_FIELDS:
                raise WrongFormat(f"it has over {_MOST_FIELDS} keys; choose some with {_FIELDS}")
    # A null in place of an object is not a field of its own.
    return [
        name
        for name in has_value
        if has_value[name] or not any(other.startswith(f"{name}.") for other in has_value)
    ]


def _leaves(
    data: dict[str, Any], whole: Container[str] = (), prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Give the dotted names and the values in an object. Those named in `whole` stay whole."""
    for key, value in data.items():
        name = prefix + key
        if type(value) is dict and value and len(name) < _LONGEST_PREFIX and name not in whole:
            yield from _leaves(value, whole, f"{name}.")
        else:
            yield name, value
