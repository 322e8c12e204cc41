"""The one reader of datasets, above all stores: from a path that a user names to its splits."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from mrcore.errors import MRError, printable
from mrcore.model import wire
from mrcore.storage.manifest import (
    COMMITTED,
    SCHEMA,
    SUCCESS,
    Manifest,
    is_hidden_match,
    is_part,
    unpacked_name,
)
from mrcore.storage.splits import PipeStore, Split
from mrcore.storage.stores import Store, StoredFile
from mrcore.streaming.plan import Layout
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.reading import PartFormat

STDIN = "-"
_WAY_OUT = f'Restore it; or to read the parts that there are, remove "parts" from {SCHEMA}.'


# A shell turns `logs/part-*` into thousands of paths, which all have one manifest.
_parsed = lru_cache(maxsize=4)(Manifest.from_json)


def read_manifest(store: Store, directory: str) -> Manifest | None:
    found = store.find(posixpath.join(directory, SCHEMA)) or []
    read = [Manifest.from_json(stream.read(), found[0].path) for stream in store.open_each(found)]
    return read[0] if read else None


def list_splits(store: Store, path: str, warn: Callable[[str], None]) -> list[Split]:
    """One split for each file: nothing hidden, and of a dataset only its parts."""
    if path == STDIN:
        return [Split(PipeStore(0), StoredFile("stdin", 0))]
    if (found := store.find(path)) is None:
        where = f" (in {os.getcwd()})" if store.name == "file" else ""
        raise MRError(f"there is no input {printable(path)}{where}")
    named, paths = f"{path}/{store.qualify(path)}", {file.path for file in found}
    visible = {each for each in paths if not is_hidden_match(each, named)}
    datasets, whole = _datasets(store, found, visible, named)
    visible.update(f"{d}/{part.name}" for d in whole for part in datasets[d].parts or ())

    members: dict[str | None, list[StoredFile]] = defaultdict(list)
    for file in (file for file in found if file.path in visible):
        members[_dataset_of(file.path, whole, datasets)].append(file)
    splits = {file.path: _plain(store, file) for file in members[None]}
    for directory, manifest in datasets.items():
        if directory in whole and manifest.parts is None and f"{directory}/{SUCCESS}" not in paths:
            warn(f"{directory} has no {SUCCESS}, so it may lack some of its parts")
        own = _parts(store, directory, manifest, members[directory], directory in whole, warn)
        splits.update((split.file.path, split) for split in own)

    if not splits:
        warn(f"there are no files in {path}")
    elif members[None] and len(members[None]) < len(splits):
        warn(f"{path} holds the dataset {min(datasets)} too, which is also read")
    return [splits[file.path] for file in found if file.path in splits]


def _datasets(
    store: Store, found: list[StoredFile], visible: set[str], named: str
) -> tuple[dict[str, Manifest], set[str]]:
    """The manifests behind some files, by directory; and the datasets that are there whole."""
    schemas = {
        directory: file
        for file in found
        for directory, name in [posixpath.split(file.path)]
        if name == SCHEMA and file.path not in visible and not is_hidden_match(directory, named)
    }
    # One that lies inside another is only a stray of that one.
    whole = {directory for directory in schemas if _dataset_of(directory, schemas, ()) is None}
    files = [schemas[directory] for directory in sorted(whole)]
    parts = [path for path in visible if _may_be_part(path) and not _dataset_of(path, whole, ())]
    for directory in sorted({*map(posixpath.dirname, parts), *map(_home_of, parts)}):
        files += store.find(posixpath.join(directory, SCHEMA)) or ()
    opened = zip(store.open_each(files), files, strict=True)
    return {posixpath.dirname(f.path): _parsed(s.read(), f.path) for s, f in opened}, whole


def _may_be_part(path: str) -> bool:
    return posixpath.basename(path).startswith("part-")


def _home_of(part: str) -> str:
    """The directory of the dataset that a part would belong to."""
    directory = posixpath.dirname(part)
    return re.sub(rf"(?:(?:^|/){COMMITTED}[^/]*)?(?:(?:^|/)[^/=]+=[^/]*)?$", "", directory, count=1)


def _dataset_of(path: str, whole: Collection[str], datasets: Collection[str]) -> str | None:
    """The outermost dataset that holds a file."""
    directory, holder = posixpath.dirname(path), None
    if _may_be_part(path):
        home = _home_of(path)
        holder = directory if directory in datasets else home if home in datasets else None
    while whole and directory != (parent := posixpath.dirname(directory)):
        holder, directory = directory if directory in whole else holder, parent
    return holder


def _plain(store: Store, file: StoredFile) -> Split:
    return (
        Split(store, file) if file.size >= 0 else Split(PipeStore(file.path), file._replace(size=0))
    )


def _parts(
    store: Store,
    directory: str,
    manifest: Manifest,
    files: list[StoredFile],
    whole: bool,
    warn: Callable[[str], None],
) -> Iterator[Split]:
    listed = {unpacked_name(part.name): part for part in manifest.parts or ()}
    copies: dict[str, list[StoredFile]] = defaultdict(list)
    strays = []
    for file in files:
        name = file.path[len(directory) :].lstrip("/")
        belongs = is_part(name) if manifest.parts is None else unpacked_name(name) in listed
        if belongs:
            copies[unpacked_name(name)].append(file)
        elif whole or is_part(name):
            strays.append(file.path)
        else:
            yield Split(store, file)
    if strays:
        more = f" (and {len(strays) - 1:,} more)" if strays[1:] else ""
        warn(f"{strays[0]}{more} is no part of its dataset, and is not read")
    if whole and (missing := listed.keys() - copies.keys()):
        raise MRError(f"{directory}/{listed[min(missing)].name} is missing. {_WAY_OUT}")

    header = manifest._replace(parts=None)
    for name, (file, *others) in copies.items():
        if others:
            raise MRError(f"{file.path} and {others[0].path} are one part twice; remove one")
        part = listed.get(name)
        as_written = part and file.path.endswith(part.name)
        if part and as_written and part.size not in (None, file.size):
            raise MRError(
                f"{file.path} is cut short or changed: it has {file.size:,} bytes, not the"
                f" {part.size:,} that were written. {_WAY_OUT}"
            )
        # Where the spans start is not known in a part that was compressed by hand.
        part = part and (part if as_written else part._replace(spans=None))
        yield Split(store, file, manifest=header, part=part, records=part and part.records)


def read_records(
    splits: Sequence[Split], part_format: Callable[[str], PartFormat]
) -> Iterator[bytes]:
    """Whole files of TSV or of a dataset, as blocks of lines."""
    task = RecordReader().task
    for store, grouped in groupby(splits, lambda split: split.store):
        group = [split for split in grouped if split.size or split.is_pipe]
        for stream, split in zip(store.open_each([s.file for s in group]), group, strict=True):
            manifest = split.manifest
            layout = Layout(manifest.columns if manifest else (), named=bool(manifest))
            if manifest and manifest.part_format != "tsv":
                wanted = range(len(layout.names))
                for batch in part_format(manifest.part_format).read(split, layout, wanted, task):
                    rows = zip(*batch.cut(wanted)[0].columns.values(), strict=True)
                    yield wire.encode(wire.join_rows(rows))
                continue
            for member in split.members_of(stream, task.block_size, task.advance, False):
                for block in split.text_of(member, layout).blocks:
                    yield block if block.endswith(b"\n") else block + b"\n"
