"""Partition directories named `FIELD=VALUE`, as Hive writes them."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import partial

from mrcore import Derived, encode
from mrcore.model.derived import FILE

_EMPTY = "__HIVE_DEFAULT_PARTITION__"
# What Hive escapes, and what a shell's or Hadoop's globs or a file system would not take.
_SPECIAL = re.compile("[\0-\x1f\x7f\"#%'*/:=?\\\\{}\\[\\]^\udc80-\udcff]")
_ALL_BUT_DIGITS = re.compile("[^0-9]")
_LONGEST_NAME = 200


def directory_name(field: str, value: str, escape_all: bool = False) -> str:
    """Return the name of a partition's directory.

    With `escape_all`, no other value has a name that differs only in case or in Unicode form.
    """
    key = _escaped(field, _SPECIAL, first_too=field[0] in "_.")
    text = _escaped(value, _ALL_BUT_DIGITS if escape_all else _SPECIAL, first_too=value == _EMPTY)
    name = f"{key}={text or _EMPTY}"
    encoded = encode(name)
    if len(encoded) <= _LONGEST_NAME:
        return name
    import hashlib

    # The manifest has the whole value. The cut leaves no half of a character or of an escape.
    start = encoded[: _LONGEST_NAME - 40].decode(errors="ignore")
    start = re.sub("(?:%[89A-F].)*(?:%.?)?$", "", start)
    return f"{start}~{hashlib.sha256(encoded).hexdigest()[:32]}"


def _escaped(text: str, pattern: re.Pattern[str], first_too: bool) -> str:
    if first_too:
        return _escape(text[0]) + _escaped(text[1:], pattern, False)
    return pattern.sub(lambda match: _escape(match[0]), text)


def _escape(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        # Other tools refuse a name that does not decode to UTF-8, so they get the text \xff. The
        # escaped x keeps the directory apart from that of a value which has this very text.
        return f"%5C%78{encode(character).hex()}"
    return "".join(f"%{byte:02X}" for byte in encode(character))


class Directories:
    """Makes the partition directories of a dataset, while other tasks may be doing the same."""

    def __init__(self, root: str, fields: Sequence[str]) -> None:
        self._root, self._fields = root, fields
        # The names that each directory is known to hold.
        self._entries: dict[str, set[str]] = {}

    def make(self, values: Sequence[str]) -> str:
        """Make the directory of a partition, and return its path below the root."""
        folder = ""
        for field, value in zip(self._fields, values, strict=True):
            parent = os.path.join(self._root, folder)
            name = directory_name(field, value)
            # On a disk that ignores case, `host=A` may be taken by `host=a`.
            if not self._make_exactly(parent, name):
                name = directory_name(field, value, escape_all=True)
                os.makedirs(os.path.join(parent, name), exist_ok=True)
            folder = os.path.join(folder, name)
        return folder

    def _make_exactly(self, parent: str, name: str) -> bool:
        """Make a directory if need be, and return whether it is listed under that very name."""
        try:
            os.mkdir(os.path.join(parent, name))
        except FileExistsError:
            # To list the parent for each of its directories would take quadratic time.
            exact, swapped = (os.path.join(parent, each) for each in (name, name.swapcase()))
            if name.isascii() and os.path.isdir(exact) and not os.path.lexists(swapped):
                return True
            if name not in self._entries.get(parent, ()):
                self._entries[parent] = set(os.listdir(parent))
            return name in self._entries[parent]
        return True


def keys_of(path: str) -> dict[str, str]:
    """Return the fields and values that the directories of a file's path name."""
    if "=" not in path:
        return {}
    from urllib.parse import unquote

    pairs = (directory.split("=", 1) for directory in path.split("/")[:-1] if "=" in directory[1:])
    return {
        unquote(key): "" if value == _EMPTY else unquote(value, errors="surrogateescape")
        for key, value in pairs
    }


def key_names(paths: Iterable[str]) -> tuple[str, ...]:
    """Return the fields that the directories of any of the paths name."""
    return tuple(dict.fromkeys(key for path in paths for key in keys_of(path)))


def key_fields(names: Sequence[str]) -> list[Derived]:
    """Return derived fields that take their values from the path of a record's file."""
    return [Derived(name, (FILE,), partial(_key, name)) for name in names]


def _key(name: str, path: str) -> str:
    return keys_of(path).get(name, "")
