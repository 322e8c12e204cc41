"""The mappers and the reducer that run the phases of an mrjob step.

Records between stages are `LINE_FIELDS`, and those of the shuffle are `SHUFFLE_FIELDS`. A reducer
gets a key's values in the order of the input, as under mrjob's local runner, since the shuffle
sorts them by their position. With `SORT_VALUES` there is no position, so the values themselves are
sorted.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any

from mr_mrjob import lines
from mr_mrjob.api.job import MRJob
from mr_mrjob.api.protocol import Pair
from mr_mrjob.buffers import JsonBuffer, LineBuffer
from mr_mrjob.raw_files import FileCopy
from mr_mrjob.surroundings import Command, JobSetup, Surroundings, temporary_directory
from mrcore import Emitted, Mapper, MRError, Names, Record, Reducer, batched
from mrcore.errors import user_traceback
from mrcore.model.derived import POSITION

# Tracebacks show the job's own frames, and not these.
__tracebackhide__ = True

LINE_FIELDS = ("key", "value")
SHUFFLE_FIELDS = ("key", "position", "values")
# The key of a record that stands for no line. Each task writes one, so that the next phase has
# input, and runs its `_init` and `_final`, even if the job's code yields nothing.
_NO_LINE = lines.SEPARATOR
# A reducer holds one shuffle record at a time, so a key's values stream.
_LONGEST_RECORD = 64 << 10
_PAIRS_AT_ONCE = 1000

Row = tuple[str, ...]
Groups = Iterable[tuple[Any, Iterator[Any]]]


class Phase:
    """The mapper, combiner or reducer of one step, on an instance of the job of its own."""

    def __init__(self, job: MRJob, step: int, name: str) -> None:
        declared = job.steps()[step]
        self.function = declared[name] or declared[f"{name}_raw"]
        if self.function is None:
            self.function = getattr(MRJob, name).__get__(job)
        self._init, self._final = declared[f"{name}_init"], declared[f"{name}_final"]
        self.read, self.write = job.pick_protocols(step, name)
        self.read_line = lines.line_reader(self.read)

    def init(self) -> Iterable[Pair]:
        return (self._init and self._init()) or ()

    def final(self) -> Iterable[Pair]:
        return (self._final and self._final()) or ()

    def reduce(self, groups: Groups) -> Iterator[Pair]:
        for key, values in groups:
            yield from self.function(key, values) or ()

    def group(self, sorted_lines: Iterable[str]) -> Groups:
        """Decode lines, and group the neighbours whose keys are equal."""
        for key, pairs in groupby(map(self.read_line, sorted_lines), itemgetter(0)):
            yield key, map(itemgetter(1), pairs)


class _StepComponent:
    """What the mappers and the reducer of a step share."""

    emits: Any
    emits_lines: bool
    display_name: str | None

    def __init__(self, setup: JobSetup, step: int, commands: dict[str, str]) -> None:
        self.setup, self.step, self.commands = setup, step, commands
        self.display_name = setup.job_class.__name__
        self.emits = LINE_FIELDS

    def write_job_output(self) -> None:
        """Emit whole lines, as the last phase of the job does."""
        self.emits, self.emits_lines = ("line",), True

    def _rows(self, output: Iterable[str]) -> Iterator[Row]:
        return zip(output) if self.emits_lines else map(lines.to_fields, output)

    def _placeholder(self, fields: Sequence[str]) -> list[Row]:
        return [] if self.emits_lines else [(_NO_LINE, *[""] * (len(fields) - 1))]

    def _command(self: Any, phase: str) -> Command | None:
        for kind in ("cmd", "pre_filter"):
            if command := self.commands.get(f"{phase}_{kind}"):
                return Command(command, kind == "pre_filter", self)
        return None


class StepMapper(_StepComponent, Mapper):
    """Reads a step's lines, and sends those that a subclass makes of them on their way."""

    restarts_per_file = True
    runs_on_empty_files = True
    # The next three are set for a step that has a reducer or a combiner.
    shuffles = False
    sorts_values = False
    combines = False

    def bind(self, input_names: Names) -> Sequence[str]:
        self._reads_text = "key" not in input_names
        self.fields = (*input_names, input_names.pick(POSITION))
        return SHUFFLE_FIELDS if self.shuffles else self.emits

    def begin(self) -> Emitted:
        self._surroundings: Surroundings | None = None
        self._buffer = LineBuffer()
        self._most_buffered = self.task_memory() // 2
        self._flushes = 0
        # Rows that are ready to be emitted.
        self._due: list[Row] = []
        return None

    def _start(self, position: str, input_uri: str = "") -> Surroundings:
        """Prepare for the first record of a file."""
        self._position, self._input_uri = position, input_uri
        self._surroundings = Surroundings(self.setup, self, self._input_uri)
        return self._surroundings

    def _initialize(self, position: str, input_uri: str = "") -> None:
        """Start, and run what comes before the first record."""
        self._start(position, input_uri)

    def _line(self, input: Record) -> str | None:
        if self._reads_text:
            return str(input.line)
        return _line_between_stages(input.key, input.value)

    def _send_lines(self, output: Iterable[str]) -> Iterator[Row]:
        """Yield the rows that are due once these lines are added."""
        if not self.shuffles:
            yield from self._rows(output)
            return
        for some in _batches(output):
            self._buffer.add_lines(some)
            if self._buffer.size > self._most_buffered:
                yield from self._flush()

    def _flush(self) -> Iterator[Row]:
        """Combine what is buffered, and yield it as shuffle records."""
        buffer, self._buffer = self._buffer, type(self._buffer)()
        if self.combines and buffer.size:
            buffer = self._combined(buffer)
        for key, values in buffer.packed():
            if self.sorts_values:
                for value in values.split(lines.SEPARATOR):
                    yield key, "", value
                continue
            for some in _pieces(values) if len(values) > _LONGEST_RECORD else (values,):
                self._flushes += 1
                yield key, f"{self._position}{self._flushes:010x}", some

    def _combined(self, buffer: LineBuffer) -> LineBuffer:
        assert self._surroundings
        sorted_lines = buffer.sorted_lines(self.sorts_values)
        if command := self._command("combiner"):
            command.feed(sorted_lines)
            sorted_lines = command.run()
        if "combiner_cmd" in self.commands:
            combined = LineBuffer()
            combined.add_lines(sorted_lines)
            return combined
        phase = Phase(self._surroundings.new_job(self.step, "combiner"), self.step, "combiner")
        in_order = not (command or self.sorts_values)
        if isinstance(buffer, JsonBuffer) and lines.is_json(phase.read) and in_order:
            groups: Groups = buffer.groups()
        else:
            groups = phase.group(sorted_lines)
        combined = _buffer_for(phase)
        combined.add_pairs(phase.init(), phase.write)
        combined.add_pairs(phase.reduce(groups), phase.write)
        combined.add_pairs(phase.final(), phase.write)
        return combined

    def end(self) -> Iterator[Row]:
        if self._surroundings is None:
            self._initialize("")  # The file is empty.
        assert self._surroundings
        with self._surroundings:
            yield from self._finish()
            yield from self._flush()
        self._surroundings.close()
        yield from self._placeholder(SHUFFLE_FIELDS if self.shuffles else LINE_FIELDS)

    def _finish(self) -> Iterable[Row]:
        """Return the rows that are due at the end of a file."""
        return ()


class SortingMapper(StepMapper):
    """The mapper of a step that has only a reducer: it passes the lines on undecoded."""

    def process(self, input: Record, output: Record) -> Emitted:
        if self._surroundings is None:
            self._start(input[POSITION])
        if input.key != _NO_LINE:
            self._buffer.add_fields([(input.key, input.value)])
        return self._flush() if self._buffer.size > self._most_buffered else None


class CommandMapper(StepMapper):
    """Runs `mapper_cmd` on each file's lines."""

    def _initialize(self, position: str, input_uri: str = "") -> None:
        self._start(position, input_uri)
        self._program = self._command("mapper")

    def process(self, input: Record, output: Record) -> Emitted:
        if self._surroundings is None:
            self._initialize(input[POSITION])
        assert self._program
        line = self._line(input)
        if line is not None:
            self._program.feed([line])
        return None

    def _finish(self) -> Iterable[Row]:
        assert self._program
        return self._send_lines(self._program.run())


class FilterMapper(CommandMapper):
    """Runs `mapper_pre_filter` as a stage of its own, so that the mapper can reject lines."""

    def bind(self, input_names: Names) -> Sequence[str]:
        return (*super().bind(input_names), "input_uri")

    def end(self) -> Iterator[Row]:
        input_uri = self.task_config().get("mapreduce.map.input.file", "")
        return ((*row, input_uri) for row in super().end())


class PythonMapper(StepMapper):
    """Calls the job's mapper for each line."""

    # After a batch has failed: how many of its lines were mapped, and the next one's error.
    _mapped = 0
    _error: Exception | None = None

    @batched
    def process_batch(self, columns: dict[str, list[str]]) -> list[Row]:
        """Map a batch. If a line fails, `process` gets the batch, and must repeat no call."""
        self._mapped = 0
        if not columns[POSITION]:
            return []
        try:
            if self._surroundings is None:
                self._initialize(columns[POSITION][0])
            if self._reads_text:
                self._map(columns["line"])
            else:
                self._map(map(_line_between_stages, columns["key"], columns["value"]))
        except Exception as error:
            self._error = error
            raise
        return self._take_due()

    def process(self, input: Record, output: Record) -> Emitted:
        if self._error and self._mapped:
            self._mapped -= 1
            return self._take_due()
        if self._error:
            error, self._error = self._error, None
            raise error
        self._map([self._line(input)])
        return self._take_due()

    def _map(self, input_lines: Iterable[str | None]) -> None:
        assert self._surroundings
        function, read, write = self._phase.function, self._phase.read_line, self._phase.write
        with self._surroundings:
            for line in input_lines:
                pairs = () if line is None else function(*read(line)) or ()
                if not self.shuffles:
                    self._due += list(self._rows(lines.written(pairs, write)))
                else:
                    self._buffer.add_pairs(pairs, write)
                    if self._buffer.size > self._most_buffered:
                        self._due += self._fatally(self._flush)
                self._mapped += 1

    def _take_due(self) -> list[Row]:
        due, self._due = self._due, []
        return due

    def _fatally(self, work: Callable[..., Iterable[Row]], *arguments: Any) -> list[Row]:
        """Do work whose failure is no fault of the current line, so --max-bad must not skip it."""
        try:
            return list(work(*arguments))
        except Exception as error:
            raise MRError(f"{self.display_name} failed:\n{user_traceback(error)}") from error

    def _initialize(self, position: str, input_uri: str = "") -> None:
        self._due += self._fatally(self._run_init, self._start(position, input_uri))

    def _run_init(self, surroundings: Surroundings) -> Iterator[Row]:
        with surroundings:
            self._phase = Phase(surroundings.new_job(self.step, "mapper"), self.step, "mapper")
            self._buffer = _buffer_for(self._phase)
            yield from self._send_pairs(self._phase.init())

    def _send_pairs(self, pairs: Iterable[Pair]) -> Iterator[Row]:
        """Yield the rows that are due once these pairs are added, however many they are."""
        if not self.shuffles:
            yield from self._rows(lines.written(pairs, self._phase.write))
            return
        for pair in pairs:
            self._buffer.add_pairs([pair], self._phase.write)
            if self._buffer.size > self._most_buffered:
                yield from self._flush()

    def _finish(self) -> Iterator[Row]:
        yield from self._take_due()
        yield from self._send_pairs(self._phase.final())


class FilteredMapper(PythonMapper):
    """Maps the output of `FilterMapper`, in which one part may hold the lines of several files."""

    def process(self, input: Record, output: Record) -> Emitted:
        if self._surroundings and input.input_uri != self._input_uri:
            due = self._due + self._fatally(self.end)
            self.begin()
            self._due = due
        if self._surroundings is None:
            self._initialize(input[POSITION], input.input_uri)
        return super().process(input, output)


class RawMapper(PythonMapper):
    """Calls `mapper_raw` with a copy of each file, which arrives as records of its bytes."""

    def process(self, input: Record, output: Record) -> Emitted:
        if self._surroundings is None:
            self._initialize(input[POSITION])
            self._uri = self.task_config()["mapreduce.map.input.file"]
            self._copy = FileCopy(self._uri, temporary_directory(self))
        self._copy.write(input.line)
        return self._take_due()

    def _finish(self) -> Iterator[Row]:
        with self._copy.completed() as path:
            yield from self._send_pairs(self._phase.function(path, self._uri) or ())
        yield from super()._finish()


class StepReducer(_StepComponent, Reducer):
    """Calls the job's reducer for each key, or runs `reducer_cmd`."""

    fields = SHUFFLE_FIELDS
    # A step with a combiner and no reducer runs that once more, on all of each key's values.
    phase_name = "reducer"

    def begin(self) -> Iterator[Row]:
        self._surroundings = Surroundings(self.setup, self)
        self._program = self._command(self.phase_name)
        self._phase: Phase | None = None
        if f"{self.phase_name}_cmd" in self.commands:
            return
        with self._surroundings:
            job = self._surroundings.new_job(self.step, self.phase_name)
            self._phase = Phase(job, self.step, self.phase_name)
            yield from self._written(self._phase.init())

    def _written(self, pairs: Iterable[Pair]) -> Iterator[Row]:
        assert self._phase
        return self._rows(lines.written(pairs, self._phase.write))

    def reduce(self, key: Any, records: Iterator[Record]) -> Iterator[Row]:
        if key == _NO_LINE:
            return
        shuffled = (lines.shuffled_lines(r.key, r.values) for r in records if r.key != _NO_LINE)
        if self._program:
            self._program.feed(chain.from_iterable(shuffled))
            return
        assert self._phase
        if self.key_fields and lines.is_json(self._phase.read):
            decoded = (lines.shuffled_json_values(record.values) for record in records)
            groups: Groups = [(json.loads(key), chain.from_iterable(decoded))]
        else:
            groups = self._phase.group(chain.from_iterable(shuffled))
        with self._surroundings:
            yield from self._written(self._phase.reduce(groups))

    def end(self) -> Iterator[Row]:
        with self._surroundings:
            output = self._program.run() if self._program else ()
            if self._phase:
                yield from self._written(self._phase.reduce(self._phase.group(output)))
                yield from self._written(self._phase.final())
            else:
                yield from self._rows(output)
        self._surroundings.close()
        yield from self._placeholder(LINE_FIELDS)


def _line_between_stages(key: str, value: str) -> str | None:
    return None if key == _NO_LINE else lines.to_line(key, value)


def _buffer_for(phase: Phase) -> LineBuffer:
    return JsonBuffer() if lines.is_json(phase.write) else LineBuffer()


def _batches(output: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(output)
    while batch := list(islice(remaining, _PAIRS_AT_ONCE)):
        yield batch


def _pieces(values: str) -> Iterator[str]:
    """Cut joined values between two of them, each time that `_LONGEST_RECORD` is reached."""
    start = 0
    while (end := values.find(lines.SEPARATOR, start + _LONGEST_RECORD)) >= 0:
        yield values[start:end]
        start = end + 1
    yield values[start:]
