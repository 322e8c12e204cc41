"""The one reader of datasets, above all stores: from a path that a user names to its splits."""

import contextlib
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
    is_hidden,
    is_hidden_match,
    is_part,
    unpacked_name,
)
from mrcore.storage.splits import PipeStore, Split
from mrcore.storage.stores import Replaced, Store, StoredFile
from mrcore.storage.uploads import commit_id_of
from mrcore.streaming.plan import Layout
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.reading import PartFormat

STDIN = "-"
_REREADS = 4


# A shell turns `logs/part-*` into thousands of paths, which all have one manifest.
_parse_manifest = lru_cache(maxsize=4)(Manifest.from_json)


def read_manifest(store: Store, directory: str) -> Manifest | None:
    """Return the manifest of a directory, or None if it is no dataset."""
    for _ in range(_REREADS):
        with contextlib.suppress(Replaced):  # Another run has just committed.
            return _read_manifest(store, directory)
    return _read_manifest(store, directory)


def _read_manifest(store: Store, directory: str) -> Manifest | None:
    found = _find_manifest(store, directory)
    read = [Manifest.from_json(stream.read(), found[0].path) for stream in store.open_each(found)]
    return read[0] if read else None


def _find_manifest(store: Store, directory: str) -> list[StoredFile]:
    path = posixpath.join(directory, SCHEMA)
    found = store.find(path) or []
    if re.search(r"[*?[]", directory):  # The directory `out[1]` is not `out1`.
        return [file for file in found if store.qualify(file.path) == store.qualify(path)]
    return found


def list_splits(store: Store, path: str, warn: Callable[[str], None]) -> list[Split]:
    """Return one split for each file of an input: nothing hidden, and of a dataset its parts."""
    if path == STDIN:
        return [Split(PipeStore(0), StoredFile("stdin", 0))]
    found = store.find(path)
    if found is None:
        where = f" (in {os.getcwd()})" if store.name == "file" else ""
        raise MRError(f"there is no input {printable(path)}{where}")
    named = f"{path}/{store.qualify(path)}"
    paths = {file.path for file in found}
    visible = {each for each in paths if not is_hidden_match(each, named)}
    datasets, whole = _find_datasets(store, path, found, visible, named)
    visible.update(f"{d}/{part.name}" for d in whole for part in datasets[d].parts or ())
    for directory in whole:
        _require_list_of_parts(directory, datasets[directory], paths)

    files = []
    members: dict[str | None, list[StoredFile]] = defaultdict(list)
    for file in found:
        if file.path not in visible:
            continue
        directory_of_file = _dataset_of(file.path, whole, datasets)
        if directory_of_file is None:
            directory_of_file, file = _dataset_by_real_path(store, file, datasets)
        members[directory_of_file].append(file)
        files.append(file)
    for file in members[None]:
        if commit_id_of(file.path) and store.name != "file" and file.path != store.qualify(path):
            raise MRError(
                f"{printable(file.path)} is a part of a dataset that has no {SCHEMA}: the run that"
                " writes it has not finished, or that file is lost"
            )
    splits = {file.path: _plain_split(store, file) for file in members[None]}
    for directory, manifest in datasets.items():
        if directory in whole and manifest.parts is None and f"{directory}/{SUCCESS}" not in paths:
            warn(f"{directory} has no {SUCCESS}, so it may lack some of its parts")
        own = _part_splits(store, directory, manifest, members[directory], directory in whole, warn)
        splits.update((split.file.path, split) for split in own)

    if not splits:
        warn(f"there are no files in {path}")
    elif members[None] and len(members[None]) < len(splits):
        warn(f"{path} holds the dataset {min(datasets)} too, which is also read")
    return [splits[file.path] for file in files if file.path in splits]


def _find_datasets(
    store: Store, path: str, found: list[StoredFile], visible: set[str], named: str
) -> tuple[dict[str, Manifest], set[str]]:
    """Return the manifests of the listed files, by directory, and the datasets listed whole."""
    schemas = {}
    for file in found:
        directory, name = posixpath.split(file.path)
        if name == SCHEMA and file.path not in visible and not is_hidden_match(directory, named):
            schemas[directory] = file
    # One that lies inside another is only a stray of that one.
    whole = {directory for directory in schemas if _dataset_of(directory, schemas, ()) is None}
    files = [schemas[directory] for directory in sorted(whole)]
    parts = [each for each in visible if _may_be_part(each) and not _dataset_of(each, whole, ())]
    # Any manifest at or below the input's own path would have been listed with it.
    listed = (f"{path.rstrip('/')}/", f"{store.qualify(path)}/")
    for directory in sorted({home for part in parts for home in _possible_datasets(part)}):
        if not f"{directory}/".startswith(listed):
            files += _find_manifest(store, directory)
    opened = zip(store.open_each(files), files, strict=True)
    manifests = {
        posixpath.dirname(file.path): _parse_manifest(stream.read(), file.path)
        for stream, file in opened
    }
    return manifests, whole


def _may_be_part(path: str) -> bool:
    return posixpath.basename(path).startswith("part-")


def _possible_datasets(part: str) -> list[str]:
    """Return the directories that a part's manifest could be in, nearest first."""
    directories = [posixpath.dirname(part)]
    while True:
        parent, name = posixpath.split(directories[-1])
        if "=" not in name[1:] and not name.startswith(COMMITTED):
            return directories
        directories.append(parent)


def _dataset_of(path: str, whole: Collection[str], datasets: Collection[str]) -> str | None:
    """Return the outermost dataset that holds a file."""
    holder = None
    if datasets and _may_be_part(path):
        holder = next((each for each in _possible_datasets(path) if each in datasets), None)
    directory = posixpath.dirname(path)
    while whole and directory != posixpath.dirname(directory):
        if directory in whole:
            holder = directory
        directory = posixpath.dirname(directory)
    return holder


def _dataset_by_real_path(
    store: Store, file: StoredFile, datasets: dict[str, Manifest]
) -> tuple[str | None, StoredFile]:
    """Find the dataset of a part that was named through a link, or from inside its partition.

    Return it, after adding it to `datasets`, and the file under its real path. For any other
    file, return None and the file as it is.
    """
    real = store.qualify(file.path)
    if real != file.path and _may_be_part(real):
        for directory in _possible_datasets(real):
            manifest = datasets.get(directory) or read_manifest(store, directory)
            if manifest:
                datasets[directory] = manifest
                return directory, file._replace(path=real)
    return None, file


def _plain_split(store: Store, file: StoredFile) -> Split:
    if file.size < 0:
        return Split(PipeStore(file.path), file._replace(size=0))
    return Split(store, file)


def _repair_advice(directory: str) -> str:
    import shlex

    return f"`mr repair {printable(shlex.quote(directory or '.'))}` shows what can be done."


def _require_list_of_parts(directory: str, manifest: Manifest, paths: Collection[str]) -> None:
    """Refuse a dataset whose manifest lists no parts, unless their names alone tell them all."""
    if manifest.parts:
        return
    names = [path[len(directory) + 1 :] for path in paths if path.startswith(f"{directory}/")]
    parts = [n for n in names if _may_be_part(n) and (n.startswith(COMMITTED) or not is_hidden(n))]
    if manifest.parts is None and not manifest.partition:
        # The first release listed no parts, and put them all beside the manifest.
        beside = [name for name in parts if is_part(name)]
        if beside or (not parts and manifest.part_format == "tsv"):
            return
    raise MRError(f"{directory}/{SCHEMA} does not list its parts. {_repair_advice(directory)}")


def _part_splits(
    store: Store,
    directory: str,
    manifest: Manifest,
    files: list[StoredFile],
    whole: bool,
    warn: Callable[[str], None],
) -> Iterator[Split]:
    """Yield a split for each of a dataset's parts among `files`, checked against the manifest."""
    listed = {unpacked_name(part.name): part for part in manifest.parts or ()}
    copies: dict[str, list[StoredFile]] = defaultdict(list)
    strays = []
    for file in files:
        name = file.path[len(directory) :].lstrip("/")
        belongs = is_part(name) if manifest.parts is None else unpacked_name(name) in listed
        if belongs:
            copies[unpacked_name(name)].append(file)
        elif commit_id_of(name):
            continue  # Another run has yet to commit it, or to delete it.
        elif whole or is_part(name):
            strays.append(file.path)
        else:
            yield Split(store, file)
    if strays:
        more = f" (and {len(strays) - 1:,} more)" if strays[1:] else ""
        advice = f". {_repair_advice(directory)}" if any(map(_may_be_part, strays)) else ""
        warn(f"{strays[0]}{more} is no part of its dataset, and is not read{advice}")
    missing = listed.keys() - copies.keys()
    if whole and missing:
        raise MRError(
            f"{directory}/{listed[min(missing)].name} is missing. Restore it if you can;"
            f" if not, {_repair_advice(directory)}"
        )

    header = manifest._replace(parts=None)
    for name, (file, *others) in copies.items():
        if others:
            raise MRError(f"{file.path} and {others[0].path} are one part twice; remove one")
        part = listed.get(name)
        if part and not file.path.endswith(part.name):
            # Where the spans start is not known in a part that was compressed by hand.
            part = part._replace(spans=None)
        elif part and part.size not in (None, file.size):
            raise MRError(
                f"{file.path} is cut short or changed: it has {file.size:,} bytes, not the"
                f" {part.size:,} that were written. Restore it if you can;"
                f" if not, {_repair_advice(directory)}"
            )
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
                    if lines := batch.as_lines(len(wanted)):
                        yield lines[0]
                        continue
                    rows = zip(*batch.cut(wanted)[0].columns.values(), strict=True)
                    yield wire.encode(wire.join_rows(rows))
                continue
            for member in split.members_of(stream, task.block_size, task.advance, False):
                for block in split.text_of(member, layout).blocks:
                    yield block if block.endswith(b"\n") else block + b"\n"
