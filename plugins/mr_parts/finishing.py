"""Turn the TSV parts that tasks wrote into those asked for: partitioned, encoded and indexed."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from mr_parts.pruning import options_of
from mr_parts.time_index import Clock, FieldReader, Range, starts_span, union
from mrcore.model import wire
from mrcore.model.derived import TIME
from mrcore.run.planner import Run
from mrcore.storage import hive
from mrcore.storage.manifest import Manifest, Part, part_name
from mrcore.streaming.batches import TsvBatch
from mrcore.streaming.plan import Layout
from mrcore.streaming.reading import Span

# Smaller spans would compress poorly.
_SMALLEST_SPAN = 256 << 10
_LARGEST_SPAN = 16 << 20


class Finisher:
    """`manifest` is that of the dataset to be."""

    def __init__(self, run: Run, manifest: Manifest, parts: str, partition_by: str | None) -> None:
        self.run, self.manifest, self.format = run, manifest, run.registry.part_format(parts)
        self.is_needed = parts != "tsv" or bool(partition_by)
        self._key = FieldReader(run, manifest, partition_by) if partition_by else None
        self._memory = run.settings.memory_bytes

    def finish(self, parts: list[Part], source: str, target: str) -> Manifest:
        """Read and remove `parts` in the directory `source`, and write parts in `target`."""
        manifest, format = self.manifest, self.format
        plain = [(os.path.join(source, part.name), "", None) for part in parts]
        if self._key:
            bound = self._key.bound
            partition = {"field": bound.fields[0], "options": options_of(bound, bound.keys[0])}
            manifest = manifest._replace(partition=partition)
            plain = list(self._partitioned(self._key, [path for path, _, _ in plain], source))  # type: ignore[arg-type]
        clock = Clock(self.run, manifest)
        times = FieldReader(self.run, manifest, TIME) if clock else None
        blocks = (block for path, _, _ in plain for block in _blocks(path, self._largest))
        options = format.prepare(manifest, blocks, bool(clock))
        manifest = manifest._replace(
            part_format="tsv" if format.is_text else format.name, part_options=options
        )

        written = []
        for number, (path, folder, key) in enumerate(plain or [(os.devnull, "", None)]):
            name = os.path.join(folder, part_name(number) + format.suffix)
            os.makedirs(os.path.join(target, folder), exist_ok=True)
            found: list[tuple[int, Range]] = []
            with open(os.path.join(target, name), "wb") as stream:
                offsets = format.write(self._spans(path, clock, times, found), manifest, stream)
                size = stream.tell()
            spans = [
                [offset, records, *times]
                for offset, (records, times) in zip(offsets, found, strict=False)
            ]
            whole = union(times for _, times in found) or None
            written.append(
                Part(name, sum(n for n, _ in found), size, whole, spans if spans[1:] else None, key)
            )
            if plain:
                os.unlink(path)
        return manifest._replace(parts=written)

    @property
    def _largest(self) -> int:
        return max(_SMALLEST_SPAN, min(_LARGEST_SPAN, self._memory // 16))

    def _batch(self, block: bytes) -> TsvBatch:
        return TsvBatch("", 0, 1, block, Layout(self.manifest.columns))

    def _spans(
        self, path: str, clock: Clock, times: FieldReader | None, found: list[tuple[int, Range]]
    ) -> Iterator[Span]:
        blocks, ranges, size, covered = list[bytes](), list[Range](), 0, Range()

        def span() -> Span:
            block = b"".join(blocks)
            found.append((block.count(b"\n"), union(ranges)))
            return Span(block, lambda: times.texts(self._batch(block)) if times else [])

        for block in _blocks(path, wire.BLOCK_SIZE):
            following = clock.range_of(self._batch(block))
            if blocks and starts_span(size, covered, following, _SMALLEST_SPAN, self._largest):
                yield span()
                blocks, ranges, size = [], [], 0
            covered = union([covered, following]) if blocks else following
            blocks.append(block)
            ranges.append(following)
            size += len(block)
        if blocks:
            yield span()

    def _partitioned(
        self, key: FieldReader, paths: list[str], scratch: str
    ) -> Iterator[tuple[str, str, str]]:
        """Lines wait in memory and are added to their value's file in turn, so one is open."""
        files: dict[str, str] = {}
        waiting: dict[str, list[bytes]] = defaultdict(list)

        def flush() -> None:
            for value, lines in waiting.items():
                name = files.setdefault(value, os.path.join(scratch, f"value-{len(files)}"))
                with open(name, "ab") as file:
                    file.write(b"\n".join([*lines, b""]))
            waiting.clear()

        size = 0
        for path in paths:
            for block in _blocks(path, wire.BLOCK_SIZE):
                values = key.texts(self._batch(block))
                for value, line in zip(values, block.split(b"\n"), strict=False):
                    waiting[value].append(line)
                if (size := size + len(block) + 50 * len(values)) > self._memory // 4:
                    flush()
                    size = 0
            os.unlink(path)
        flush()
        for value in sorted(files, key=wire.encode):
            yield files[value], hive.directory_name(key.bound.fields[0], value), value


def _blocks(path: str, size: int) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from wire.whole_lines(iter(partial(file.read, size), b""))
