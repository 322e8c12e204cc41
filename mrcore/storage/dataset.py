"""A dataset: a directory of part files, with `_schema.json` and `_SUCCESS`."""

import json
import os
import re
from typing import Any, NamedTuple

from mrcore.errors import MRError
from mrcore.storage.files import ARCHIVE_SUFFIXES, open_file

VERSION = 1
SCHEMA = "_schema.json"
SUCCESS = "_SUCCESS"
REJECTED = "_rejected"
STAGES = "_stages"
LEDGER = "_sources.json"

# A user may compress the parts.
_PART = re.compile(rf"part-([0-9]{{5,}})(?:{'|'.join(map(re.escape, ARCHIVE_SUFFIXES))})?")


class DatasetSchema(NamedTuple):
    names: tuple[str, ...]
    # The name, distribution and options of the importer, if one wrote the dataset.
    importer: dict[str, Any] | None = None

    def to_json(self) -> str:
        fields = [{"name": name} for name in self.names]
        document = {"version": VERSION, "fields": fields, "importer": self.importer}
        return json.dumps(document, indent=2) + "\n"

    @classmethod
    def from_json(cls, data: bytes, path: str) -> "DatasetSchema":
        try:
            document = json.loads(data)
            if document["version"] > VERSION:
                raise MRError(
                    f"{path} has format version {document['version']}, but this MRToolkit reads"
                    f" up to {VERSION}. Upgrade it."
                )
            names = tuple(field["name"] for field in document["fields"])
            importer = document.get("importer")
            if not names or not all(isinstance(name, str) for name in names):
                raise ValueError("it must name at least one field")
            if importer is not None and not isinstance(importer["name"], str):
                raise ValueError("its importer has no name")
        except (ValueError, KeyError, TypeError) as error:
            problem = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise MRError(f"{path} is not a dataset's schema: {problem}") from None
        return cls(names, importer)


def part_name(number: int) -> str:
    return f"part-{number:05d}"


def is_part(name: str) -> bool:
    return _PART.fullmatch(name) is not None


def part_number(path: str) -> int:
    match = _PART.fullmatch(os.path.basename(path))
    return int(match[1]) if match else -1


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def is_hidden_match(path: str, glob: str) -> bool:
    """Whether a wildcard led to a hidden name, or through one."""
    return any(map(is_hidden, set(path.split("/")) - set(glob.split("/"))))


def is_ours(name: str) -> bool:
    """Whether an entry of a dataset may be deleted with it. Hadoop and macOS add their own."""
    name = re.sub(r"^\.(.+)\.crc$", r"\1", name)
    return is_part(name) or name in (SCHEMA, SUCCESS, REJECTED, STAGES, LEDGER, ".DS_Store")


def name_order(name: str) -> tuple[int, str]:
    return (part_number(name), name)


def read_schema(directory: str) -> DatasetSchema | None:
    path = os.path.join(directory, SCHEMA)
    if not os.path.exists(path):
        return None
    with open_file(path) as file:
        return DatasetSchema.from_json(file.read(), path)


def seal(directory: str, schema: DatasetSchema) -> None:
    """Complete a directory of part files."""
    if not parts(directory):
        open(os.path.join(directory, part_name(0)), "wb").close()
    with open(os.path.join(directory, SCHEMA), "w", encoding="utf-8") as file:
        file.write(schema.to_json())
    open(os.path.join(directory, SUCCESS), "wb").close()


def parts(directory: str) -> list[str]:
    names = sorted(filter(is_part, os.listdir(directory)), key=name_order)
    return [os.path.join(directory, name) for name in names]
