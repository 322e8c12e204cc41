"""The growing inputs: a log, which may move from one file to another, and a pipe."""

import contextlib
import os
import select
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from mrcore import MRError, printable
from mrcore.seams import Damaged, compression_of
from mrcore.storage.signatures import SIGNATURE_LENGTH, archive_of
from mrcore.storage.unpacking import decompressed

CHUNK_SIZE = 256 << 10
# A log is known by this many bytes at its start, and a place in it by as many before that place.
FINGERPRINT_SIZE = 4096

# Files that start alike are compared further on, but compressed ones only within this many bytes.
_MOST_UNPACKED_TO_COMPARE = 4 << 20
_GATHER_SECONDS = 0.1
_MOST_SAMPLED_FROM_PIPE = 1 << 20


class Window(NamedTuple):
    """The last bytes of some content before the offset `end`."""

    end: int
    data: bytes

    def agrees_with(self, other: "Window") -> bool:
        """Return whether the two have the same bytes wherever they overlap."""
        if self.end > other.end:
            return other.agrees_with(self)
        shared = other.data[: max(0, len(other.data) - (other.end - self.end))]
        return self.data.endswith(shared) or shared.endswith(self.data)


class OpenFile:
    """A file that is held open, so that it can be read after it is renamed or deleted."""

    def __init__(self, path: str, now: float) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        # The name under which it was first seen.
        self.path = path
        self.status = os.fstat(self._descriptor)
        self.inode = self.status.st_dev, self.status.st_ino
        # When it last changed, or was seen in a listing.
        self.active_at = now
        self.is_packed = False
        # The start of its content, decompressed.
        self.head = b""
        # The paths and globs of the command that led to it.
        self.inputs: set[str] = set()
        # What `window` has found in a compressed file that has not changed since.
        self._windows: dict[int, Window] = {}

    @property
    def is_deleted(self) -> bool:
        return self.status.st_nlink == 0

    def refresh(self, now: float) -> None:
        """Bring `status`, `is_packed` and `head` up to date."""
        before = self.status
        self.status = os.fstat(self._descriptor)
        if (before.st_size, before.st_mtime_ns) != (self.status.st_size, self.status.st_mtime_ns):
            self.active_at = now
        elif self.is_packed:
            return
        self._windows.clear()
        head = self.read_at(0, FINGERPRINT_SIZE)
        self.is_packed = compression_of(head) is not None
        if self.is_packed:
            head = b""
            with contextlib.suppress(Damaged):  # It may not be complete yet.
                head = next(self._unpacked(FINGERPRINT_SIZE, careful=True), b"")
        self.head = head[:FINGERPRINT_SIZE]
        if archive_of(head[:SIGNATURE_LENGTH]):
            raise MRError(f"--follow cannot read the archive {printable(self.path)}; unpack it")

    def read_at(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, offset)

    def content(self, offset: int = 0) -> Iterator[bytes]:
        """Yield the decompressed content from an offset on. This may raise `Damaged`."""
        if not self.is_packed:
            yield from self._chunks(offset, CHUNK_SIZE)
            return
        for chunk in self._unpacked(CHUNK_SIZE, careful=False):
            if len(chunk) > offset:
                yield chunk[offset:]
            offset = max(0, offset - len(chunk))

    def window(self, end: int) -> Window:
        """Return the bytes before an offset, or the last ones if the content is shorter."""
        if not self.is_packed:
            end = min(end, self.status.st_size)
            size = min(end, FINGERPRINT_SIZE)
            return Window(end, self.read_at(end - size, size))
        if end not in self._windows:
            offset, last = 0, b""
            with contextlib.suppress(Damaged):  # It may not be complete yet.
                for chunk in self._unpacked(CHUNK_SIZE, careful=True):
                    last = (last + chunk[: end - offset])[-FINGERPRINT_SIZE:]
                    offset = min(end, offset + len(chunk))
                    if offset == end:
                        break
            self._windows[end] = Window(offset, last)
        return self._windows[end]

    def offset_of_last(self, lines: int) -> int:
        """Return where the last so many whole lines start."""
        if self.is_packed:
            starts = deque([0], maxlen=lines + 1)
            offset = 0
            with contextlib.suppress(Damaged):
                for chunk in self.content():
                    starts.extend(reversed([offset + end for end in _ends(chunk, lines + 1)]))
                    offset += len(chunk)
            return starts[0]
        remaining = lines + 1
        for offset in reversed(range(0, self.status.st_size, CHUNK_SIZE)):
            size = min(CHUNK_SIZE, self.status.st_size - offset)
            ends = _ends(self.read_at(offset, size), remaining)
            remaining -= len(ends)
            if not remaining:
                return offset + ends[-1]
        return 0

    def close(self) -> None:
        os.close(self._descriptor)

    def _chunks(self, offset: int, size: int) -> Iterator[bytes]:
        while chunk := self.read_at(offset, size):
            offset += len(chunk)
            yield chunk

    def _unpacked(self, size: int, careful: bool) -> Iterator[bytes]:
        return decompressed(self._chunks(0, size), self.path, size, careful)


def _ends(chunk: bytes, most: int) -> list[int]:
    """Return the offsets at which a chunk's last lines end, from the back."""
    ends: list[int] = []
    position = chunk.rfind(b"\n")
    while position >= 0 and len(ends) < most:
        ends.append(position + 1)
        position = chunk.rfind(b"\n", 0, position)
    return ends


class Log:
    """Bytes that are only ever added to, and are read once."""

    def __init__(self, name: str, rank: int) -> None:
        self.name = name
        # Its place among the inputs.
        self.rank = rank
        # The offset at which reading began, under --tail.
        self.start = 0
        # When it last changed, in seconds since the epoch, if that is known.
        self.modified: float | None = None
        # Whether nothing will be added to it.
        self.has_ended = False
        # The paths and globs of the command that led to it.
        self.inputs: set[str] = set()

    def read(self) -> bytes:
        """Return the next bytes without waiting for them. They may end within a line."""
        raise NotImplementedError

    def preview(self) -> Iterator[bytes]:
        """Yield what it holds from its very start. This is for before the first `read`."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class FileLog(Log):
    """A log in a file. When that is truncated or deleted, the log can go on in a copy."""

    def __init__(self, file: OpenFile, rank: int) -> None:
        super().__init__(file.path, rank)
        self.file = file
        self.inputs = file.inputs
        self.head = file.head
        self.modified = file.status.st_mtime
        # Whether the file has stopped holding this log.
        self.is_truncated = False
        # Whether its file now has another name.
        self.is_rotated = False
        # Whether it is only known so that its copies are not taken for new logs.
        self.is_ignored = False
        # Why the end of a compressed file could not be read.
        self.damage: Damaged | None = None
        self._offset = 0
        # The bytes just before the offset.
        self._last_read = b""
        self._unpacking: Iterator[bytes] = iter(())
        self._size_unpacked = -1

    def skip_to_last(self, lines: int) -> None:
        self.start = self.file.offset_of_last(lines)
        self._seek(self.start)

    def refresh(self, now: float) -> None:
        """Find out whether the file still holds this log."""
        self.file.refresh(now)
        if self.file.head.startswith(self.head) and self._read_plain(0) is not None:
            self.head = self.file.head
            self.modified = self.file.status.st_mtime
        else:
            self.is_truncated = True

    def goes_on_like(self, other: OpenFile) -> bool:
        """Return whether a file that starts as this log does is also alike as far as both go."""
        if self.is_truncated:
            return other.window(self._offset).agrees_with(Window(self._offset, self._last_read))
        is_packed = self.file.is_packed or other.is_packed
        theirs = other.window(_MOST_UNPACKED_TO_COMPARE if is_packed else other.status.st_size)
        ours = self.file.window(theirs.end)
        if ours.end < theirs.end and other.path != self.name:
            is_alike = False  # Only a file that replaces the log can be the longer.
        else:
            is_alike = ours == (theirs if ours.end == theirs.end else other.window(ours.end))
        return is_alike or self._was_just_truncated()

    def is_covered_by(self, copy: OpenFile) -> bool:
        """Return whether a copy goes as far as the bytes that were read last."""
        return copy.window(self._offset).end > self._offset - FINGERPRINT_SIZE

    def _was_just_truncated(self) -> bool:
        """Return whether its bytes have gone since `refresh`, and so cannot be compared."""
        return not self.file.is_packed and self._read_plain(FINGERPRINT_SIZE) is None

    def move_to(self, copy: OpenFile) -> None:
        """Go on from the same place in a copy, or from its end if the copy is shorter."""
        was_read_whole = not self.is_truncated and not self._read_plain(1)
        self.file.close()
        self.file = copy
        self.head = copy.head
        self.is_rotated = copy.path != self.name
        self.is_truncated = False
        self._unpacking = iter(())
        self._size_unpacked = copy.status.st_size if was_read_whole else -1
        self._seek(self._offset if copy.is_packed else min(self._offset, copy.status.st_size))

    def read(self) -> bytes:
        if self.is_truncated or self.is_ignored:
            return b""
        if self.file.is_packed:
            chunk = self._read_packed()
        else:
            new = self._read_plain(CHUNK_SIZE)
            self.is_truncated = new is None
            chunk = new or b""
        if self._offset <= len(self.head) < self._offset + len(chunk):
            self.head = (self.head[: self._offset] + chunk)[:FINGERPRINT_SIZE]
        self._offset += len(chunk)
        self._last_read = (self._last_read + chunk[-FINGERPRINT_SIZE:])[-FINGERPRINT_SIZE:]
        return chunk

    def preview(self) -> Iterator[bytes]:
        with contextlib.suppress(Damaged):
            if not self.is_truncated:
                yield from self.file.content()

    def close(self) -> None:
        self.file.close()

    def _seek(self, offset: int) -> None:
        self._offset = offset
        size = min(offset, FINGERPRINT_SIZE)
        self._last_read = b"" if self.file.is_packed else self.file.read_at(offset - size, size)

    def _read_plain(self, size: int) -> bytes | None:
        """Return the next bytes, or None if the file was truncated.

        It may have grown again since, so what was read last is read again in the same call.
        """
        if self.file.is_packed:
            return b""
        known = len(self._last_read)
        data = self.file.read_at(self._offset - known, known + size)
        expected = self._last_read or self.head[:size]
        return data[known:] if data.startswith(expected) else None

    def _read_packed(self) -> bytes:
        """Return the next bytes of a compressed file. It is tried again when it has grown."""
        try:
            chunk = next(self._unpacking, b"")
            if not chunk and self._size_unpacked != self.file.status.st_size:
                self._size_unpacked = self.file.status.st_size
                self._unpacking = self.file.content(self._offset)
                self.damage = None
                chunk = next(self._unpacking, b"")
        except Damaged as damage:
            self.damage = damage
            return b""
        return chunk


class PipeLog(Log):
    """A pipe, which ends when its writer closes it."""

    def __init__(self, path: str, rank: int) -> None:
        super().__init__("stdin" if path == "-" else path, rank)
        self._descriptor = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._unread = b""
        self.inputs = {path}

    def wait_for_input(self) -> None:
        select.select([self._descriptor], [], [])

    def gather(self, seconds: float, size: int) -> bytes:
        """Wait until so many bytes are unread, or the time is up, and return them still unread."""
        deadline = time.monotonic() + seconds
        while len(self._unread) < size and not self.has_ended:
            if not self._is_ready(max(0, deadline - time.monotonic())):
                break
            chunk = os.read(self._descriptor, CHUNK_SIZE)
            self._unread += chunk
            self.has_ended = not chunk
        return self._unread

    def read(self) -> bytes:
        if self._is_ready(0):
            self.gather(_GATHER_SECONDS, CHUNK_SIZE)
        chunk = self._unread
        self._unread = b""
        return chunk

    def preview(self) -> Iterator[bytes]:
        if self._is_ready(0):
            self.gather(_GATHER_SECONDS, len(self._unread) + _MOST_SAMPLED_FROM_PIPE)
        return iter([self._unread])

    def close(self) -> None:
        os.close(self._descriptor)

    def _is_ready(self, timeout: float) -> bool:
        return bool(select.select([self._descriptor], [], [], timeout)[0])
