import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import attrs
import pytest
from click.testing import CliRunner

from mr_fields import requests, times
from mrcore import TZ, MRError, Noted, Unparsable
from mrcore.cli.app import cli
from mrcore.wording import Command, reworded, worded_for


@dataclass
class Imported:
    """What an importer made of some files. Records hold their derived fields too."""

    names: tuple[str, ...]
    records: list[dict[str, object]] = field(default_factory=list)
    rejects: list[str] = field(default_factory=list)
    notes: Counter[str] = field(default_factory=Counter)
    # The notes of derived fields.
    warnings: Counter[str] = field(default_factory=Counter)
    # How many lines went into records, into rejects, and into neither.
    lines: Counter[str] = field(default_factory=Counter)

    def values(self, *names):
        return [tuple(record[name] for name in names) for record in self.records]

    def column(self, name):
        return [record[name] for record in self.records]

    @property
    def rows(self):
        return self.values(*self.names)


def _import(importer, *files, **settings):
    """Read files as `mr import` would, with its wording of any advice about options."""
    flags = frozenset(f"--{field.name.replace('_', '-')}" for field in attrs.fields(type(importer)))
    with worded_for(Command("mr import", importer.name, flags)):
        try:
            result = _read(importer, *files, **settings)
        except MRError as error:
            error.args = (reworded(str(error)),)
            raise
        result.rejects = list(map(reworded, result.rejects))
        result.notes = Counter({reworded(note): n for note, n in result.notes.items()})
        result.warnings = Counter({reworded(note): n for note, n in result.warnings.items()})
    return result


def _read(importer, *files, tz="UTC", modified=None):
    """Drive an importer as the engine does. A file is a path, a text or a list of lines."""
    options = json.loads(json.dumps(attrs.asdict(importer, filter=lambda field, _: field.init)))

    def build(**state):
        copy = type(importer)(**options)
        vars(copy).update(state)
        return copy

    contents = [_lines(file) for file in files]
    found = (name for lines in contents for name in build().field_names(iter(lines)))
    columns = tuple(dict.fromkeys(found))
    result = Imported(tuple(name for name in columns if not name.startswith("_mr_")))
    derived = _derived(build(names=columns))
    for lines in contents:
        reader = build(names=columns, file_modified=modified)
        for item, count in _items(reader, lines):
            if isinstance(item, Unparsable):
                result.rejects.append(str(item))
                result.lines["rejected"] += count
            elif item is None:
                result.lines["skipped"] += count
            else:
                assert {type(text) for text in item} <= {str}
                record = dict(zip(columns, item, strict=True))
                _derive(record, derived, {TZ: tz}, result.warnings)
                result.records.append(record)
                result.lines["read"] += count
        result.notes += reader.notes
    return result


def _items(reader, lines):
    """Each item, with the number of lines that it accounts for."""
    taken, ended = [], []

    def feed():
        for line in lines:
            taken.append(line)
            yield line
        ended.append(True)

    for item in reader.read(feed()):
        count = len(taken) - bool(reader.looks_ahead and not ended)
        del taken[:count]
        yield item, count
    if any(taken):
        yield Unparsable("the file ends inside a record"), len(taken)


def _derived(importer):
    """The fields on offer, each after those that it needs."""
    offers = [*importer.derived]
    for plugin in (times, requests):
        offers += plugin.mr_fields(stored=importer.names, importer=importer)
    usable = {}

    def resolve(name, above):
        if name == TZ or name in importer.names or name in usable:
            return True
        for offer in offers if name not in above else ():
            if offer.name == name and all(resolve(need, (*above, name)) for need in offer.needs):
                usable[name] = offer
                return True
        return False

    for offer in offers:
        resolve(offer.name, ())
    return usable.values()


def _derive(record, derived, settings, warnings):
    for name, needs, function in derived:
        value = function(*(settings.get(need) or str(record[need]) for need in needs))
        if isinstance(value, Noted):
            warnings[value.note] += 1
            value = value.value
        record[name] = value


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
def command():
    """Like `mr`, but in this process."""
    return lambda *words: CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"
