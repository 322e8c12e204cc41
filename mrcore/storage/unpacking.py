"""From the bytes of a file to clean lines: decompress it, open any archive, and decode the text."""

import contextlib
import io
import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple

from mrcore.errors import MRError, printable
from mrcore.model import wire
from mrcore.storage import signatures
from mrcore.storage.manifest import is_hidden
from mrcore.storage.signatures import SIGNATURE_LENGTH, archive_of, compression_of
from mrcore.streaming.plan import Layout

_COMPRESSION_SIGNATURE_LENGTH = 10
# A codec that meets damage drops what it has decoded of that read, so a careful read is small.
_CAREFUL_READ = 512
# Of each member of an archive: its name, its time, and the function that opens it.
_Entries = Iterator[tuple[str, float, Callable[[], Any]]]


class Damaged(MRError):
    """A compressed file or an archive ends early or is corrupt."""

    @classmethod
    def of(cls, name: str, error: Exception) -> "Damaged":
        """Describe the `error` that a library raised on reading the file `name`."""
        return cls(
            f"{printable(name)} is truncated or damaged ({error})."
            " `mr import --salvage` takes the whole lines that can be read."
        )


class _NoArchive(MRError):
    """A zip file is a document, such as a workbook."""


class Member(NamedTuple):
    """The decompressed content of a file, or of one member of an archive."""

    name: str
    modified: float | None
    chunks: Iterator[bytes]


class ChunkReader(io.RawIOBase):
    """Presents chunks of bytes as a file, for the libraries that want one."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._pending))
        buffer[:size] = self._pending[:size]
        self._pending = self._pending[size:]
        return size


def _peek(chunks: Iterator[bytes], length: int) -> tuple[bytes, Iterator[bytes]]:
    """Return at least the first `length` bytes, and all the chunks again.

    A shorter line of text is enough, since the writer of a pipe may send no more for a while.
    """
    start = b""
    try:
        for chunk in chunks:
            start += chunk
            if len(start) >= length or (b"\n" in start and b"\0" not in start):
                break
    except Damaged as damage:
        return start, _then_raise(start, damage)
    return start, chain([start], chunks)


def _then_raise(chunk: bytes, error: Exception) -> Iterator[bytes]:
    yield chunk
    raise error


# Decompression


def decompressed(chunks: Iterator[bytes], name: str, size: int, careful: bool) -> Iterator[bytes]:
    """Yield a file's content in chunks of about `size`, decompressed if it is compressed.

    With `careful`, all that precedes any damage is given before the error.
    """
    start, chunks = _peek(chunks, _COMPRESSION_SIGNATURE_LENGTH)
    compression = compression_of(start)
    if compression is None:
        yield from chunks
        return
    pending = bytearray()
    try:
        for chunk in _decompress(chunks, compression, _CAREFUL_READ if careful else size, careful):
            pending += chunk
            if len(pending) >= size:
                yield bytes(pending)
                pending.clear()
    except MRError:
        raise
    except ImportError as error:  # On a cluster's node.
        raise MRError(f"{printable(name)} is compressed ({compression}): {error}") from None
    except Exception as error:  # Each codec has errors of its own.
        yield bytes(pending)
        raise Damaged.of(name, error) from None
    yield bytes(pending)


def _decompress(
    chunks: Iterator[bytes], compression: str, size: int, careful: bool
) -> Iterator[bytes]:
    if compression in ("bz2", "xz"):
        return _decompress_streams(chunks, compression, size)
    file = io.BufferedReader(ChunkReader(chunks))
    # The faster reader that xopen picks drops its buffer at a cut, and a cluster may lack it.
    if compression == "gz" and (careful or not find_spec("xopen")):
        reader = import_module("gzip").open(file)
    else:
        reader = import_module("xopen").xopen(file, "rb", threads=0, format=compression)
    if careful and isinstance(reader, io.BufferedReader):
        reader = reader.detach()
    return iter(partial(reader.read1, size), b"")


def _decompress_streams(chunks: Iterator[bytes], compression: str, size: int) -> Iterator[bytes]:
    """Decompress one bzip2 or xz stream after another.

    Python's own readers take padding, or a later stream that is damaged, for the file's end.
    """
    from bz2 import BZ2Decompressor
    from lzma import LZMADecompressor

    codec: Any = None
    for data in chunks:
        while True:
            if codec is None:
                data = data.lstrip(b"\0")
                if not data:
                    break
                codec = LZMADecompressor() if compression == "xz" else BZ2Decompressor()
            elif not data and codec.needs_input:
                break
            yield codec.decompress(data, size)
            data = b""
            if codec.eof:
                data = codec.unused_data
                codec = None
    if codec is not None:
        raise EOFError("it ends inside a stream")


# Archives


def members(file: Member, size: int, careful: bool) -> Iterator[Member]:
    """Yield the files in a tar or zip archive, or else the file itself.

    Each must be read before the next is asked for.
    """
    start, chunks = _peek(file.chunks, SIGNATURE_LENGTH)
    if compression_of(start):  # In an archive, or by logrotate for a second time.
        start, chunks = _peek(decompressed(chunks, file.name, size, careful), SIGNATURE_LENGTH)
    kind = archive_of(start)
    if kind is None:
        yield file._replace(chunks=chunks)
        return
    read_size = _CAREFUL_READ if careful else size
    entries = _tar_entries(chunks, read_size) if kind == "tar" else _zip_entries(chunks, file.name)
    try:
        yield from _visible_members(file.name, entries, size, careful)
    except _NoArchive as refusal:
        # Like any other file that is not text, it is refused once it is read.
        yield file._replace(chunks=_then_raise(b"", refusal))


def _visible_members(archive: str, entries: _Entries, size: int, careful: bool) -> Iterator[Member]:
    read_size = _CAREFUL_READ if careful else size
    has_hidden = has_visible = False
    with _reporting_damage(archive):
        for name, modified, opener in entries:
            path = posixpath.normpath(name).lstrip("/")
            # As in a directory. macOS adds such files to the archives that it makes.
            if any(is_hidden(segment) and segment != ".." for segment in path.split("/")):
                has_hidden = True
                continue
            has_visible = True
            label = f"{archive}/{path}"
            member = Member(label, modified, _read_member(opener, label, read_size))
            yield from members(member, size, careful)
    if has_hidden and not has_visible:
        raise MRError(f"{printable(archive)} has only hidden files (_x or .x); unpack it first")


@contextlib.contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except MRError:
        raise
    except Exception as error:
        raise Damaged.of(name, error) from None


def _read_member(opener: Callable[[], Any], name: str, size: int) -> Iterator[bytes]:
    with _reporting_damage(name):
        yield from iter(partial(opener().read1, size), b"")


def _tar_entries(chunks: Iterator[bytes], read_size: int) -> _Entries:
    import tarfile

    class StrictTarInfo(tarfile.TarInfo):
        """Reports a header that is cut short or damaged, which tarfile takes for the end."""

        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> "StrictTarInfo":
            try:
                return super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                if type(error).__name__ != "EOFHeaderError":
                    raise ValueError(error) from None
                raise

    stream = ChunkReader(chunks)
    buffer = min(read_size, tarfile.RECORDSIZE)
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=StrictTarInfo, bufsize=buffer) as archive:
        for entry in archive:
            if entry.isfile():
                yield entry.name, entry.mtime, partial(archive.extractfile, entry)
        # To the end, where a compressed archive has its checksum.
        if any(rest.strip(b"\0") for rest in iter(partial(archive.fileobj.read, 1 << 16), b"")):
            raise ValueError("more follows the archive's end")


def _zip_entries(chunks: Iterator[bytes], name: str) -> _Entries:
    import calendar
    import tempfile
    import zipfile

    # Its index is at its end, and not every store can seek.
    with tempfile.TemporaryFile() as copy:
        copy.writelines(chunks)
        with zipfile.ZipFile(copy) as archive:
            if document := signatures.describe_zipped_document(archive.namelist()):
                raise _NoArchive(f"{printable(name)} is {document}")
            for entry in archive.infolist():
                if b"PK\x01\x02" in entry.comment:  # A wrong length has swallowed an entry.
                    raise ValueError("its index is corrupt")
                if not entry.is_dir():
                    year, month, day, *clock = entry.date_time
                    modified = calendar.timegm((year, month or 1, day or 1, *clock))
                    yield entry.filename, modified, partial(archive.open, entry)


# Text


def clean(
    chunks: Iterable[bytes],
    layout: Layout,
    name: str,
    *,
    at_start: bool = True,
    drop_bom: bool = True,
) -> Iterator[bytes]:
    """Turn text as users save it into blocks of whole UTF-8 lines. Refuse what is not text."""
    encoding = layout.format.options["encoding"] if layout.format else "utf-8"
    if at_start and not layout.stored:
        chunks = _require_text(iter(chunks), name, encoding, has_format=bool(layout.format))
    if encoding != "utf-8":
        chunks = _transcode(chunks, encoding, name)
    return wire.input_blocks(chunks, drop_bom=at_start and drop_bom, drop_nuls=bool(layout.format))


def _require_text(
    chunks: Iterator[bytes], name: str, encoding: str, has_format: bool
) -> Iterator[bytes]:
    """Pass the chunks on, unless their start shows that they cannot be read as lines."""
    start, chunks = _peek(chunks, signatures.SAMPLE_LENGTH)
    is_utf8 = encoding == "utf-8"
    if is_utf8 and start[:2] in (b"\xff\xfe", b"\xfe\xff") and b"\0" in start[:64]:
        advice = (
            "give its format --encoding utf-16" if has_format else "convert it with iconv -f utf-16"
        )
        raise MRError(f"{printable(name)} is UTF-16 text: {advice}")
    sample = start[: signatures.SAMPLE_LENGTH]
    if binary := signatures.describe_binary(sample, may_be_utf16=not is_utf8):
        raise MRError(f"{printable(name)} is {binary}")
    if is_utf8 and b"\n" not in start and start.count(b"\r") > 1:
        raise MRError(
            f"{printable(name)} ends its lines with CR alone; convert it with tr '\\r' '\\n'"
        )
    yield from chunks


def _transcode(chunks: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    import codecs

    try:
        yield from map(wire.encode, codecs.iterdecode(chunks, encoding, "surrogateescape"))
    except UnicodeError as error:
        raise MRError(f"{printable(name)} is not {encoding} text: {error}") from None
