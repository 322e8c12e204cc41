"""`mrcore.seams.Finisher`, for programs that were written before tasks wrote their own parts."""

import os

from mr_parts.writer import Writer
from mrcore.seams import Manifest, Part, Run, Split, StoredFile, part_name
from mrcore.storage.listing import read_records


class Finisher:
    """Turns plain TSV parts into those of the dataset that `manifest` describes, in the client."""

    def __init__(self, run: Run, manifest: Manifest, parts: str, partition_by: str | None) -> None:
        self.run, self.manifest = run, manifest
        self.is_needed = parts != "tsv" or bool(partition_by)
        self._arguments = parts, [partition_by] if partition_by else []
        self.format = Writer(run, manifest, *self._arguments).format

    def finish(self, parts: list[Part], source: str, target: str) -> Manifest:
        """Read and remove `parts` in the directory `source`, and write parts in `target`."""
        _, partition_by = self._arguments
        writer = Writer(self.run, self.manifest, *self._arguments)
        paths = [os.path.join(source, part.name) for part in parts]
        store, memory = self.run.registry.find_store("file")({}), self.run.settings.memory_bytes
        splits = [Split(store, StoredFile(p, os.path.getsize(p)), alias=p) for p in paths]
        writer.prepare(read_records(splits, self.run.registry.part_format))
        groups = [splits] if partition_by else [[split] for split in splits]
        written: list[Part] = []
        for number, group in enumerate(groups):
            with writer.open(target, part_name(number), memory) as output:
                for block in read_records(group, self.run.registry.part_format):
                    output.write(block)
            written += output.parts
        for path in paths:
            os.unlink(path)
        return writer.finish(written, target, lambda disagreeing: disagreeing)
