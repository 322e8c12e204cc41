"""A task on a Hadoop node: the streaming task code between stdin and stdout."""

import _thread
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from types import FrameType
from typing import IO, Any

from mrcore import errors
from mrcore.errors import MRError, WrongFormat
from mrcore.hadoop import paths
from mrcore.model import true_text, wire
from mrcore.model.derived import FILE
from mrcore.model.wire import Write
from mrcore.shipping.tasks import Tasks
from mrcore.storage import signatures, unpacking
from mrcore.storage.manifest import REJECTED
from mrcore.storage.splits import Split
from mrcore.streaming.parsing import Text
from mrcore.streaming.plan import POSITION, Step, keys_used
from mrcore.streaming.reading import Lines
from mrcore.streaming.tally import WRITTEN, Tally, TaskFailure
from mrcore.streaming.task import tune_collector

INPUTS = "inputs.json"
COUNTER_GROUP = "mrtoolkit"
REPORTS = "_reports"
# Counts the records of the part with that number.
PART = "part"
_MOST_PARTS_IN_COUNTERS = 30

# By each input file's URI: when it was modified, whether it is an escaped part, and the sources
# that read it.
Inputs = dict[str, list[Any]]
# Adds an open file, or else JSON, to the output under a name.
Keep = Callable[[str, object], None]
_OUR_CODE = (os.path.dirname(errors.__file__) + os.sep, errors.GENERATED_FILE)
# One that is ignored by default, and that a job has no use for.
_SIGNAL = signal.SIGWINCH


def describe_inputs(splits: Sequence[Split]) -> bytes:
    """Return the `Inputs` as JSON, from which a map task learns which mappers read its file."""
    inputs: Inputs = {}
    for split in splits:
        is_escaped = bool(split.part and split.part.escaped)
        inputs.setdefault(split.file.path, [split.file.modified, is_escaped]).append(split.source)
    return json.dumps(inputs).encode()


def serve(bundle: str, phase: str, number: int, keep: Keep) -> dict[str, object] | None:
    """Run a stage's "map" or "reduce" task. Return what went wrong, if anything."""
    # Records get a stream of their own, so that whatever user code prints goes to the log.
    with open(os.dup(1), "wb") as records, tempfile.NamedTemporaryFile() as rejects:
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        try:
            tasks = Tasks.from_bundle(bundle)
            tasks = tasks._replace(config={**tasks.config, **_task_config(phase)})
            plan = tasks.shipment.open()
            step = plan[number - 1]
            tune_collector()
            _start_heartbeat(int(_setting("task_timeout")) / 1000)
            read_again = step is not plan[-1] and (phase == "reduce" or not step.reduction)
            write = _guarding_bom(records.write) if read_again else records.write
            if phase == "map":
                tally = tasks.map(number, _splits(step, bundle), write, rejects.write)
            else:
                tally = tasks.reduce(number, wire.whole_lines(_chunks(sys.stdin.buffer)), write)
        except TaskFailure as failure:
            return {name: getattr(failure, name) for name in ("advice", "culprit", "samples")}
        except WrongFormat as error:
            return {"advice": str(error), "lines": error.lines}
        except MRError as error:
            return {"advice": str(error)}
        rejects.flush()
        _report(tally, step, phase, rejects.name, keep)
    return None


def _guarding_bom(write: Write) -> Write:
    """Double a BOM at the start of the output, since Hadoop drops one as the next stage reads."""
    started = False

    def guarded(block: bytes) -> None:
        nonlocal started
        write(block if started or not block.startswith(wire.BOM) else wire.BOM + block)
        started = started or bool(block)

    return guarded


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, wire.BLOCK_SIZE), b"")


def _setting(name: str) -> str:
    return os.environ[f"mapreduce_{name}"]


def _task_config(phase: str) -> dict[str, str]:
    """Return Hadoop's own values for the properties that tasks have on every engine."""
    names = ["job.id", "job.reduces", "job.working.dir"]
    names += ["task.id", "task.attempt.id", "task.ismap", "task.partition"]
    if phase == "map":
        names.append("map.input.file")
    variables = {f"mapreduce.{name}": f"mapreduce_{name.replace('.', '_')}" for name in names}
    return {name: os.environ[each] for name, each in variables.items() if each in os.environ}


def _splits(step: Step, bundle: str) -> Iterator[Lines]:
    """Yield the lines of stdin, once for each source that reads this task's file."""
    uri, offset = _setting("map_input_file"), int(_setting("map_input_start"))
    if step.number > 1:
        label = f"the output of stage {step.number - 1} ({uri.rpartition('/')[2]})"
        part_number = int(re.sub(r"\D", "", uri.rpartition("/")[2]) or 0)
        yield Lines(
            Text(label, wire.whole_lines(_chunks(sys.stdin.buffer)), offset), 0, part_number
        )
        return
    with open(os.path.join(bundle, INPUTS), "rb") as file:
        inputs = json.load(file)
    uri, modified, is_escaped, *sources = _input_of(uri, inputs, step)
    rank = list(inputs).index(uri) if uri in inputs else 0

    def split(source: int, stream: IO[bytes]) -> Lines:
        first, layout = stream.read(wire.BLOCK_SIZE), step.mappers[source].layout
        if offset == 0 and not layout.stored and (compression := signatures.compression_of(first)):
            raise MRError(
                f"{uri} is compressed ({compression}), but Hadoop goes by the suffixes .gz and"
                " .bz2 alone. Rename it, or load it with `mr import`."
            )
        if offset == 0 and not layout.stored and signatures.archive_of(first):
            raise MRError(f"Hadoop cannot read the archive {uri}; load it with `mr import`")
        chunks = chain([first], _chunks(stream))
        # Hadoop has dropped any BOM.
        blocks = unpacking.clean(chunks, layout, uri, at_start=offset == 0, drop_bom=False)
        if is_escaped:
            blocks = true_text.read_stored(blocks, to_parse=layout.format is not None)
        return Lines(Text(uri, blocks, offset, modified=modified), source, rank)

    if len(sources) == 1:
        yield split(sources[0], sys.stdin.buffer)
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        for source in sources:
            copy.seek(0)
            yield split(source, copy)


def _input_of(uri: str, inputs: Inputs, step: Step) -> list[Any]:
    """Return the listed URI of a task's file, and then its entry in `inputs`."""
    known = paths.canonical(uri)
    if known in inputs:
        return [known, *inputs[known]]

    # A node may write the host in another way, and in the C locale has ? for other than ASCII.
    def ascii_path(uri: str) -> str:
        return re.sub(r"[^ ->@-~]+", "?", paths.split(uri)[2])

    alike = [known for known in inputs if ascii_path(known) == ascii_path(uri)] or list(inputs)
    first, mapper = inputs[alike[0]], step.mappers[inputs[alike[0]][2]]
    name_matters = not keys_used(mapper).isdisjoint((FILE, POSITION))
    if any(name_matters or inputs[other][1:] != first[1:] for other in alike[1:]):
        raise MRError(f"cannot tell which input {uri} is. Try -D mapreduce.map.env=LC_ALL=C.UTF-8")
    return [uri if alike[1:] else alike[0], *first]


def _report(tally: Tally, step: Step, phase: str, rejects: str, keep: Keep) -> None:
    """Send a task's tally to the client, in counters or else in a file.

    Hadoop takes both counters and files in the attempt's directory from one attempt only. Its
    counters are few and their names limited, so they carry only our own totals.
    """
    part = int(_setting("task_partition"))
    name = f"part-stage{step.number}-{phase}-{part:05d}"
    if written := tally.counts[WRITTEN, step.number]:
        tally.counts[PART, part] = written
    too_many_parts = written and part >= _MOST_PARTS_IN_COUNTERS
    counts = {f"{what} {number}": count for (what, number), count in tally.counts.items()}
    if os.path.getsize(rejects):
        with open(rejects, "rb") as file:
            keep(f"{REJECTED}/{name}", file)
    if tally.counters or tally.notes or tally.samples or tally.examples or too_many_parts:
        keep(f"{REPORTS}/{name}", {**vars(tally), "counts": counts})
        counts = {REPORTS: 1}
    for counter, count in {**counts, "tasks": 1}.items():
        print(f"\nreporter:counter:{COUNTER_GROUP},{counter},{count}", file=sys.stderr)


def _start_heartbeat(timeout_seconds: float) -> None:
    """Tell Hadoop that the task is alive, for as long as it makes progress.

    Hadoop sees only whole blocks move, and a slow mapper may take hours over one. So now and then,
    watch for the job's code to hand control back to ours, as it does after each record and in
    `increment`, and beat when it has. In between, records cost nothing extra.
    """

    def watch(frame: FrameType, event: str, argument: object) -> None:
        file = frame.f_code.co_filename
        if file != __file__ and file.startswith(_OUR_CODE):
            sys.setprofile(None)
            os.write(2, b"\nreporter:status:working\n")

    def tick() -> None:
        while True:
            time.sleep(min(timeout_seconds / 5, 60) or 60)
            _thread.interrupt_main(_SIGNAL)  # Only a thread itself can set its profile function.

    signal.signal(_SIGNAL, lambda number, frame: sys.setprofile(watch))
    threading.Thread(target=tick, daemon=True).start()
