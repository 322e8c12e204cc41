import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from mrcore import Unparsable
from mrcore.importer import Format


@dataclass
class Imported:
    """What an importer made of some files. Records hold their derived fields too."""

    names: tuple[str, ...]
    records: list[dict[str, object]] = field(default_factory=list)
    rejects: list[str] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    # How many lines went into records, into rejects, and into neither.
    lines: Counter[str] = field(default_factory=Counter)

    def values(self, *names):
        return [tuple(record[name] for name in names) for record in self.records]

    def column(self, name):
        return [record[name] for record in self.records]

    @property
    def rows(self):
        return self.values(*self.names)


def _import(importer, *files):
    """Drive an importer as the engine does. A file is a path, a text or a list of lines."""
    options = json.loads(json.dumps(Format.of(importer).options))
    format = Format(type(importer), options)
    contents = [_lines(file) for file in files]
    found = (name for lines in contents for name in format.build().field_names(iter(lines)))
    result = Imported(tuple(dict.fromkeys(found)))
    derived = format.derived(result.names).values()
    for lines in contents:
        reader, taken = format.build(result.names), []
        for item in reader.read(taken.append(line) or line for line in lines):
            if isinstance(item, Unparsable):
                result.rejects.append(str(item))
                result.lines["rejected"] += len(taken)
            elif item is None:
                result.lines["skipped"] += len(taken)
            else:
                assert {type(text) for text in item} <= {str}
                record = dict(zip(result.names, item, strict=True))
                for name, needs, function in derived:
                    record[name] = function(*(record[need] for need in needs))
                result.records.append(record)
                result.lines["read"] += len(taken)
            taken.clear()
        result.notes += reader.notes
    return result


def _lines(file):
    if isinstance(file, Path):
        file = file.read_bytes().decode("utf-8", "surrogateescape")
    if isinstance(file, str):
        file = file.removesuffix("\n").split("\n") if file else []
    return [line.removesuffix("\r") for line in file]


def _mr(*arguments):
    command = [sys.executable, "-m", "mrcore", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="surrogateescape", timeout=120
    )


@pytest.fixture(scope="session")
def imported():
    return _import


@pytest.fixture(scope="session")
def mr():
    return _mr


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"
