"""Find the lines that a dataset lacks, in logs that have grown, been renamed or compressed."""

import contextlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import IO, NamedTuple

from mrcore.errors import MRError, printable
from mrcore.storage.ledger import HEAD_LINES, Fingerprint, Fingerprinter, line_crcs


class News(NamedTuple):
    """What `Rotation.spool` wrote."""

    # Lines of the log that come before the spool's first, and lines in it that are not new.
    omitted: int
    repeated: int


class _Cursor:
    """Takes exact amounts from a stream of blocks."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks

    def take(self, length: int) -> Iterator[bytes]:
        while length and (block := next(self._blocks, None)) is not None:
            if len(block) > length:
                block, self._blocks = block[:length], chain([block[length:]], self._blocks)
            length -= len(block)
            yield block

    def rest(self) -> Iterator[bytes]:
        return self._blocks


class Rotation:
    def __init__(self, logs: list[Fingerprint], say: Callable[[str], None]) -> None:
        self.logs = logs
        self._say = say
        self._claimed: set[int] = set()

    def spool(
        self, name: str, read: Callable[[], Iterator[bytes]], spool: IO[bytes], *, whole: bool
    ) -> News | None:
        """Copy a log's new lines, or with `whole` all its lines, and record them as taken.

        `read` gives the log's blocks from the start, without a half-written last line.
        """
        head = self._head(read())
        if not head:
            return None
        # Lines that are all the same may well begin two logs. Only varied ones identify a log.
        alike = [i for i, log in enumerate(self.logs) if _agree(log.head or [log.tail], head)]
        known = [i for i in alike if len(set(self.logs[i].head[: len(head)])) > 1]
        unclaimed = [i for i in alike if i not in self._claimed]
        for index in sorted(known or unclaimed, key=lambda i: -self.logs[i].length):
            with contextlib.suppress(_Differs, _Shorter):
                return self._resume(index, read(), spool, whole)
        for index in known:
            try:
                return self._resume(index, read(), spool, whole)
            except _Shorter:
                self._say(f"{printable(name)} is an older copy of a log already imported")
                return None
            except _Differs:
                if min(len(head), len(self.logs[index].head)) == HEAD_LINES:
                    raise MRError(
                        f"{printable(name)} begins like a log already imported, but has changed"
                        " further down, so which lines are new is unclear. Leave it out, or import"
                        " into a new directory."
                    ) from None
        self.logs.append(Fingerprint([], []))
        return self._resume(len(self.logs) - 1, read(), spool, whole)

    @staticmethod
    def _head(blocks: Iterator[bytes]) -> list[int]:
        head: list[int] = []
        for block in blocks:
            head += line_crcs(block if block.endswith(b"\n") else block + b"\n", HEAD_LINES)
            if len(head) >= HEAD_LINES:
                break
        return head[:HEAD_LINES]

    def _resume(
        self, index: int, blocks: Iterator[bytes], spool: IO[bytes], whole: bool
    ) -> News | None:
        """Check and copy in one reading, since the log may be truncated at any moment."""
        log, cursor, old_lines = self.logs[index], _Cursor(blocks), 0
        spool.seek(0)
        spool.truncate()
        for length, expected in log.stretches:
            seen = crc = 0
            for block in cursor.take(length):
                seen, crc = seen + len(block), zlib.crc32(block, crc)
                old_lines += block.count(b"\n")
                if whole:
                    spool.write(block)
            if crc != expected:
                raise _Shorter if seen < length else _Differs

        self._claimed.add(index)
        printer, first_line, new_lines = Fingerprinter(), None, 0
        for block in printer.watch(cursor.rest()):
            if first_line is None:
                first_line = block.partition(b"\n")[0]
            new_lines += block.count(b"\n") or 1
            spool.write(block)
        if first_line is None:
            return None
        self.logs[index] = log.followed_by(printer.result())
        repeated = int(zlib.crc32(first_line) == log.tail)
        if new_lines == repeated and not printer.length:
            self.logs[index] = log
            return None
        return News(0, old_lines + repeated) if whole else News(old_lines, repeated)


class _Differs(Exception):
    pass


class _Shorter(Exception):
    pass


def _agree(one: Sequence[int | None], other: list[int]) -> bool:
    return all(a == b for a, b in zip(one, other, strict=False))
