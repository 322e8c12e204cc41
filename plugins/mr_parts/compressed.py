"""Compressed TSV. Each span is a member or frame of its own, so that it can be read alone."""

import os
from collections import deque
from collections.abc import Iterable
from typing import Any, BinaryIO

from mrcore.seams import Manifest, PartFormat, Span


class _Compressed(PartFormat):
    """Compresses a few spans at a time in threads, since one reducer may write all the output."""

    is_text = True

    def compress(self, block: bytes) -> bytes:
        raise NotImplementedError

    def write(self, spans: Iterable[Span], manifest: Manifest, stream: BinaryIO) -> list[int]:
        from concurrent.futures import ThreadPoolExecutor

        offsets: list[int] = []
        pending: deque[Any] = deque()
        threads = min(4, os.cpu_count() or 1)

        def write_oldest() -> None:
            offsets.append(stream.tell())
            stream.write(pending.popleft().result())

        with ThreadPoolExecutor(threads) as pool:
            for span in spans:
                pending.append(pool.submit(self.compress, span.block))
                if len(pending) > threads:
                    write_oldest()
            while pending:
                write_oldest()
        if not offsets:
            stream.write(self.compress(b""))
        return offsets


class Gzip(_Compressed):
    """TSV compressed with gzip, which every tool and Hadoop can read."""

    name = "gzip"
    suffix = ".gz"

    def compress(self, block: bytes) -> bytes:
        import gzip

        return gzip.compress(block, 6, mtime=0)


class Zstd(_Compressed):
    """TSV compressed with Zstandard: smaller than gzip, and quicker to read."""

    name = "zstd"
    suffix = ".zst"
    # It brings the codec, on a Python that has none.
    requires = ("xopen",)

    def compress(self, block: bytes) -> bytes:
        import sys

        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        parameter = zstd.CompressionParameter
        options = {parameter.compression_level: 6, parameter.checksum_flag: 1}
        return bytes(zstd.compress(block, options={int(k): v for k, v in options.items()}))
