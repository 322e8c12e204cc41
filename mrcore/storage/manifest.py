"""A dataset: a directory of part files, with the manifest `_schema.json` and `_SUCCESS`."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mrcore.errors import MRError
from mrcore.model import wire
from mrcore.model.derived import HIDDEN

SCHEMA = "_schema.json"
SUCCESS = "_SUCCESS"
REJECTED = "_rejected"
STAGES = "_stages"
LEDGER = "_sources.json"
# A folder whose name starts so holds one commit's own files. Format version 2 may have parts in it.
COMMITTED = "_commit-"
# A user may compress the parts.
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_NEWEST_VERSION = 3
# With this key in `part_options`, an encoding says that older readers would misread its parts.
_NEEDS_VERSION = "needs_version"
# Version 0.1.0 may take a field of one of these names for the time, and then prune the dataset.
_TIMES_OF_0_1 = re.compile("_?time|@?timestamp|dt_tm|ts|epoch(_[mu]s)?", re.IGNORECASE)

_PART = re.compile(rf"part-([0-9]{{5,}})(?:{'|'.join(map(re.escape, PACKED_SUFFIXES))})?")


class Part(NamedTuple):
    """A part file's entry in the manifest."""

    # Its path below the dataset's directory.
    name: str
    # None where it is not known.
    records: int | None
    size: int | None
    # The first and the last second of its records.
    times: Sequence[int] | None = None
    # Byte ranges that can be read alone: each one's start, its records, and its times if known.
    spans: Sequence[Sequence[int]] | None = None
    # The value of the field that the dataset is partitioned by; if nested, a tuple of the values.
    key: str | tuple[str, ...] | None = None
    # The `part_options` that its task chose, until the writer has settled on those of the dataset.
    options: dict[str, Any] | None = None
    # True if a value has a TAB or a line end. See model/true_text.py for how text then lies in it.
    escaped: bool | None = None
    # 3 if older readers would misread such a part.
    needs_version: int | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        """The value of each partition field, from the outermost directory in."""
        return (self.key,) if isinstance(self.key, str) else self.key or ()


class Manifest(NamedTuple):
    """What `_schema.json` says of a dataset."""

    # With any hidden columns at the end.
    columns: tuple[str, ...]
    # The name, distribution and options of the importer, if one wrote the dataset.
    importer: dict[str, Any] | None = None
    # None if the dataset has no list.
    parts: Sequence[Part] | None = None
    part_format: str = "tsv"
    part_options: dict[str, Any] | None = None
    # The "field" that it is partitioned by, and the values of the "options" that this depends on.
    # Nested partitions have a list of those.
    partition: dict[str, Any] | list[dict[str, Any]] | None = None
    # By field, where it was declared.
    types: Mapping[str, str] = {}
    # Whether the parts hold lines of any kind, which are read as a plain file's are.
    whole_lines: bool = False
    # If it was committed in place: the id of that commit, and the name of its `_sources.json`.
    commit: str | None = None
    ledger: str | None = None

    @property
    def partition_levels(self) -> list[dict[str, Any]]:
        """The "field" and "options" of each level of directories, from the outermost in."""
        return [self.partition] if isinstance(self.partition, dict) else self.partition or []

    def _version(self) -> int:
        """Return the oldest format version whose readers read the dataset rightly."""
        if isinstance(self.partition, list) or self.whole_lines:
            return 3
        can_be_changed = self.importer or any(map(_TIMES_OF_0_1.fullmatch, self.columns))
        for part in self.parts or ():
            # An older release would append or prune, and write a manifest that lacks the flag.
            if part.escaped and can_be_changed:
                return 3
            # Older readers would compare such a key with its escaped form, and prune the part.
            if part.needs_version or (part.escaped and wire.count_separators("".join(part.keys))):
                return 3
        # A reader of version 1 knows only TSV that lies beside the manifest, named by number.
        if self.part_format == "tsv" and all(is_part(part.name) for part in self.parts or ()):
            return 1
        return 3 if (self.part_options or {}).get(_NEEDS_VERSION) == 3 else 2

    def to_json(self) -> str:
        """Return the text of `_schema.json`."""
        names, hidden = split_hidden(self.columns)
        fields = [{"name": name, "type": self.types.get(name)} for name in names]
        version = self._version()
        optional = {
            "hidden": hidden or None,
            "part_format": None if version == 1 else self.part_format,
            "part_options": self.part_options,
            "partition": self.partition,
            "whole_lines": self.whole_lines or None,
            "commit": self.commit,
            "ledger": self.ledger,
            "parts": [_present(part._asdict()) for part in self.parts or ()] or None,
        }
        document = {"version": version, "fields": list(map(_present, fields))}
        text = json.dumps(document | {"importer": self.importer} | _present(optional), indent=2)
        # A list of numbers takes one line.
        return (
            re.sub(r"\[\n[-\d,\s]+\]", lambda found: json.dumps(json.loads(found[0])), text) + "\n"
        )

    @classmethod
    def from_json(cls, data: bytes, path: str) -> "Manifest":
        """Read and check the content of `_schema.json`. `path` is for messages."""
        try:
            document = json.loads(data)
            if document["version"] > (_NEWEST_VERSION if "part_format" in document else 1):
                raise MRError(
                    f"{path} has format version {document['version']}, in a form that this"
                    " MRToolkit does not read. Upgrade it."
                )
            names = [*(field["name"] for field in document["fields"]), *document.get("hidden", ())]
            if not names or not all(isinstance(name, str) for name in names):
                raise ValueError("it must name at least one field")
            if (importer := document.get("importer")) is not None:
                _check(importer, name=str, distribution=str | None, options=dict | None)
                _check(importer, sparse=list | None)
            _check(document, part_format=str | None, parts=list | None)
            _check(document, commit=str | None, ledger=str | None)
            _check(document, part_options=dict | None, partition=dict | list | None)
            partition = document.get("partition")
            levels = [partition] if isinstance(partition, dict) else partition or []
            for level in levels:
                _check(level, field=str, options=list)
            parts = document.get("parts") and list(map(_part, document["parts"]))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise MRError(f"{path} is not a dataset's schema: {problem}") from None
        types = {f["name"]: f["type"] for f in document["fields"] if isinstance(f.get("type"), str)}
        encoding = document.get("part_format") or "tsv", document.get("part_options")
        whole_lines = document.get("whole_lines") is True
        commit = document.get("commit"), document.get("ledger")
        return cls(tuple(names), importer, parts, *encoding, partition, types, whole_lines, *commit)

    def seal(self, directory: str) -> None:
        """Write the manifest and `_SUCCESS`, and an empty part if the dataset has none."""
        manifest = self
        if self.parts == []:
            open(os.path.join(directory, part_name(0)), "wb").close()
            manifest = self._replace(parts=[Part(part_name(0), 0, 0)], part_format="tsv")
        with open(os.path.join(directory, SCHEMA), "w", encoding="utf-8") as file:
            file.write(manifest.to_json())
        open(os.path.join(directory, SUCCESS), "wb").close()


def _present(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if value is not None}


def _part(listed: dict[str, Any]) -> Part:
    _check(listed, name=str, records=int | None, size=int | None, key=str | list | None)
    _check(listed, escaped=bool | None, needs_version=int | None)
    part = Part(*map(listed.get, Part._fields))  # type: ignore[arg-type]
    if isinstance(listed.get("key"), list):
        part = part._replace(key=tuple(listed["key"]))
    if not all(isinstance(key, str) for key in part.keys):
        raise ValueError(f"the key of {part.name} is not text")
    for numbers in (part.times or (0, 0), *(part.spans or ())):
        if len(numbers) not in (2, 4) or {type(number) for number in numbers} != {int}:
            raise ValueError(f"the times or spans of {part.name} are not whole numbers")
    return part


def _check(document: dict[str, Any], **kinds: Any) -> None:
    """Raise `ValueError` unless each of these keys has a value of its type."""
    for key, kind in kinds.items():
        if not isinstance(document.get(key), kind):
            raise ValueError(f"its {key!r} cannot be {json.dumps(document.get(key))[:60]}")


def split_hidden(columns: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the visible columns, and the hidden ones that follow them."""
    shown = len(columns)
    while shown > 1 and columns[shown - 1].startswith(HIDDEN):
        shown -= 1
    return tuple(columns[:shown]), tuple(columns[shown:])


def part_name(number: int) -> str:
    return f"part-{number:05d}"


def is_part(name: str) -> bool:
    return _PART.fullmatch(name) is not None


def unpacked_name(name: str) -> str:
    """Return a part's name without the suffix of a compression."""
    return name.rpartition(".")[0] if name.endswith(PACKED_SUFFIXES) else name


def name_order(name: str) -> tuple[int, str]:
    """Return a sort key that puts parts in the order of their numbers."""
    match = _PART.fullmatch(name)
    return int(match[1]) if match else -1, name


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def is_hidden_match(path: str, glob: str) -> bool:
    """Return whether a wildcard or a directory led to a hidden name, or through one."""
    return any(map(is_hidden, set(path.split("/")) - set(glob.split("/"))))
