"""Store the rows of an answer that are not just those of its job: sorted, or with empty groups."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from mr_explore.rows import Cells
from mrcore import Result, encode
from mrcore.cli import say
from mrcore.model import true_text
from mrcore.run.partitions import PartitionReplacement
from mrcore.seams import Manifest, Part, Run, part_name
from mrcore.storage.writing import PartWriter

_SIDE_DIRECTORIES = ("_rejected", "_stages")
_ROWS_PER_BLOCK = 2000


def publish_rows(run: Run, result: Result, rows: Iterable[Cells]) -> None:
    """Replace a run's dataset by one with these rows, which can be read several times.

    Its rejects and stages are kept.
    """
    assert run.outdir
    store = run.store(run.outdir)
    root = store.qualify(run.outdir)
    kept = [file for name in _SIDE_DIRECTORIES for file in store.find(f"{root}/{name}") or ()]
    with store.transaction(run.outdir, lambda: None, say) as transaction:
        for file, stream in zip(kept, store.open_each(kept), strict=True):
            copy = Path(transaction.directory, store.qualify(file.path).removeprefix(f"{root}/"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            with copy.open("wb") as target:
                shutil.copyfileobj(stream, target)
        manifest = Manifest(tuple(result.fields), types=result.types)
        _write_part(run, manifest, rows, transaction.directory).seal(transaction.directory)
        transaction.commit()


def replace_partitions(run: Run, manifest: Manifest, rows: Iterable[Cells]) -> None:
    """Commit rows, which can be read several times, as --replace-partitions does."""
    replacement = PartitionReplacement(run, _writer(run, manifest))
    with run.update() as transaction:
        writer = replacement.start(transaction)
        replacement.commit(transaction, _write_with(writer, run, rows, transaction.directory))


def _write_part(run: Run, manifest: Manifest, rows: Iterable[Cells], directory: str) -> Manifest:
    """Write records as --parts and --partition-by ask, and return the manifest that lists them."""
    encoding, fields = run.settings.parts or "tsv", run.settings.partition_by or ()
    if encoding == "tsv" and not fields and not any(map(true_text.has_marks, _blocks(rows))):
        path = Path(directory, part_name(0))
        with path.open("wb") as file:
            file.writelines(_blocks(rows))
        records = sum(1 for _ in rows)
        return manifest._replace(parts=[Part(part_name(0), records, path.stat().st_size)])
    return _write_with(_writer(run, manifest), run, rows, directory)


def _writer(run: Run, manifest: Manifest) -> PartWriter:
    encoding, fields = run.settings.parts or "tsv", run.settings.partition_by or ()
    kind: type[PartWriter] = run.registry.find("parts", "part_writer").component
    return kind(run, manifest, encoding, [fields] if isinstance(fields, str) else fields)


def _write_with(writer: PartWriter, run: Run, rows: Iterable[Cells], directory: str) -> Manifest:
    if writer.needs_all_records:
        writer.prepare(_blocks(rows))
    with writer.open(directory, part_name(0), run.settings.memory_bytes) as output:
        for block in _blocks(rows):
            output.write(block)
    # The parts of one task agree on their types, so none is rewritten.
    return writer.finish(output.parts, directory, lambda parts: parts)


def _blocks(rows: Iterable[Cells]) -> Iterator[bytes]:
    remaining = iter(rows)
    while some := list(islice(remaining, _ROWS_PER_BLOCK)):
        yield encode("".join("\t".join(row) + "\n" for row in some))
