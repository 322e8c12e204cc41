"""Gather the tasks' rejects, with their places in a split turned into line numbers in the file."""

import os
from collections.abc import Callable, Iterable

from mrcore import wire
from mrcore.local.splits import FileSplit
from mrcore.storage import dataset, files
from mrcore.streaming.tally import Reject, show_reject_line


class Rejects:
    def __init__(self, directory: str | None, say: Callable[[str], None]) -> None:
        self._directory, self._say = directory, say
        self._files: dict[str, FileSplit] = {}
        # The furthest offset of each file that was counted up to, and the lines before it.
        self._counted: dict[str, tuple[int, int]] = {}

    def expect(self, splits: Iterable[FileSplit]) -> None:
        self._files.update((wire.escape(split.label), split) for split in splits)

    def _lines_before(self, label: str, offset: int) -> int:
        split = self._files[label]
        start, lines = self._counted.get(label, (0, 0))
        if start > offset:
            start, lines = 0, 0
        if start < offset:
            with files.open_file(split.path) as file:
                chunks = files.read_range(file, start, offset, 1 << 20)
                lines += sum(chunk.count(b"\n") for chunk in chunks)
        self._counted[label] = offset, lines
        return split.omitted + lines

    def locate(self, reject: Reject) -> Reject:
        before = self._lines_before(wire.escape(reject.file), reject.offset)
        return reject._replace(offset=0, line=before + reject.line)

    def collect(self, path: str) -> None:
        if not os.path.getsize(path):
            return
        with open(path, "rb") as found:
            lines = map(self._located_line, found)
            if self._directory is None:
                for line in lines:
                    self._say(show_reject_line(line))
            else:
                folder = os.path.join(self._directory, dataset.REJECTED)
                os.makedirs(folder, exist_ok=True)
                with open(os.path.join(folder, dataset.part_name(0)), "ab") as kept:
                    kept.writelines(lines)
        os.unlink(path)

    def _located_line(self, line: bytes) -> bytes:
        stage, label, position, rest = line.split(b"\t", 3)
        offset, number = map(int, position.split(b"+"))
        number += self._lines_before(wire.decode(label), offset)
        return b"\t".join((stage, label, b"%d" % number, rest))
