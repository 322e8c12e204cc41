"""Records as bytes: lines of TAB-separated UTF-8, handled a block of lines at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from mrcore.errors import MRError

Row = tuple[str, ...]
Write = Callable[[bytes], object]

BOM = b"\xef\xbb\xbf"
BLOCK_SIZE = 128 * 1024
LINE_LIMIT = 16 * 1024 * 1024

_ALL_BUT_SEPARATORS = bytes(set(range(256)) - set(b"\t\n\r"))


class LineTooLong(MRError):
    """An input has a line of more than `LINE_LIMIT` bytes."""

    def __init__(self) -> None:
        super().__init__(f"the record is longer than the limit of {LINE_LIMIT >> 20} MB")


def decode(data: bytes) -> str:
    """Decode UTF-8 so that `encode` gives back the same bytes, even invalid ones."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    """Encode as UTF-8, and restore the invalid bytes that `decode` kept."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        # Half a surrogate pair, as JSON allows, stands for no byte: keep it as an escape.
        return encode(re.sub("[\ud800-\udc7f\udd00-\udfff]", lambda m: ascii(m[0])[1:-1], text))


def text_of(value: object) -> str:
    return "" if value is None else str(value)


def escape(text: str) -> str:
    """Return a value as a reader will find it, with TAB, LF and CR escaped.

    Texts that encode to the same bytes also become equal, so that they make one key.
    """
    if text.isprintable():
        return text
    return decode(encode(text.replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r")))


def count_separators(text: str) -> int:
    return text.count("\t") + text.count("\n") + text.count("\r")


def has_separators(text: str) -> bool:
    """Tell whether a text holds a TAB, LF or CR."""
    return "\t" in text or "\n" in text or "\r" in text


def needs_no_escape(text: str) -> bool:
    """Tell whether a reader will find a value just as it is."""
    return not has_separators(text) and (text.isascii() or decode(encode(text)) == text)


def join_rows(rows: Iterable[Sequence[str]]) -> str:
    """Join rows into lines of TSV, each with its LF. Nothing is escaped."""
    return "\n".join([*map("\t".join, rows), ""])


def count_rows(block: bytes, width: int) -> int | None:
    """Return the number of lines in a block, or None unless each has `width` fields and no CR."""
    separators = block.translate(None, _ALL_BUT_SEPARATORS)
    count = len(separators) // width
    return count if separators == (b"\t" * (width - 1) + b"\n") * count else None


def clean_block(rows: Sequence[Sequence[str]], width: int) -> bytes | None:
    """Return rows as a block, or None if reading it would not give the same rows."""
    text = join_rows(rows)
    block = encode(text)
    same = count_rows(block, width) == len(rows)
    return block if same and (text.isascii() or decode(block) == text) else None


def split_lines(block: bytes) -> list[str]:
    lines = decode(block).split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def cells_of(lines: str) -> list[str]:
    """Return the fields of whole lines in one list, row after row."""
    cells = lines.replace("\n", "\t").split("\t")
    cells.pop()
    return cells


def rows_of(blocks: Iterable[bytes]) -> Iterator[list[str]]:
    """Yield the fields of each line of the blocks."""
    return (line.split("\t") for block in blocks for line in split_lines(block))


def blocks_of(rows: Iterable[Sequence[str]]) -> Iterator[bytes]:
    """Gather rows whose fields need no escaping into blocks of lines."""
    lines: list[str] = []
    size = 0
    for row in rows:
        lines.append("\t".join(row) + "\n")
        size += len(lines[-1])
        if size >= BLOCK_SIZE:
            yield encode("".join(lines))
            lines.clear()
            size = 0
    if lines:
        yield encode("".join(lines))


def whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut our own output, which needs no cleaning and has no limit, into blocks of whole lines."""
    pending: list[bytes] = []
    for chunk in chunks:
        if end := chunk.rfind(b"\n") + 1:
            yield _joined(pending, chunk, end)
            pending.clear()
        pending.append(chunk[end:])


def _joined(earlier: Sequence[bytes | bytearray], chunk: bytes, end: int) -> bytes:
    """Add the start of a chunk to some bytes. A chunk that is all of them is not copied."""
    if end == len(chunk) and not any(earlier):
        return bytes(chunk)
    return b"".join([*earlier, memoryview(chunk)[:end]])


def small_blocks(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut blocks of whole lines so that their texts fit the processor's cache."""
    size = BLOCK_SIZE // 2
    return whole_lines(block[i : i + size] for block in blocks for i in range(0, len(block), size))


def file_blocks(path: str) -> Iterator[bytes]:
    """Read a local file of our own output, in blocks of whole lines."""
    with open(path, "rb") as file:
        yield from whole_lines(iter(lambda: file.read(BLOCK_SIZE), b""))


def input_blocks(chunks: Iterable[bytes], *, drop_bom: bool, drop_nuls: bool) -> Iterator[bytes]:
    """Cut input into blocks of whole lines. A last line with no LF comes alone, as it is.

    `drop_nuls` removes NULs before a line, such as the hole that copytruncate leaves.
    """
    pending = bytearray()
    for chunk in chunks:
        if drop_nuls and b"\0" in chunk:
            chunk = re.sub(b"\n\0+", b"\n", chunk if pending else chunk.lstrip(b"\0"))
        end = chunk.rfind(b"\n") + 1
        first_line = chunk.find(b"\n") if end else len(chunk)
        if len(pending) + first_line > LINE_LIMIT:
            raise LineTooLong
        if not end:
            pending += chunk
            continue
        block = _joined([pending], chunk, end)
        pending = bytearray(chunk[end:])
        if drop_bom:
            block = block.removeprefix(BOM)
            drop_bom = False
        yield block.replace(b"\r\n", b"\n") if b"\r" in block else block
    last = bytes(pending).removesuffix(b"\r")
    if drop_bom:
        last = last.removeprefix(BOM)
    if last:
        yield last
