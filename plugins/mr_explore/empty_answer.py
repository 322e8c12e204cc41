"""Write the one row of an ungrouped question over no records. Its job writes none."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from mrcore import Result, encode
from mrcore.cli import say
from mrcore.seams import Manifest, Part, Run, part_name

_SIDE_DIRECTORIES = ("_rejected", "_stages")


def publish_row(run: Run, result: Result, row: Sequence[str]) -> None:
    """Replace a run's empty dataset by one with this row, and keep its rejects and stages."""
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
        line = encode("\t".join(row) + "\n")
        _write_part(run, manifest, line, transaction.directory).seal(transaction.directory)
        transaction.commit()


def _write_part(run: Run, manifest: Manifest, line: bytes, directory: str) -> Manifest:
    """Write one record as --parts and --partition-by ask, and return the manifest that lists it."""
    encoding, fields = run.settings.parts or "tsv", run.settings.partition_by or ()
    if encoding == "tsv" and not fields:
        Path(directory, part_name(0)).write_bytes(line)
        return manifest._replace(parts=[Part(part_name(0), 1, len(line))])
    kind = run.registry.find("parts", "part_writer").component
    writer = kind(run, manifest, encoding, [fields] if isinstance(fields, str) else fields)
    if writer.needs_all_records:
        writer.prepare([line])
    with writer.open(directory, part_name(0), run.settings.memory_bytes) as output:
        output.write(line)
    # A lone part disagrees with no other, so none is rewritten.
    finished: Manifest = writer.finish(output.parts, directory, lambda parts: parts)
    return finished
