"""A task on a Hadoop node: the streaming task code between stdin and stdout."""

import json
import os
import pickle
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

from mrcore import wire
from mrcore.errors import MRError, WrongFormat
from mrcore.hadoop import paths
from mrcore.hadoop.starter import TRIAL, publish
from mrcore.stages.plan import Step
from mrcore.stages.shipping import Shipment
from mrcore.storage import dataset, files
from mrcore.streaming.map_task import run_map
from mrcore.streaming.reading import Split
from mrcore.streaming.reduce_task import run_reduce
from mrcore.streaming.tally import Tally, TaskFailure
from mrcore.streaming.task import Task, tune_collector
from mrcore.wire import Write

SETUP = "setup.pickle"
COUNTER_GROUP = "mrtoolkit"
REPORTS = "_reports"
_HEARTBEAT_SECONDS = 60


class NodeSetup(NamedTuple):
    # Paths here and in `side_files` start at the bundle.
    shipment: Shipment
    side_files: dict[str, str]
    # The sources that read each file, by its URI. Empty if there is only one source.
    sources: dict[str, list[int]]
    max_bad: int | None
    memory: int


def serve(bundle: str, arguments: Sequence[str]) -> dict[str, object] | None:
    """Run `map N`, `reduce N` or a trial load. Return what went wrong, if anything."""
    with open(os.path.join(bundle, SETUP), "rb") as file:
        setup: NodeSetup = pickle.load(file)

    def unpacked(places: dict[str, str]) -> dict[str, str]:
        return {name: os.path.join(bundle, place) for name, place in places.items()}

    # Records get a stream of their own, so that whatever user code prints goes to the log.
    with open(os.dup(1), "wb") as records, tempfile.NamedTemporaryFile() as rejects:
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        try:
            plan = setup.shipment._replace(files=unpacked(setup.shipment.files)).open()
            if arguments[0] == TRIAL:
                return None
            tune_collector()
            threading.Thread(target=_keep_alive, daemon=True).start()
            phase, step = arguments[0], plan[int(arguments[1]) - 1]
            task = Task(unpacked(setup.side_files), setup.max_bad, setup.memory, rejects.write)
            read_again = step is not plan[-1] and (phase == "reduce" or not step.reduction)
            write = _guarding_bom(records.write) if read_again else records.write
            if phase == "map":
                run_map(step, _splits(step, setup), write, task)
            else:
                run_reduce(step, wire.whole_lines(_chunks(sys.stdin.buffer)), write, task)
        except TaskFailure as failure:
            return {
                "advice": failure.advice,
                "culprit": failure.culprit,
                "samples": failure.samples,
            }
        except WrongFormat as error:
            return {"advice": str(error), "lines": error.lines}
        except MRError as error:
            return {"advice": str(error)}
        rejects.flush()
        _report(task.tally, step, phase, rejects.name)
    return None


def _guarding_bom(write: Write) -> Write:
    """Hadoop drops a part's BOM as the next stage reads it, so give it one that is not data."""
    started = False

    def guarded(block: bytes) -> None:
        nonlocal started
        write(block if started or not block.startswith(wire.BOM) else wire.BOM + block)
        started = started or bool(block)

    return guarded


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, wire.BLOCK_SIZE), b"")


def _property(name: str) -> str:
    return os.environ[f"mapreduce_{name}"]


def _keep_alive() -> None:
    """Hadoop kills a task that neither reads nor writes for ten minutes, as a fold may not."""
    while True:
        time.sleep(_HEARTBEAT_SECONDS)
        print("\nreporter:status:working", file=sys.stderr, flush=True)


def _splits(step: Step, setup: NodeSetup) -> Iterator[Split]:
    uri, offset = _property("map_input_file"), int(_property("map_input_start"))
    if step.number > 1:
        label = f"the output of stage {step.number - 1} ({uri.rpartition('/')[2]})"
        yield Split(0, label, offset, wire.whole_lines(_chunks(sys.stdin.buffer)))
        return
    sources = _sources_of(uri, setup.sources) if setup.sources else [0]

    def split(source: int, stream: IO[bytes]) -> Split:
        first, layout = stream.read(wire.BLOCK_SIZE), step.sources[source].layout
        if offset == 0 and not layout.stored and (compression := files.compression_of(first)):
            raise MRError(
                f"{uri} is compressed ({compression}), but Hadoop goes by the suffixes .gz and"
                " .bz2 alone. Rename it, or load it with `mr import`."
            )
        chunks = chain([first], _chunks(stream))
        # Hadoop has dropped any BOM.
        blocks = files.as_blocks(chunks, layout, uri, at_start=offset == 0, drop_bom=False)
        return Split(source, uri, offset, blocks)

    if len(sources) == 1:
        yield split(sources[0], sys.stdin.buffer)
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        for source in sources:
            copy.seek(0)
            yield split(source, copy)


def _sources_of(uri: str, sources: dict[str, list[int]]) -> list[int]:
    if found := sources.get(paths.canonical(uri)):
        return found

    # A node may spell the host in another way, and in the C locale has ? for other than ASCII.
    def blurred(uri: str) -> str:
        return re.sub(r"[^ ->@-~]+", "?", paths.split(uri)[2])

    alike = {tuple(found) for known, found in sources.items() if blurred(known) == blurred(uri)}
    if len(alike) != 1:
        raise MRError(f"cannot tell which of the job's inputs {uri} belongs to")
    return list(alike.pop())


def _report(tally: Tally, step: Step, phase: str, rejects: str) -> None:
    """Hadoop takes both counters and files in the attempt's directory from one attempt only.

    Its counters are few and their names limited, so they carry only our own totals.
    """
    name = f"part-stage{step.number}-{phase}-{int(_property('task_partition')):05d}"
    counts = {f"{what} {number}": count for (what, number), count in tally.counts.items()}
    if os.path.getsize(rejects):
        publish(rejects, f"{_property('task_output_dir')}/{dataset.REJECTED}/{name}")
    if tally.counters or tally.notes or tally.samples:
        report: dict[str, Any] = {**vars(tally), "counts": counts}
        with tempfile.NamedTemporaryFile("w") as file:
            print(json.dumps(report), file=file, flush=True)
            publish(file.name, f"{_property('task_output_dir')}/{REPORTS}/{name}")
        counts = {REPORTS: 1}
    for counter, count in {**counts, "tasks": 1}.items():
        print(f"\nreporter:counter:{COUNTER_GROUP},{counter},{count}", file=sys.stderr)
