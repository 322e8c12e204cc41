"""Gather the tasks' rejects, with their places in a split turned into line numbers in the file."""

import os
import sys
from collections.abc import Callable, Iterable
from itertools import chain, islice

from mrcore.errors import printable
from mrcore.model import wire
from mrcore.storage.manifest import REJECTED, part_name
from mrcore.storage.splits import Split
from mrcore.streaming.tally import Reject, show_reject_line

_SHOWN_AT_A_TERMINAL = 5
_LONGEST_AT_A_TERMINAL = 500


class Rejects:
    """Collects what the tasks rejected in the file `_rejected/part-00000` of the output."""

    def __init__(self, directory: str) -> None:
        self._path = os.path.join(directory, REJECTED, part_name(0))
        self._files: dict[str, Split] = {}
        # Lines are not counted in files that are expensive to read again: places stay OFFSET+LINE.
        self._remote = False
        # The furthest offset of each file that was counted up to, and the lines before it.
        self._counted: dict[str, tuple[int, int]] = {}

    def expect(self, splits: Iterable[Split]) -> None:
        """Note the files of a step, which its rejects will name."""
        for split in splits:
            self._files[wire.escape(split.label)] = split
            self._remote |= not (split.store.seekable or split.is_pipe)

    def _lines_before(self, label: str, offset: int) -> int:
        """Count the lines of a file up to a byte, going on from the last count where it can."""
        start, lines = self._counted.get(label, (0, 0))
        if start > offset:
            start, lines = 0, 0
        if start < offset:
            split = self._files[label]
            with split.store.open(split.file, start) as stream:
                for place in range(start, offset, 1 << 20):
                    lines += stream.read(min(1 << 20, offset - place)).count(b"\n")
        self._counted[label] = offset, lines
        return lines

    def locate(self, reject: Reject) -> Reject:
        """Return the reject with its line counted from the start of its file."""
        if self._remote:
            return reject
        before = self._lines_before(wire.escape(reject.file), reject.offset)
        return reject._replace(offset=0, line=before + reject.line)

    def collect(self, lines: Iterable[bytes]) -> None:
        """Add a task's rejects to the file, which is created only if there are any."""
        remaining = iter(lines)
        if first := next(remaining, None):
            lines = chain([first], remaining)
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(self._path, "ab") as kept:
                kept.writelines(lines if self._remote else map(self._located_line, lines))

    def _located_line(self, line: bytes) -> bytes:
        stage, label, position, rest = line.split(b"\t", 3)
        offset, number = map(int, position.split(b"+"))
        number += self._lines_before(wire.decode(label), offset)
        return b"\t".join((stage, label, b"%d" % number, rest))

    def show(self, say: Callable[[str], None]) -> None:
        """Print the rejects. This is for a run that has succeeded, and has no output directory.

        A terminal gets only the first few, cut short, so that the answer stays in view.
        """
        if not os.path.exists(self._path):
            return
        with open(self._path, "rb") as kept:
            if not sys.stderr.isatty():
                for line in kept:
                    say(show_reject_line(line))
                return
            for line in islice(kept, _SHOWN_AT_A_TERMINAL):
                say(printable(show_reject_line(line), _LONGEST_AT_A_TERMINAL))
            if more := sum(1 for _ in kept):
                say(f"and {more:,} more. To get every rejected line, add 2> FILE")
