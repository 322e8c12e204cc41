"""A task on a Hadoop node: the streaming task code between stdin and stdout."""

import _thread
import contextlib
import json
import os
import pickle
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from types import FrameType
from typing import IO, Any

from mrcore import errors
from mrcore.errors import MRError, WrongFormat
from mrcore.hadoop import assignments, paths, starter
from mrcore.hadoop.assignments import Assignment, Probe, Rewrite
from mrcore.hadoop.shell import Shell
from mrcore.model import true_text, wire
from mrcore.model.derived import FILE
from mrcore.model.wire import Write
from mrcore.shipping.requirements import missing_modules
from mrcore.shipping.tasks import Tasks
from mrcore.storage import signatures, unpacking
from mrcore.storage.manifest import REJECTED, Part, part_name
from mrcore.storage.splits import Split
from mrcore.storage.uploads import Destination
from mrcore.storage.writing import blocks_in, store_plain_part
from mrcore.streaming.parsing import Text
from mrcore.streaming.plan import POSITION, Step, keys_used
from mrcore.streaming.reading import Lines
from mrcore.streaming.tally import WRITTEN, Tally, TaskFailure
from mrcore.streaming.task import tune_collector

# Files of the bundle.
INPUTS = "inputs.json"
DESTINATION = "destination.pickle"
# A task's last argument, if it writes the output: through the part writer, or as a plain part.
WRITES_PARTS, STORES_PART = "parts", "plain"
# The keys in `Tally.findings` of a task's parts, with its number, and of a probe's answer.
PARTS, PROBED = "parts", "probed"
COUNTER_GROUP = "mrtoolkit"
REPORTS = "_reports"
# Counts the records of the part with that number.
PART = "part"
_MOST_PARTS_IN_COUNTERS = 30

# By each input file's URI: when it was modified, whether it is an escaped part, and each source
# that reads it, with its rank there.
Inputs = dict[str, list[Any]]
_ASSIGNMENT = re.compile(rf"/{assignments.ASSIGNMENTS}/[^/]+/\d+\.gz$")
_OUR_CODE = (os.path.dirname(errors.__file__) + os.sep, errors.GENERATED_FILE)
# One that is ignored by default, and that a job has no use for.
_SIGNAL = signal.SIGWINCH


def describe_inputs(splits: Sequence[Split]) -> bytes:
    """Return the `Inputs` as JSON, from which a map task learns which mappers read its file."""
    inputs: Inputs = {}
    for split in splits:
        is_escaped = bool(split.part and split.part.escaped)
        known = inputs.setdefault(split.file.path, [split.file.modified, is_escaped])
        known.append((split.source, split.rank))
    return json.dumps(inputs).encode()


def serve(bundle: str, phase: str, stage: int, flags: Sequence[str]) -> dict[str, object] | None:
    """Run a stage's "map" or "reduce" task. Return what went wrong, if anything."""
    # Records get a stream of their own, so that whatever user code prints goes to the log.
    with open(os.dup(1), "wb") as stdout, tempfile.TemporaryDirectory(prefix="mr-") as scratch:
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        try:
            attempt = _Attempt(bundle, phase, stage, flags, stdout.write, scratch)
            tune_collector()
            _start_heartbeat(int(_setting("task_timeout")) / 1000)
            attempt.report(attempt.run())
        except TaskFailure as failure:
            return {name: getattr(failure, name) for name in ("advice", "culprit", "samples")}
        except WrongFormat as error:
            return {"advice": str(error), "lines": error.lines}
        except MRError as error:
            return {"advice": str(error)}
    return None


class _Attempt:
    """One attempt at a task. It gathers its files in `scratch`, and uploads them at its end."""

    def __init__(
        self, bundle: str, phase: str, stage: int, flags: Sequence[str], stdout: Write, scratch: str
    ) -> None:
        self.bundle, self.phase, self.flags = bundle, phase, flags
        self.stdout, self.scratch = stdout, scratch
        self.number = int(_setting("task_partition"))
        self.name = f"part-stage{stage}-{phase}-{self.number:05d}"
        self.tasks = Tasks.from_bundle(bundle)
        self.assignment: Assignment | None = None
        if phase == "map" and _ASSIGNMENT.search(_setting("map_input_file")):
            line = sys.stdin.buffer.read()
            self.assignment = assignments.from_line(line, self.tasks.shipment.run_id)
        config = _task_config(is_fed=phase == "map" and self.assignment is None)
        self.tasks = self.tasks._replace(config={**self.tasks.config, **config})
        plan = self.tasks.shipment.open()
        self.step = plan[stage - 1]
        self.is_shuffled = phase == "map" and self.step.reduction is not None
        self.is_last = self.step is plan[-1]
        # What is to be added to the job's output.
        self.files = Path(scratch, "files")
        self.parts: list[Part] = []

    def run(self) -> Tally:
        assignment = self.assignment
        if isinstance(assignment, Probe):
            tally = Tally()
            node = f"{sys.executable} on {os.uname().nodename}"
            tally.findings[PROBED] = node, missing_modules(assignment.modules)
            return tally
        if isinstance(assignment, Rewrite):
            return self._rewrite(assignment)
        has_own_files = self.is_last and (WRITES_PARTS in self.flags or self.step.emits_lines)
        if assignment and assignment.number is not None and has_own_files:
            self.number = assignment.number
        if self.phase == "reduce":
            with self._output() as write:
                blocks = wire.whole_lines(_chunks(sys.stdin.buffer))
                return self.tasks.reduce(self.step.number, blocks, write)
        splits = assignment.splits if assignment else _splits(self.step, self.bundle)
        with self._output() as write, open(Path(self.scratch, "rejects"), "wb") as rejects:
            tally = self.tasks.map(self.step.number, splits, write, rejects.write)
        if os.path.getsize(rejects.name):
            os.rename(rejects.name, self._file(REJECTED, self.name))
        return tally

    def _rewrite(self, assignment: Rewrite) -> Tally:
        writer, directory = self.tasks.load_writer(assignment.writer), self._parts_directory()
        for split in assignment.splits:
            parts = writer.rewrite(split, directory, self.tasks.memory)
            self.parts += self._destination().upload(directory, parts)
        self.number = assignment.number
        return Tally()

    @contextlib.contextmanager
    def _output(self) -> Iterator[Write]:
        """Give the function that takes the task's output."""
        if self.is_shuffled:
            yield self.stdout
        elif not self.is_last:
            yield _guarding_bom(self.stdout)
        elif WRITES_PARTS in self.flags:
            writer, directory = self.tasks.load_writer(), self._parts_directory()
            with writer.open(directory, part_name(self.number), self.tasks.memory) as output:
                yield output.write
            self.parts = self._destination().upload(directory, output.parts)
        elif self.step.emits_lines:
            # Hadoop would take a CR on stdout for the end of a line.
            with open(self._file(part_name(self.number)), "wb") as part:
                yield part.write
        elif STORES_PART in self.flags:
            with self._storing() as write:
                yield write
        else:
            yield self.stdout

    @contextlib.contextmanager
    def _storing(self) -> Iterator[Write]:
        """Pass output on to stdout in its stored form.

        That form depends on whether any of it has marks, so from the first block that would
        change, it waits in a file.
        """
        with open(Path(self.scratch, "waiting"), "wb") as waiting:

            def write(block: bytes) -> None:
                if waiting.tell() or true_text.has_marks(block) or true_text.needs_doubling(block):
                    waiting.write(block)
                else:
                    self.stdout(block)

            yield write
        part = Part(part_name(self.number), None, None)
        part = store_plain_part(blocks_in(waiting.name), waiting.name, part)
        for block in blocks_in(waiting.name):
            self.stdout(block)
        if part.escaped:
            self.parts.append(part)

    def _parts_directory(self) -> str:
        return tempfile.mkdtemp(dir=self.scratch)

    def _destination(self) -> Destination:
        destination: Destination = pickle.loads(Path(self.bundle, DESTINATION).read_bytes())
        return destination

    def _file(self, *names: str) -> Path:
        """Return the local path of a file that is to be added to the job's output."""
        path = self.files.joinpath(*names)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def report(self, tally: Tally) -> None:
        """Send the tally to the client, in counters or else in a file, and upload all the files.

        Hadoop takes both counters and files from one attempt only. Its counters are few and their
        names limited, so they carry only our own totals.
        """
        written = tally.counts[WRITTEN, self.step.number]
        if written:
            tally.counts[PART, self.number] = written
        if self.parts:
            tally.findings[PARTS, self.number] = self.parts
        counts = {f"{what} {number}": count for (what, number), count in tally.counts.items()}
        has_more = any(value for name, value in vars(tally).items() if name != "counts")
        too_many_parts = written and self.number >= _MOST_PARTS_IN_COUNTERS
        if has_more or too_many_parts or self.files.exists():
            line = assignments.to_line(tally, self.tasks.shipment.run_id)
            self._file(REPORTS, self.name).write_bytes(line)
            self._upload_files()
            counts = {REPORTS: 1}
        for counter, count in {**counts, "tasks": 1}.items():
            print(f"\nreporter:counter:{COUNTER_GROUP},{counter},{count}", file=sys.stderr)

    def _upload_files(self) -> None:
        """Put the files in the attempt's directory, which Hadoop commits or discards as a whole."""
        # Neither that nor its parent need exist, so both are copied into the directory above.
        above, parent, own = _attempt_directory().rsplit("/", 2)
        local = Path(self.scratch, "attempt", parent)
        os.renames(self.files, local / own)
        Shell(()).fs("-put", "-f", "-d", local.as_uri(), above)


def _attempt_directory() -> str:
    """Return the URI of the attempt's own output, which the C locale garbles in the setting."""
    directory = _setting("task_output_dir")
    own = re.search(r"/_temporary/\d+/_temporary/\w+$", directory)
    return starter.uri_in(starter.OUTPUT_VARIABLE) + own.group() if own else directory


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


def _task_config(is_fed: bool) -> dict[str, str]:
    """Return Hadoop's own values for the properties that tasks have on every engine."""
    names = ["job.id", "job.reduces", "job.working.dir"]
    names += ["task.id", "task.attempt.id", "task.ismap", "task.partition"]
    if is_fed:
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

    def split(source: int, rank: int, stream: IO[bytes]) -> Lines:
        first, layout = stream.read(wire.BLOCK_SIZE), step.mappers[source].layout
        is_packed = signatures.compression_of(first) or signatures.archive_of(first)
        if offset == 0 and not layout.stored and is_packed:
            raise MRError(f"Hadoop cannot split {uri}, which is packed twice. Name it *.tar.bz2.")
        chunks = chain([first], _chunks(stream))
        # Hadoop has dropped any BOM.
        blocks = unpacking.clean(chunks, layout, uri, at_start=offset == 0, drop_bom=False)
        if is_escaped:
            blocks = true_text.read_stored(blocks, to_parse=layout.format is not None)
        return Lines(Text(uri, blocks, offset, modified=modified), source, rank)

    if len(sources) == 1:
        source, rank = sources[0]
        yield split(source, rank, sys.stdin.buffer)
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        for source, rank in sources:
            copy.seek(0)
            yield split(source, rank, copy)


def _input_of(uri: str, inputs: Inputs, step: Step) -> list[Any]:
    """Return the listed URI of a task's file, and then its entry in `inputs`."""
    known = paths.canonical(uri)
    if known in inputs:
        return [known, *inputs[known]]

    # A node may write the host in another way, and in the C locale has ? for other than ASCII.
    def ascii_path(uri: str) -> str:
        return re.sub(r"[^ ->@-~]+", "?", paths.split(uri)[2])

    alike = [known for known in inputs if ascii_path(known) == ascii_path(uri)] or list(inputs)
    first, mapper = inputs[alike[0]], step.mappers[inputs[alike[0]][2][0]]
    name_matters = not keys_used(mapper).isdisjoint((FILE, POSITION))
    readers = {(inputs[each][1], *(source for source, _ in inputs[each][2:])) for each in alike}
    if alike[1:] and (name_matters or len(readers) > 1):
        raise MRError(f"cannot tell which input {uri} is. Try -D mapreduce.map.env=LC_ALL=C.UTF-8")
    return [uri if alike[1:] else alike[0], *first]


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
