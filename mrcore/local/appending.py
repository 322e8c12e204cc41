"""`mr import --append`: add the lines that a dataset lacks, all of them or none."""

import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial, reduce
from io import BufferedReader

from mrcore.engine import Run
from mrcore.errors import MRError, UsageError, printable
from mrcore.local.execution import Execution
from mrcore.local.splits import FileSplit
from mrcore.stages.plan import Layout
from mrcore.storage import dataset, files, ledger, output
from mrcore.storage.dataset import DatasetSchema
from mrcore.storage.rotation import Rotation
from mrcore.streaming.tally import Tally
from mrcore.wire import LineTooLong

# New records join a last part that is smaller than this, or cron would make thousands of parts.
_SMALL_PART = 8 << 20


def earlier_schema(outdir: str) -> DatasetSchema | None:
    """The schema of the dataset to add to. One with nothing in it may never have seen a header."""
    output.recover(outdir)
    schema = dataset.read_schema(outdir)
    if schema and schema.importer and all(map(dataset.is_ours, os.listdir(outdir))):
        rejected = os.path.exists(os.path.join(outdir, dataset.REJECTED))
        return schema if rejected or any(map(os.path.getsize, dataset.parts(outdir))) else None
    return schema


def append(run: Run, outdir: str, schema: DatasetSchema, salvage: bool) -> Tally:
    if any(file.pipe for _, file in run.files):
        raise UsageError("--append has to read its logs twice, so it needs files and not a pipe")
    output.refuse_dangerous(outdir, run.local_inputs)
    with (
        output.replacing(outdir, lambda: None, run.reporter.say) as staging,
        tempfile.TemporaryDirectory(prefix="mr-") as spools,
    ):
        exists = _is_appendable(outdir, schema)
        rotation = Rotation(ledger.read(outdir) if exists else [], run.reporter.say)
        splits = list(_spool_news(run, rotation, spools, salvage))
        if exists and not splits:
            return Tally()
        added = os.path.join(staging, "_added")
        os.mkdir(added)
        tally = Execution(run, added, earlier_lines=rotation.earlier_lines).perform(splits)
        if exists:
            _link_all_that_stays(outdir, staging)
        _add_parts(os.path.join(added, dataset.REJECTED), os.path.join(staging, dataset.REJECTED))
        _add_parts(added, staging)
        ledger.write(staging, rotation.logs)
        dataset.seal(staging, schema)
        _flush_to_disk(staging)
    return tally


def _link_all_that_stays(outdir: str, staging: str) -> None:
    def rewritten(directory: str, names: list[str]) -> list[str]:
        return [dataset.SCHEMA, dataset.SUCCESS, dataset.LEDGER] if directory == outdir else []

    shutil.copytree(outdir, staging, True, rewritten, os.link, dirs_exist_ok=True)


def _is_appendable(outdir: str, schema: DatasetSchema) -> bool:
    """Whether there is a dataset to add to. Anything else but an empty directory is refused."""
    earlier = earlier_schema(outdir)
    if earlier is None:
        if not dataset.read_schema(outdir):
            output.refuse_precious(outdir)
        return False
    if not earlier.importer or not os.path.exists(os.path.join(outdir, dataset.LEDGER)):
        raise MRError(f"{outdir} has no record of the logs in it, so lines could be doubled")
    assert schema.importer is not None
    options = json.loads(json.dumps(schema.importer["options"]))
    stored = earlier.importer.get("options") or {}
    # An option that a later release adds is not in the stored ones, and is no difference.
    same_options = all(options.get(name) == value for name, value in stored.items())
    same_format = earlier.importer["name"] == schema.importer["name"]
    if not (same_format and same_options and earlier.names == schema.names):
        raise MRError(
            f"{outdir} was imported as {earlier.importer['name']} with the options {stored}."
            " Append with the same, or import into a new directory."
        )
    return True


def _spool_news(run: Run, rotation: Rotation, spools: str, salvage: bool) -> Iterator[FileSplit]:
    layout = run.plan[0].sources[0].layout
    assert layout.format is not None
    needs_header = not layout.format.build().splittable
    paths = dict.fromkeys(file.path for _, file in run.files)
    for number, path in enumerate(paths):
        stem, suffix = os.path.splitext(path)
        if suffix in files.ARCHIVE_SUFFIXES and stem in paths and _is_made_from(stem, path, layout):
            continue
        spool_path = os.path.join(spools, str(number))
        with files.open_file(path) as log, open(spool_path, "wb") as spool:
            read = partial(_finished_lines, log, layout, run.reporter.say if salvage else None)
            try:
                news = rotation.spool(path, read, spool, whole=needs_header)
            except LineTooLong as error:
                raise MRError(f"{printable(path)}: {error}") from None
        if news:
            split = FileSplit.of_own(spool_path, path)
            yield split._replace(omitted=news.omitted, skip=news.repeated)
        else:
            os.unlink(spool_path)


def _is_made_from(plain: str, archive: str, layout: Layout) -> bool:
    """While logrotate compresses a log, the plain file beside the archive has its lines."""

    def checksum(path: str) -> int:
        with files.open_file(path) as log:
            blocks = _finished_lines(log, layout, None)
            return reduce(lambda crc, block: zlib.crc32(block, crc), blocks, 0)

    try:
        return checksum(archive) in (0, checksum(plain))
    except files.Damaged:
        return True


def _finished_lines(
    log: BufferedReader, layout: Layout, on_damage: Callable[[str], None] | None
) -> Iterator[bytes]:
    log.seek(0)
    # Nothing more will be written to an archive, so its last line is whole, LF or not.
    archived = files.compression_of(log.peek(files.MAGIC_LENGTH)) is not None
    chunks = files.read_stream(log, log.name, careful=on_damage is not None)
    blocks = files.as_blocks(chunks, layout, log.name)
    if on_damage:
        blocks = files.salvaged(blocks, log.name, on_damage)
    return (block for block in blocks if archived or block.endswith(b"\n"))


def _add_parts(added: str, directory: str) -> None:
    if not os.path.isdir(added):
        return
    os.makedirs(directory, exist_ok=True)
    last = max(dataset.parts(directory), key=dataset.part_number, default=None)
    for part in dataset.parts(added):
        if (
            last
            and os.path.getsize(last) < _SMALL_PART
            and not last.endswith(files.ARCHIVE_SUFFIXES)
        ):
            # A copy, since the old part is still the earlier dataset's too.
            joined = shutil.copy(last, os.path.join(added, "joined"))
            with open(joined, "ab") as old, open(part, "rb") as new:
                shutil.copyfileobj(new, old)
            os.replace(joined, last)
        else:
            number = dataset.part_number(last) + 1 if last else 0
            last = os.path.join(directory, dataset.part_name(number))
            os.rename(part, last)
    shutil.rmtree(added)


def _flush_to_disk(directory: str) -> None:
    """After a power cut, the ledger must not claim lines that the parts have lost."""
    for entry in os.scandir(directory):
        if entry.is_file(follow_symlinks=False) and entry.stat().st_nlink == 1:
            with open(entry.path, "rb") as file:
                os.fsync(file.fileno())
