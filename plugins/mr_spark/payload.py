"""Pack a job's code for a broadcast, and work out what else the executors must have."""

import os
import pickle
import shutil
import tempfile
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

from pyspark import cloudpickle

from mr_spark import relay
from mr_spark.executor import CheckTask
from mrcore import MRError, UsageError, printable
from mrcore.seams import Bundle, Run, Split, Store
from mrcore.shipping.requirements import Requirements
from mrcore.storage.writing import PartWriter
from mrcore.streaming.map_task import takes_counted


class Payload(NamedTuple):
    """What executors get for a run, and what they must have already."""

    bundle: Bundle
    # Its files, from `relay.packed`.
    files: bytes
    required: Requirements


def pack(
    run: Run,
    include: Sequence[str],
    splits: Sequence[Split],
    writer: PartWriter | None = None,
    stores: Sequence[Store] = (),
) -> Payload:
    """Bundle the job, with the code that reads the splits, and writes parts to the `stores`."""
    for split in splits:
        if split.is_pipe:
            raise UsageError(f"Spark cannot read the pipe {printable(split.label)}; save it first")
    include = ["mr_local", "mr_spark", *([include] if isinstance(include, str) else include)]
    include += [type(store).__module__ for store in stores]
    if any(map(takes_counted, run.plan)):
        include += [kind.__module__ for kind in run.registry.components("shortcut")]
    # To load classes that are shipped by value. All of PySpark would take a second to import.
    extra = {
        f"lib/pyspark/cloudpickle/{file.name}": file.read_bytes()
        for file in resources.files(cloudpickle).iterdir()
        if file.name.endswith(".py")
    }
    if any(store.name == "hdfs" for store in {*stores, *(split.store for split in splits)}):
        from mrcore.hadoop.fs_commands import files_to_ship

        extra |= files_to_ship()

    def lay_out(place: str, has_environment: bool) -> Bundle:
        provided, by_value = ("pyspark", "py4j"), cloudpickle.Pickler
        bundle = Bundle(run, include, has_environment, provided, by_value, splits, writer)
        # With no __init__.py beside it, that copy serves only where PySpark is not on the path.
        package = {} if has_environment else {"lib/pyspark/__init__.py": b""}
        bundle.lay_out(place, extra | package)
        return bundle

    with tempfile.TemporaryDirectory(prefix="mr-") as scratch:
        place = os.path.join(scratch, "bundle")
        try:
            bundle = lay_out(place, has_environment=False)
        except MRError:
            # It may need compiled packages, which the executors may have.
            shutil.rmtree(place, ignore_errors=True)
            bundle = lay_out(place, has_environment=True)
        relay.compile_bundle(place, pickle.dumps(CheckTask([], [], None)))
        files = relay.packed(place)

    required = Requirements(run.plan[0], splits, writer if bundle.tasks.writer else None)
    if bundle.has_environment:
        for bound in (bound for step in run.plan for bound in step.mappers):
            for field, derivation in bound.derivations.items():
                required.to_run |= dict.fromkeys(derivation.packages, f"for the field {field}")
    return Payload(bundle, files, required)
