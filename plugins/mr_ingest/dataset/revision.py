"""Work out the next manifest of a dataset: the parts that it keeps, and those that it adds.

A `Revision` reads the old parts and writes new files in the transaction. It changes nothing in the
dataset: it ends with a `Change`, which `commit` applies.
"""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from mr_ingest.dataset.commit import Change, local_store
from mr_ingest.dataset.existing import ExistingDataset, next_part_number, read_part
from mr_ingest.dataset.lines import SMALL_PART, blocks_of, lines_in, part_number, remove_last
from mr_ingest.logs.ledger import Ledger
from mrcore.seams import Manifest, Part, Run, Split, StoredFile, Transaction, part_name
from mrcore.storage.writing import PartWriter, reserve_directories

# An encoded part is decoded to be added to, so it is small by its records and not by its bytes.
_FEW_RECORDS = 50_000
_NEAREST_ENCODING = {".gz": "gzip", ".bz2": "gzip", ".xz": "zstd", ".zst": "zstd"}
# The folder of the transaction in which added parts wait for their numbers.
_UNNUMBERED = ".mr-unnumbered"


def part_writer(
    run: Run, manifest: Manifest, encoding: str, partition_by: Sequence[str] = ()
) -> PartWriter:
    """Build the part writer for a dataset."""
    kind: type[PartWriter] = run.registry.find("parts", "part_writer").component
    return kind(run, manifest, encoding, partition_by)


class Revision:
    """Starts with the `old` parts of a dataset, and drops, rewrites and adds parts.

    Parts go by the paths of their files below the dataset. Added ones are in `encoding`, and are
    numbered from `next_number`.
    """

    def __init__(
        self,
        run: Run,
        transaction: Transaction,
        manifest: Manifest,
        encoding: str,
        old: Mapping[str, Split],
        next_number: int,
    ) -> None:
        self._run = run
        self._directory = transaction.directory
        self._scratch = transaction.scratch
        self._manifest = manifest._replace(parts=None)
        self._encoding = encoding
        self._old = old
        self._next_number = next_number
        self._writers: dict[str, PartWriter] = {}
        # All the parts of the next version. One that is kept has the very split that `old` has.
        self._parts = {name: split for name, split in old.items() if split.records}

    def drop(self, name: str) -> None:
        split = self._parts.pop(name)
        if split is not self._old.get(name):
            os.unlink(split.file.path)

    def rewrite(self, name: str, blocks: Iterable[bytes]) -> None:
        """Replace a part with one that holds these blocks of TSV, under the same number."""
        folder = _UNNUMBERED if _is_unnumbered(name) else ""
        directory = os.path.join(self._directory, folder)
        writer = self._writer(self._encoding_of(name))
        memory = self._run.settings.memory_bytes
        (part,) = writer.rewrite(self._parts[name], directory, memory, blocks)
        del self._parts[name]
        name = self._put(folder, part)
        if not part.records:
            self.drop(name)

    def reserve_directories(self) -> None:
        """Make the partitions' directories in the transaction, before tasks write in it."""
        reserve_directories(self._directory, self._old)

    def add(self, written: Manifest) -> list[str]:
        """Take in the parts that tasks wrote in the transaction, and return their names here."""
        # The tasks began with the dataset's column types, and widened those that did not fit.
        self._manifest = self._manifest._replace(part_options=written.part_options)
        self._writers.clear()
        names = []
        for part in sorted(written.parts or (), key=lambda part: part_number(part.name)):
            path = os.path.join(self._directory, part.name)
            if part.records:
                self._move(path, os.path.join(_UNNUMBERED, part.name))
                names.append(self._put(_UNNUMBERED, part._replace(options=written.part_options)))
            else:
                os.unlink(path)
        return names

    def records_of(self, names: Iterable[str]) -> Iterator[bytes]:
        """Yield the records of the named parts, as lines of TSV."""
        for name in names:
            yield from lines_in(self._blocks(name))

    def remove_records(
        self, names: Iterable[str], unwanted: Counter[bytes], key: Callable[[bytes], bytes]
    ) -> None:
        """Remove the last records with these keys from the named parts, and from `unwanted`."""
        for name in names:
            if unwanted and name in self._parts:
                path = os.path.join(self._scratch, "decoded")
                with open(path, "wb") as file:
                    file.writelines(self._blocks(name))
                if remove_last(path, unwanted, key):
                    self.rewrite(name, blocks_of(path))

    def merge_small_parts(self) -> None:
        """Join each partition's first added part to its last earlier one, if both are small."""
        added = self._unnumbered()
        earlier = sorted(self._parts.keys() - added, key=part_number)
        last = {self._entry(name).key: name for name in earlier}
        for name in added:
            before = last.pop(self._entry(name).key, None)
            if before and self._can_merge(before) and self._can_merge(name):
                self.rewrite(before, chain(self._blocks(before), self._blocks(name)))
                self.drop(name)

    def finish(self, taken: Ledger | None) -> Change:
        """Number the added parts, make all parts agree on column types, and return the change."""
        writer = part_writer(self._run, self._manifest, self._encoding)
        if writer.needs_all_records:
            self._prepare(writer)
        if not self._parts:
            # A dataset has one part at least, which the writer makes when it is given none.
            directory = os.path.join(self._directory, _UNNUMBERED)
            os.makedirs(directory, exist_ok=True)
            empty = self._writer(self._encoding).finish([], directory, lambda parts: parts)
            for part in empty.parts or ():
                self._put(_UNNUMBERED, part._replace(options=empty.part_options))
        self._number_added_parts()

        def with_settled_types(disagreeing: list[Part]) -> list[Part]:
            memory = self._run.settings.memory_bytes
            for part in disagreeing:
                (rewritten,) = writer.rewrite(self._parts[part.name], self._directory, memory)
                self._put("", rewritten)
            return [self._entry(part.name) for part in disagreeing]

        parts = [self._entry(name) for name in sorted(self._parts, key=part_number)]
        manifest = writer.finish(parts, self._directory, with_settled_types)
        removed = {name for name, split in self._old.items() if self._parts.get(name) is not split}
        if taken:
            checked = {name: size for name, size in taken.checked.items() if name not in removed}
            taken = taken._replace(checked=checked)
        return Change(manifest, taken, removed)

    def _prepare(self, writer: PartWriter) -> None:
        """Show an encoding the new records, and all of them if it then wants other options."""
        changed = [name for name, split in self._parts.items() if split is not self._old.get(name)]
        writer.prepare(chain.from_iterable(map(self._blocks, changed)))
        if any(self._entry(name).options != writer.manifest.part_options for name in self._parts):
            writer.prepare(chain.from_iterable(map(self._blocks, self._parts)))

    def _number_added_parts(self) -> None:
        """Move the added parts into their partitions, under numbers that no file has."""
        suffix = self._run.registry.part_format(self._encoding).suffix
        for number, name in enumerate(self._unnumbered(), self._next_number):
            part = self._entry(name)
            numbered = os.path.join(os.path.dirname(part.name), part_name(number) + suffix)
            self._move(self._parts.pop(name).file.path, numbered)
            self._put("", part._replace(name=numbered))
        shutil.rmtree(os.path.join(self._directory, _UNNUMBERED), ignore_errors=True)

    def _unnumbered(self) -> list[str]:
        return sorted(filter(_is_unnumbered, self._parts), key=part_number)

    def _move(self, path: str, name: str) -> None:
        target = os.path.join(self._directory, name)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.rename(path, target)

    def _put(self, folder: str, part: Part) -> str:
        """Make a file below a folder of the transaction one of the parts, and return its name."""
        name = os.path.join(folder, part.name)
        file = StoredFile(os.path.join(self._directory, name), part.size or 0)
        own = self._manifest._replace(part_options=part.options)
        self._parts[name] = Split(
            local_store(), file, manifest=own, part=part, records=part.records
        )
        return name

    def _writer(self, encoding: str) -> PartWriter:
        if encoding not in self._writers:
            self._writers[encoding] = part_writer(self._run, self._manifest, encoding)
        return self._writers[encoding]

    def _entry(self, name: str) -> Part:
        """Return a part's entry for the manifest, with the options that it was written with."""
        split = self._parts[name]
        assert split.part is not None
        assert split.manifest is not None
        return split.part._replace(options=split.manifest.part_options)

    def _blocks(self, name: str) -> Iterator[bytes]:
        return read_part(self._run, self._parts[name])

    def _encoding_of(self, name: str) -> str:
        """Return the encoding to rewrite a part in. A user may have compressed it by hand."""
        if self._manifest.part_format != "tsv":
            return self._manifest.part_format
        return _NEAREST_ENCODING.get(os.path.splitext(name)[1], "tsv")

    def _can_merge(self, name: str) -> bool:
        part = self._entry(name)
        if self._encoding_of(name) != self._encoding or (part.size or 0) >= SMALL_PART:
            return False
        return self._encoding == "tsv" or (part.records or 0) < _FEW_RECORDS


def revise(
    run: Run,
    transaction: Transaction,
    manifest: Manifest,
    encoding: str,
    old: ExistingDataset | None,
) -> Revision:
    """Start a revision of an opened dataset, or of none."""
    if old is None:
        return Revision(run, transaction, manifest, encoding, {}, 0)
    number = next_part_number(old.place)
    return Revision(run, transaction, manifest, encoding, old.splits, number)


def _is_unnumbered(name: str) -> bool:
    return name.startswith(_UNNUMBERED)
