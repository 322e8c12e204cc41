"""The next state of a local dataset, built beside it from links to all that stays."""

import glob
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from mr_ingest.dataset.existing import ExistingDataset
from mr_ingest.dataset.lines import (
    REJECTED,
    SMALL_PART,
    add_rejects,
    blocks_of,
    part_number,
    remove_last,
)
from mr_ingest.logs import ledger
from mr_ingest.logs.ledger import Ledger
from mrcore.seams import Clock, Finisher, Manifest, Part, Run, Transaction, part_name

# An encoded part is decoded to be added to, so it is small by its records and not by its bytes.
_FEW_RECORDS = 50_000
_NEAREST_ENCODING = {".gz": "gzip", ".bz2": "gzip", ".xz": "zstd", ".zst": "zstd"}


class _Draft(NamedTuple):
    """A part that has yet to be encoded."""

    # Of its records, as TSV.
    path: str
    encoding: str
    folder: str
    number: int
    key: str | None


class Revision:
    """`transaction.directory` may hold the rejects of this run, and nothing else."""

    def __init__(
        self, run: Run, transaction: Transaction, manifest: Manifest, old: ExistingDataset | None
    ) -> None:
        self._run, self._transaction, self._manifest, self._old = run, transaction, manifest, old
        self._directory = transaction.directory
        self.rejects = os.path.join(self._directory, REJECTED)
        # Those that stay as they are, by the names of their files.
        self._kept = dict(old.parts) if old else {}
        self._drafts: list[_Draft] = []
        if old:
            self._link_what_stays(old.directory)
        for name in [name for name, part in self._kept.items() if not part.records]:
            self.drop(name)
        # A file that only looks like a part keeps its name too.
        names = [*self._kept, *glob.glob("part-*", root_dir=self._directory)]
        self._next = max(map(part_number, names), default=-1) + 1

    def _link_what_stays(self, old: str) -> None:
        def rewritten(directory: str, names: list[str]) -> list[str]:
            return ["_schema.json", "_SUCCESS", ledger.NAME] if directory == old else []

        aside = os.path.join(self._directory, ".mr-rejects")
        if has_rejects := os.path.exists(added := os.path.join(self.rejects, part_name(0))):
            os.rename(added, aside)
        shutil.copytree(old, self._directory, True, rewritten, os.link, dirs_exist_ok=True)
        if has_rejects:
            add_rejects(self.rejects, aside)

    def drop(self, name: str) -> None:
        del self._kept[name]
        os.unlink(path := os.path.join(self._directory, name))
        if os.path.dirname(name) and not os.listdir(os.path.dirname(path)):
            os.rmdir(os.path.dirname(path))

    def rewrite(self, name: str, lines: Iterable[bytes]) -> None:
        self._reopen(name, self._written(lines))

    def remove_records(self, unwanted: Counter[bytes], key: Callable[[bytes], bytes]) -> None:
        """Those that no part has are left in `unwanted`."""
        for name in self._old.newest_first() if self._old else ():
            if unwanted and name in self._kept:
                path = self._decoded(name)
                self._reopen(name, path) if remove_last(path, unwanted, key) else os.unlink(path)

    def add(self, parts: Sequence[Part], source: str, encoding: str, field: str | None) -> None:
        """Take in the TSV parts of the directory `source`, partitioned by `field`."""
        if field:
            partitioned = tempfile.mkdtemp(dir=self._transaction.scratch)
            finisher = Finisher(self._run, self._manifest, "tsv", field)
            found = finisher.finish(list(parts), source, partitioned)
            self._manifest = self._manifest._replace(partition=found.partition)
            parts, source = found.parts or (), partitioned
        last = {self._kept[name].key: name for name in sorted(self._kept, key=part_number)}
        reopened = {draft.key: draft for draft in sorted(self._drafts, key=lambda d: d.number)}
        for part in parts:
            if not os.path.getsize(path := os.path.join(source, part.name)):
                continue
            name, draft = last.pop(part.key, ""), reopened.pop(part.key, None)
            if name and part_number(name) > (draft.number if draft else -1):
                is_open = self._is_small(name) and self._encoding_of(name) == encoding
                draft = self._reopen(name, self._decoded(name)) if is_open else None
            if draft and os.path.getsize(draft.path) < 2 * SMALL_PART:
                with open(draft.path, "ab") as old, open(path, "rb") as new:
                    shutil.copyfileobj(new, old)
            else:
                folder = os.path.dirname(part.name)
                self._drafts.append(_Draft(path, encoding, folder, self._next, part.key))
                self._next += 1

    def commit(self, taken: Ledger | None, encoding: str) -> None:
        """`encoding` is for the one empty part of a dataset with no records."""
        if self._outgrows_options():
            for name in list(self._kept):
                self._reopen(name, self._decoded(name))
            self._manifest = self._manifest._replace(part_options=None)
        drafts = [draft for draft in self._drafts if os.path.getsize(draft.path)]
        parts = list(self._kept.values())
        for each in sorted({draft.encoding for draft in drafts}):
            parts += self._encoded([draft for draft in drafts if draft.encoding == each], each)
        if not parts:
            parts = self._encoded(
                [_Draft(self._written([]), encoding, "", self._next, None)], encoding
            )
        parts.sort(key=lambda part: part_number(part.name))
        if taken:
            repacked = self._old.repacked if self._old else {}
            checked = {name: size for name, size in repacked.items() if name in self._kept}
            records = sum(part.records or 0 for part in parts)
            taken._replace(checked=checked).write(self._directory, records)
        self._manifest._replace(parts=parts).seal(self._directory)
        _flush_to_disk(self._directory)
        self._transaction.commit()

    def _outgrows_options(self) -> bool:
        """As a text does a Parquet column of numbers. All parts must agree on the types."""
        manifest = self._manifest
        if not manifest.part_options:
            return False
        blocks = (block for draft in self._drafts for block in blocks_of(draft.path))
        format = self._run.registry.part_format(manifest.part_format)
        options = format.prepare(manifest, blocks, bool(Clock(self._run, manifest)))
        return bool(options != manifest.part_options)

    def _encoded(self, drafts: list[_Draft], encoding: str) -> list[Part]:
        finisher, parts = Finisher(self._run, self._manifest, encoding, None), []
        target = tempfile.mkdtemp(prefix=".mr-", dir=self._directory)
        self._manifest = finisher.finish([Part(d.path, None, None) for d in drafts], "", target)
        for draft, part in zip(drafts, self._manifest.parts or (), strict=True):
            name = os.path.join(draft.folder, part_name(draft.number) + finisher.format.suffix)
            os.makedirs(os.path.join(self._directory, draft.folder), exist_ok=True)
            os.rename(os.path.join(target, part.name), os.path.join(self._directory, name))
            parts.append(part._replace(name=name, key=draft.key))
        os.rmdir(target)
        return parts

    def _reopen(self, name: str, path: str) -> _Draft:
        place = os.path.dirname(name), part_number(name), self._kept[name].key
        self._drafts.append(_Draft(path, self._encoding_of(name), *place))
        self.drop(name)
        return self._drafts[-1]

    def _encoding_of(self, name: str) -> str:
        if self._manifest.part_format != "tsv":
            return self._manifest.part_format
        return _NEAREST_ENCODING.get(os.path.splitext(name)[1], "tsv")

    def _is_small(self, name: str) -> bool:
        part = self._kept[name]
        is_plain = self._encoding_of(name) == "tsv"
        return (part.size or 0) < SMALL_PART and (is_plain or (part.records or 0) < _FEW_RECORDS)

    def _decoded(self, name: str) -> str:
        assert self._old is not None
        return self._written(self._old.blocks(name))

    def _written(self, lines: Iterable[bytes]) -> str:
        with tempfile.NamedTemporaryFile(dir=self._transaction.scratch, delete=False) as file:
            file.writelines(lines)
        return file.name


def _flush_to_disk(directory: str) -> None:
    """After a power cut, the ledger must not claim lines that the parts have lost."""
    for folder, _, names in os.walk(directory):
        for path in (os.path.join(folder, name) for name in names):
            if os.lstat(path).st_nlink == 1:
                with open(path, "rb") as file:
                    os.fsync(file.fileno())
