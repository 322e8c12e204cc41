"""Read a file, plain or compressed, as blocks of lines."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from mrcore import wire
from mrcore.errors import MRError, printable
from mrcore.stages.plan import Layout

_MAGIC = {
    b"\x1f\x8b": "gz",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zst",
    **{b"BZh%d%s" % (level, b): "bz2" for level in range(1, 10) for b in (b"1AY&SY", b"\x17rE8P")},
}
MAGIC_LENGTH = 10
ARCHIVE_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


class Damaged(MRError):
    """An archive ends early or is corrupt."""


def compression_of(start: bytes) -> str | None:
    """By content, since rotated files are named `.gz.1` too."""
    return next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None)


def open_file(path: str) -> io.BufferedReader:
    try:
        return open(path, "rb")
    except OSError as error:
        raise MRError(f"cannot read {printable(path)}: {error.strerror}") from None


def read_range(file: IO[bytes], start: int, end: int, size: int) -> Iterator[bytes]:
    file.seek(start)
    while start < end:
        if not (chunk := file.read(min(size, end - start))):
            raise MRError(f"{printable(str(file.name))} shrank while it was being read")
        start += len(chunk)
        yield chunk


def read_stream(
    file: io.BufferedReader,
    name: str,
    size: int = wire.BLOCK_SIZE,
    *,
    careful: bool = False,
    plain: bool = False,
) -> Iterator[bytes]:
    """The content from the file's position on, decompressed unless it is known to be `plain`.

    With `careful`, all that precedes any damage is given before the error.
    """
    midway = file.seekable() and file.tell() > 0
    compression = None if plain or midway else compression_of(file.peek(MAGIC_LENGTH))
    if compression is None:
        yield from iter(lambda: file.read1(size), b"")
        return
    pending = bytearray()
    try:
        archive = _open_archive(file, compression, careful)
        while chunk := archive.read1(size):
            pending += chunk
            if len(pending) >= size:
                yield bytes(pending)
                pending.clear()
    except Exception as error:  # Each codec has errors of its own.
        yield bytes(pending)
        raise Damaged(
            f"{printable(name)} is truncated or damaged ({error})."
            " `mr import --salvage` takes the whole lines that can be read."
        ) from None
    yield bytes(pending)


def _open_archive(file: IO[bytes], compression: str, careful: bool) -> Any:
    if careful and compression == "gz":
        import gzip

        # The faster reader that xopen picks drops its buffer when it meets the cut.
        return gzip.open(file)
    from xopen import xopen

    archive = xopen(file, "rb", threads=0, format=compression)
    return archive.detach() if careful and isinstance(archive, io.BufferedReader) else archive


def as_blocks(
    chunks: Iterable[bytes],
    layout: Layout,
    name: str,
    *,
    at_start: bool = True,
    drop_bom: bool = True,
) -> Iterator[bytes]:
    """Clean blocks of UTF-8 lines."""
    encoding = layout.format.options["encoding"] if layout.format and layout.raw else "utf-8"
    if encoding != "utf-8":
        chunks = _transcoded(chunks, encoding, name)
    elif at_start and not layout.stored:
        chunks = _refusing_foreign_text(chunks, name, layout.raw)
    return wire.input_blocks(chunks, drop_bom=at_start and drop_bom, drop_nuls=layout.raw)


def _transcoded(chunks: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    import codecs

    try:
        yield from map(wire.encode, codecs.iterdecode(chunks, encoding, "surrogateescape"))
    except UnicodeError as error:
        raise MRError(f"{printable(name)} is not {encoding} text: {error}") from None


def _refusing_foreign_text(chunks: Iterable[bytes], name: str, raw: bool) -> Iterator[bytes]:
    for number, chunk in enumerate(chunks):
        if number == 0 and chunk[:2] in (b"\xff\xfe", b"\xfe\xff") and b"\0" in chunk[:64]:
            way = "give its format --encoding utf-16" if raw else "convert it with iconv -f utf-16"
            raise MRError(f"{printable(name)} is UTF-16 text: {way}")
        if number == 0 and b"\n" not in chunk and chunk.count(b"\r") > 1:
            raise MRError(
                f"{printable(name)} ends its lines with CR alone; convert it with tr '\\r' '\\n'"
            )
        yield chunk


def salvaged(blocks: Iterable[bytes], name: str, note: Callable[[str], None]) -> Iterator[bytes]:
    try:
        yield from blocks
    except Damaged:
        note(f"{printable(name)} is truncated or damaged; only its readable whole lines were taken")
