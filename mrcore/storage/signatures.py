"""Tell compressed files, archives and binary files by their first bytes, whatever their names."""

import re
import zlib
from collections.abc import Collection

# Enough for every signature. That of tar comes last.
SIGNATURE_LENGTH = 263
# How much of a file with no known signature is looked at to tell whether it is text.
SAMPLE_LENGTH = 8192

_COMPRESSIONS = {
    b"\x1f\x8b": "gz",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zst",
    # Skippable frames, such as the one that pzstd starts with.
    **{b"%c\x2a\x4d\x18" % first: "zst" for first in range(0x50, 0x60)},
    **{b"BZh%d%s" % (level, b): "bz2" for level in range(1, 10) for b in (b"1AY&SY", b"\x17rE8P")},
}

# The control characters that text does not have. Left out are NUL, which fills the holes in logs,
# Hive's delimiters (1 to 3), ASCII's own separators, and what programs write to terminals.
_CONTROLS = bytes([4, 5, 6, *range(0x10, 0x1B)])
# Random bytes have 5.5% of these.
_MOST_CONTROLS_IN_TEXT = 0.025
# For a signature of letters, which a line of text could start with too.
_THEN_BINARY = rb"(?=[^\n]{0,3}\n?[^\n]{0,3}[\0\x04-\x06\x10-\x1a])"

_TABLE = "A table is read only from a file of its own, which is not piped, compressed or archived."
_DECOMPRESS = "Decompress it first; gzip, bzip2, xz and zstd are read as they are."
_EXPORT = "Export it as CSV or JSON Lines first."
_SKIP = "Name only the files that hold records, for example with a glob."

# A pattern for the first bytes, the kind of file, and what to do about it.
_BINARY_FILES = [
    (rb"PAR1\x15", "a Parquet file", _TABLE),
    (rb"PARE" + _THEN_BINARY, "an encrypted Parquet file", _EXPORT),
    (rb"ORC" + _THEN_BINARY, "an ORC file", _TABLE),
    (rb"Obj\x01.{1,300}avro\.", "an Avro file", _EXPORT),
    (rb"ARROW1\0\0|\xff{4}..\0\0\x10\0\0\0", "an Arrow file", _EXPORT),
    (rb"SEQ[\x04-\x06]", "a Hadoop SequenceFile", "Convert it with `hadoop fs -text`."),
    (rb"RCF\x01[\0\x01]", "a Hive RCFile", _EXPORT),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb".{8}DUCK.\0\0\0", "a DuckDB database", _EXPORT),
    (rb"\x89HDF\r?\n", "an HDF5 file", _EXPORT),
    (rb"\x93NUMPY", "a NumPy array", _EXPORT),
    (rb"\x80[\x04\x05]\x95", "a Python pickle", _EXPORT),
    (rb"\xd0\xcf\x11\xe0", "an Excel or other Office file", _EXPORT),
    (rb"\xff\x06\0\0sNaPpY|\x82SNAPPY\0", "compressed with Snappy", _DECOMPRESS),
    (rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18", "compressed with LZ4", _DECOMPRESS),
    (rb"\x89LZO\0", "compressed with LZO", _DECOMPRESS),
    (rb"LZIP\x01|\x5d\0\0..\xff{8}", "compressed with LZMA", _DECOMPRESS),
    (rb"\x1f\x9d[\x89-\x90]", "compressed with `compress`", _DECOMPRESS),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", "Unpack it first."),
    (rb"Rar!\x1a\x07", "a RAR archive", "Unpack it first."),
    (rb"LPKSHHRH", "a systemd journal", "Pipe in `journalctl -o json --file` of it."),
    (
        rb"[\x01-\x09]\0\0\0...\0[ -~]{0,28}\0{4}",
        "a file of login records (wtmp, btmp or utmp)",
        "Pipe in `utmpdump` of it, or name only the text logs.",
    ),
    (rb"ElfFile\0", "a Windows event log", _EXPORT),
    (rb"\xfebin", "a MySQL binary log", "Pipe in `mysqlbinlog` of it."),
    (
        rb"[\xd4\x4d][\xc3\x3c]\xb2\xa1|\xa1\xb2[\xc3\x3c][\xd4\x4d]|\n\r?\r?\n...\0\x4d\x3c\x2b\x1a",
        "a packet capture",
        _EXPORT,
    ),
    (rb"%PDF-\d\.\d", "a PDF document", _SKIP),
    (rb"\x89PNG\r?\n", "a PNG image", _SKIP),
    (rb"\xff\xd8\xff", "a JPEG image", _SKIP),
    (rb"GIF8[79]a.{0,6}[\0-\x08]", "a GIF image", _SKIP),
    (rb"II\*\0|MM\0\*", "a TIFF image", _SKIP),
    (rb"BM.{4}\0{4}..\0\0", "a BMP image", _SKIP),
    (rb"RIFF.{4}WEBP", "a WebP image", _SKIP),
    (rb"RIFF.{4}(?:WAVE|AVI )|\0\0\0.ftyp|OggS\0|ID3[\x03\x04]\0", "a media file", _SKIP),
    (rb"\x7fELF", "an ELF program or core dump", _SKIP),
    (rb"MZ.\0.\0|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe|\0asm\x01", "a compiled program", _SKIP),
]

# Documents that are zip archives, each by a member that it always has.
_ZIPPED_DOCUMENTS = {
    "xl/workbook.xml": f"an Excel workbook (xlsx), not text. {_EXPORT}",
    "xl/workbook.bin": f"an Excel workbook (xlsb), not text. {_EXPORT}",
    "word/document.xml": f"a Word document, not text. {_SKIP}",
    "ppt/presentation.xml": f"a PowerPoint presentation, not text. {_SKIP}",
    "META-INF/manifest.xml": f"an OpenDocument file, not text. {_EXPORT}",
}


def compression_of(start: bytes) -> str | None:
    """Return "gz", "bz2", "xz" or "zst" if a file that starts so is compressed."""
    return next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)


def archive_of(start: bytes) -> str | None:
    """Return "zip" or "tar" if a file that starts so is an archive."""
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    return "tar" if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257] else None


def is_table(start: bytes) -> bool:
    """Return whether a file that starts so is Parquet or ORC."""
    patterns = (pattern for pattern, _, advice in _BINARY_FILES if advice == _TABLE)
    return any(re.match(pattern, start, re.DOTALL) for pattern in patterns)


def is_plain_text(start: bytes) -> bool:
    """Return whether these bytes are all printable ASCII or white space, as most logs are."""
    return not re.search(rb"[^ -~\t\r\n]", start)


def describe_binary(start: bytes, may_be_utf16: bool = False) -> str | None:
    """Say what kind of binary file starts so, and what to do with it. Return None for text."""
    if is_plain_text(start) and not start.startswith(b"%PDF"):
        return None  # This spares most runs from compiling the patterns.
    for pattern, kind, advice in _BINARY_FILES:
        if re.match(pattern, start, re.DOTALL):
            return f"{kind}, not text. {advice}"
    if may_be_utf16 or re.match(rb"(?:\0[^\0]){6}", start):
        return None  # What follows goes by statistics, which wide characters would mislead.
    if codec := _hadoop_codec(start):
        return f"compressed with Hadoop's {codec} codec. Decompress it with `hadoop fs -text`."
    if _is_mostly_binary(start):
        return f"a binary file, not text. {_SKIP}"
    return None


def describe_zipped_document(members: Collection[str]) -> str | None:
    """Say what kind of document a zip archive with these members is, if it is one."""
    return next((text for name, text in _ZIPPED_DOCUMENTS.items() if name in members), None)


def _hadoop_codec(start: bytes) -> str | None:
    """Name the codec of a file in one of Hadoop's own framings, which have no signature."""
    if start[:2] in (b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"):
        inflater = zlib.decompressobj()
        try:
            inflated = inflater.decompress(start, 1 << 20)
        except zlib.error:
            return None
        return "deflate" if inflater.eof or len(inflated) > len(start) > 64 else None
    # A block starts with its size, and then the compressed size of its first chunk.
    size, compressed = int.from_bytes(start[:4], "big"), int.from_bytes(start[4:8], "big")
    if len(start) < 10 or not (0 < size < 1 << 27 and 0 < compressed <= size + size // 6 + 32):
        return None
    # Snappy's chunk then gives the size again, seven bits to a byte.
    return "Snappy" if start[8] & 0x7F == size & 0x7F else "LZ4, LZO or Snappy"


def _is_mostly_binary(start: bytes) -> bool:
    """Return whether control characters are as common here as they are in no text."""
    sample = start[:SAMPLE_LENGTH].replace(b"\0", b"")
    if re.match(rb"[ -~\t]{16,}\r?\n", sample):
        return False  # A log with some damage after its first line.
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    return controls >= 16 and controls > len(sample) * _MOST_CONTROLS_IN_TEXT
