"""Put a job's code where executors find it, and work out what else they must have."""

import contextlib
import os
import pickle
import shutil
import stat
import uuid
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import NamedTuple

from pyspark import cloudpickle

from mr_spark import relay
from mr_spark.executor import CheckTask
from mrcore import MRError, UsageError, printable
from mrcore.seams import Bundle, Run, compression_of
from mrcore.streaming.map_task import takes_counted

_MAGIC_LENGTH = 16


class Payload(NamedTuple):
    """What executors get for a run."""

    bundle: Bundle
    # The directory that all nodes share, with the bundle unpacked in it.
    shared: str
    # What to ask of an executor before the job, unless the bundle is all that it needs.
    check: CheckTask | None


@contextlib.contextmanager
def shared_directory(parent: str) -> Iterator[str]:
    """Make a directory for one run's working files, and remove it at the end."""
    path = os.path.join(os.path.realpath(parent), f"_mr-spark-{uuid.uuid4().hex}")
    try:
        make_shared_directory(path)
    except OSError as error:
        raise UsageError(f"cannot work in {printable(parent)}: {error.strerror}") from None
    try:
        yield path
    finally:
        # Renamed first, so that a task that has yet to hear of the end can add nothing.
        with contextlib.suppress(FileNotFoundError):
            os.rename(path, f"{path}-ended")
        shutil.rmtree(f"{path}-ended", ignore_errors=True)


def make_shared_directory(path: str) -> None:
    """Make a directory that whoever may write in its parent, as one of its group, may write in too.

    Executors may run as another user. A new directory has neither its parent's group, unless that
    has the setgid bit, nor, under the usual umask, the group's permission to write.
    """
    os.mkdir(path)
    parent = os.stat(os.path.dirname(path))
    # A sticky directory that all may write in, such as /tmp, is not a group's.
    is_public = parent.st_mode & stat.S_ISVTX and parent.st_mode & stat.S_IWOTH
    if parent.st_mode & stat.S_IWGRP and not is_public:
        # We may not be in the group, and some file systems have no owners.
        with contextlib.suppress(OSError):
            os.chown(path, -1, parent.st_gid)
            os.chmod(path, os.stat(path).st_mode | stat.S_IRWXG | stat.S_ISGID)


def pack(run: Run, shared: str, include: Sequence[str]) -> Payload:
    """Write the job's bundle into the shared directory."""
    needs = _modules_for_input(run)
    remote = {type(split.store): split for split in run.splits if split.store.name != "file"}
    include = ["mr_local", "mr_spark", *([include] if isinstance(include, str) else include)]
    include += [store.__module__ for store in remote]
    if any(map(takes_counted, run.plan)):
        include += [entry.component.__module__ for entry in run.registry.entries("shortcut")]
    place = os.path.join(shared, relay.BUNDLE)
    try:
        bundle = _write_bundle(run, place, include, has_environment=False)
    except MRError:
        # It may need compiled packages, which the executors may have.
        shutil.rmtree(place, ignore_errors=True)
        bundle = _write_bundle(run, place, include, has_environment=True)
        for bound in (bound for step in run.plan for bound in step.mappers):
            for field, derivation in bound.derivations.items():
                needs |= dict.fromkeys(derivation.packages, f"for the field {field}")
    relay.compile_bundle(shared, pickle.dumps(CheckTask({}, [])))
    check = CheckTask(needs, list(remote.values()))
    return Payload(bundle, shared, check if any(check) or bundle.has_environment else None)


def _write_bundle(run: Run, path: str, include: Sequence[str], has_environment: bool) -> Bundle:
    bundle = Bundle(run, include, has_environment, ("pyspark", "py4j"), cloudpickle.Pickler)
    # To load classes that are shipped by value. All of PySpark would take a second to import.
    extra = {
        f"lib/pyspark/cloudpickle/{file.name}": file.read_bytes()
        for file in resources.files(cloudpickle).iterdir()
        if file.name.endswith(".py")
    }
    # With no __init__.py beside it, that copy serves only where PySpark is not on the path.
    bundle.lay_out(path, extra if has_environment else extra | {"lib/pyspark/__init__.py": b""})
    return bundle


def _modules_for_input(run: Run) -> dict[str, str]:
    """Return the modules that the input needs beyond the standard library, and what for."""
    needs: dict[str, str] = {}
    for split in run.splits:
        purpose = f"to read {printable(split.label)}"
        if split.is_pipe:
            raise UsageError(f"Spark cannot read the pipe {printable(split.label)}; save it first")
        if split.manifest and split.manifest.part_format == "parquet":
            needs.setdefault("pyarrow", purpose)
        elif "xopen" not in needs and split.is_packed():
            with split.open() as stream:
                if compression_of(stream.read(_MAGIC_LENGTH)) == "zst":
                    needs["xopen"] = purpose
    return needs
