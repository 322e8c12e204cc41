"""`--salvage`: take the whole lines that a truncated or damaged archive still gives."""

import mmap
import struct
import tempfile
import zlib
from calendar import timegm
from collections.abc import Callable, Iterable, Iterator

from mrcore import printable
from mrcore.seams import Damaged, Member, Split

_ZIP_MAGIC = b"PK\x03\x04"
_ZIP_HEADER = struct.Struct("<4sHHHHHIIIHH")
_STORED, _DEFLATED = 0, 8
_ENCRYPTED, _SIZE_FOLLOWS = 1, 8
_STEP = 512


class Salvage:
    """Turns damage to an archive into a warning if it `is_on`, and otherwise lets it raise."""

    def __init__(self, is_on: bool) -> None:
        self.is_on = is_on
        # The names of the files and members that were cut short.
        self.damaged: list[str] = []

    def members(self, split: Split, size: int, advance: Callable[[int], None]) -> Iterator[Member]:
        """Yield the members of a split that precede any damage."""
        member = None
        try:
            for member in split.members(size, advance, self.is_on):
                yield member
        except Damaged as damage:
            self._note(split.label, damage)
            if member is None and not split.is_pipe:
                yield from zip_members(split)

    def blocks(self, blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
        """Yield the blocks that precede any damage."""
        try:
            yield from blocks
        except Damaged as damage:
            self._note(name, damage)

    def _note(self, name: str, damage: Damaged) -> None:
        if not self.is_on:
            raise damage
        self.damaged.append(name)

    def warnings(self) -> list[str]:
        return [
            f"{printable(name)} is truncated or damaged; only its readable whole lines were taken"
            for name in dict.fromkeys(self.damaged)
        ]


def zip_members(split: Split) -> Iterator[Member]:
    """Yield the members of a zip that has lost the index at its end, by their own headers."""
    with split.open() as stream, tempfile.TemporaryFile() as copy:
        if stream.read(4) != _ZIP_MAGIC:
            return
        copy.write(_ZIP_MAGIC)
        copy.writelines(iter(lambda: stream.read(1 << 20), b""))
        copy.flush()
        with mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as data:
            while (start := data.find(_ZIP_MAGIC)) >= 0 and start + _ZIP_HEADER.size <= len(data):
                data.seek(start)
                member = _zip_member(data, split.label)
                if member:
                    yield member


def _zip_member(data: mmap.mmap, archive: str) -> Member | None:
    """Return the member at the position of `data`, or None if it is hidden or unreadable."""
    header = _ZIP_HEADER.unpack(data.read(_ZIP_HEADER.size))
    _, _, flags, method, clock, date, _, size, _, name_length, extra_length = header
    name = data.read(name_length).decode(errors="replace")
    data.read(extra_length)
    if flags & _ENCRYPTED or not (method == _DEFLATED or (method, flags & _SIZE_FOLLOWS) == (0, 0)):
        return None
    if any(part.startswith(("_", ".")) and part.strip(".") for part in name.split("/")):
        return None
    day = 1980 + (date >> 9), min(date >> 5 & 15, 12) or 1, date & 31 or 1
    modified = timegm((*day, clock >> 11, clock >> 5 & 63, 0))
    label = f"{archive}/{name}"
    chunks = _stored(data, size, label) if method == _STORED else _inflated(data, label)
    return Member(label, modified, chunks)


def _stored(data: mmap.mmap, size: int, label: str) -> Iterator[bytes]:
    while size:
        chunk = data.read(min(size, 1 << 16))
        if not chunk:
            raise Damaged(label)
        size -= len(chunk)
        yield chunk


def _inflated(data: mmap.mmap, label: str) -> Iterator[bytes]:
    codec = zlib.decompressobj(-zlib.MAX_WBITS)
    while not codec.eof:
        chunk = data.read(_STEP)
        if not chunk:
            raise Damaged(label)
        try:
            yield codec.decompress(chunk)
        except zlib.error:
            raise Damaged(label) from None
    data.seek(data.tell() - len(codec.unused_data))
