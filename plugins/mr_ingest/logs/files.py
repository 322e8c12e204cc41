"""The files that an append is given: their lines, their names and their first blocks."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from operator import length_hint
from zlib import crc32

import attrs

from mr_ingest.logs.fingerprints import (
    REMEMBERED_LINES,
    Cursor,
    checksum,
    find_timestamp,
    first_lines,
    has_timestamps,
)
from mr_ingest.logs.ledger import etag_of
from mr_ingest.logs.salvage import Salvage
from mrcore import Importer, MRError, Unparsable, decode, printable
from mrcore.cli import say
from mrcore.cli.commanding import reporter
from mrcore.seams import Damaged, Layout, Member, Replaced, Split

_BLOCK_SIZE = 128 << 10
PACKED = (".gz", ".bz2", ".xz", ".zst")

_LINES_LOOKED_AT = 200


@attrs.define(eq=False)
class LogFile:
    """Gives the clean lines of a file, or of a member of an archive, as often as needed."""

    label: str
    # The same from any working directory.
    name: str
    modified: float | None
    _read: Callable[[], Iterator[bytes]]
    # Whether a program may still be writing its last line.
    is_live: bool
    is_damaged: bool = False
    # That line, once a reading has come to it.
    unfinished: bytes = b""

    def blocks(self) -> Iterator[bytes]:
        """Yield the lines in blocks, less a last line that may still be being written."""
        for block in self._read():
            if block.endswith(b"\n") or not self.is_live:
                yield block
            else:
                self.unfinished = block


class LogFiles:
    """Turns the splits of a run into log files."""

    def __init__(self, layout: Layout, scratch: str, salvage: Salvage) -> None:
        self._layout, self._scratch, self._salvage = layout, scratch, salvage

    def among(self, splits: Sequence[Split]) -> Iterator[LogFile]:
        """Yield a log file for each plain or compressed file, and each member of an archive."""
        by_path = {split.file.path: split for split in splits}
        for path, split in reporter().tracked("find new lines", by_path.items()):
            stem, suffix = os.path.splitext(path)
            is_local = split.store.name == "file"
            if not split.size:
                continue
            if is_local and not split.is_packed():
                yield self._plain(split)
            elif is_local and suffix in PACKED and self._is_made_from(by_path.get(stem), split):
                say(f"{printable(path)} is taken for {printable(stem)}, being compressed")
            else:
                yield from self._unpacked(split)

    def _plain(self, split: Split) -> LogFile:
        # Only as far as it was listed, so that every reading gives the same lines.
        read = partial(self._all_blocks, attrs.evolve(split, end=split.size), False)
        return LogFile(split.label, name_of(split, split.label), split.file.modified, read, True)

    def _unpacked(self, split: Split) -> Iterator[LogFile]:
        """Yield the members of a compressed, archived or remote file.

        All but a local compressed file are expensive to read again, so they are copied.
        """
        is_local = split.store.name == "file"
        salvage = self._salvage
        is_live = not (is_local or etag_of(split) or split.file.path.endswith(PACKED))
        for member in salvage.members(split, _BLOCK_SIZE, _no_progress):
            label, name = member.name, name_of(split, member.name)
            if is_local and label == split.label and not salvage.is_on:
                read = partial(self._all_blocks, split, False)
                yield LogFile(label, name, member.modified, read, False)
                return
            copy = self._copy(salvage.blocks(self._blocks(split, member), label))
            is_cut = label in salvage.damaged
            yield LogFile(
                label, name, member.modified, copy, is_live and label == split.label, is_cut
            )

    def _copy(self, blocks: Iterable[bytes]) -> Callable[[], Iterator[bytes]]:
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as copy:
            sizes = [copy.write(block) for block in blocks]
        return partial(_read_copy, copy.name, sizes)

    def _blocks(self, split: Split, member: Member) -> Iterator[bytes]:
        try:
            yield from split.text_of(member, self._layout).blocks
        except (Damaged, Replaced):
            raise
        except MRError as error:  # That of an overlong line names no file.
            name = printable(member.name)
            raise MRError(str(error) if name in str(error) else f"{name}: {error}") from None

    def _all_blocks(self, split: Split, careful: bool) -> Iterator[bytes]:
        for member in split.members(_BLOCK_SIZE, _no_progress, careful):
            yield from self._blocks(split, member)

    def _is_made_from(self, plain: Split | None, archive: Split) -> bool:
        """Return whether logrotate is making the archive from the plain file beside it."""
        if plain is None:
            return False

        def readable() -> Iterator[bytes]:
            try:
                yield from self._all_blocks(archive, True)
            except Damaged:
                return

        length, crc = checksum(readable())
        return checksum(Cursor(self._all_blocks(plain, False)).take(length)) == (length, crc)


def _no_progress(size: int) -> None:
    pass


def _read_copy(path: str, sizes: list[int]) -> Iterator[bytes]:
    with open(path, "rb") as copy:
        yield from map(copy.read, sizes)


def name_of(split: Split, label: str) -> str:
    """Return a name for a file that is the same from any working directory."""
    return os.path.abspath(label) if split.store.name == "file" else label


def is_rotated_from(name: str, earlier: str) -> bool:
    """Return whether rotation could have made `name` from `earlier`.

    It makes `app.log`, `app.log.2.gz` and `app-2024-03-01.log` from `app.log` or `app.log.1`.
    Content decides which lines are new; names only settle ambiguous cases.
    """
    if os.path.dirname(name) != os.path.dirname(earlier):
        return False
    stem = _words(re.sub(r"\.\d{1,3}$", "", _unpacked(earlier)))
    for word in _words(name):
        if stem[:1] == [word]:
            del stem[0]
        elif not re.fullmatch(r"\d+(T\d+)?", word):
            return False
    return not stem


def is_among(name: str, earlier: Sequence[str]) -> bool:
    """Return whether `name` is one of the earlier names, or a rotated form of one."""
    return any(is_rotated_from(name, each) for each in earlier)


def looks_rotated(name: str) -> bool:
    return re.search(r"\.\d+$|-\d{8,}$", _unpacked(name)) is not None


def _unpacked(name: str) -> str:
    return os.path.splitext(name)[0] if name.endswith(PACKED) else name


def _words(name: str) -> list[str]:
    return re.split(r"[-._]", _unpacked(os.path.basename(name)))


class FileHead:
    """Caches the first blocks of a file while it is compared with one log after another."""

    def __init__(self, file: LogFile, importer: Callable[[], Importer]) -> None:
        self.file, self._importer = file, importer
        self._blocks: list[bytes] = []
        self.lines: list[bytes] = []
        for block in file.blocks():
            self._blocks.append(block)
            self.lines += first_lines(block, _LINES_LOOKED_AT)
            if len(self.lines) >= REMEMBERED_LINES:
                break
        self.key = tuple(map(crc32, self.lines[:REMEMBERED_LINES] or self._blocks))

    def blocks(self) -> Iterator[bytes]:
        """Yield all the blocks of the file."""
        yield from self._blocks
        yield from Cursor(self.file.blocks()).skip(sum(map(len, self._blocks))).rest()

    @cached_property
    def header_lines(self) -> int:
        """Count the lines before the first record. Any two files may share those."""
        lines = iter([decode(line) for line in self.lines])
        count = 0
        with contextlib.suppress(Exception):  # It is for the task to report.
            for item in self._importer().read(lines):
                if item or isinstance(item, Unparsable):
                    break
                count = len(self.lines) - length_hint(lines)
        return count

    @cached_property
    def has_timestamps(self) -> bool:
        return has_timestamps(self.lines)

    @property
    def starts_with_banner(self) -> bool:
        """Return whether the first lines are such as a program writes atop every log."""
        lacks_timestamps = self.has_timestamps and not any(
            map(find_timestamp, self.lines[:REMEMBERED_LINES])
        )
        return lacks_timestamps or self.header_lines >= REMEMBERED_LINES

    @property
    def has_records(self) -> bool:
        return len(self.lines) > self.header_lines
