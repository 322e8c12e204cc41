"""The map task: run each source's mapper over its splits."""

import io
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from mrcore import wire
from mrcore.errors import MRError, headline, user_traceback
from mrcore.stages.plan import Source, Step
from mrcore.streaming import loops
from mrcore.streaming.emitting import Emitter, fatal_errors
from mrcore.streaming.reading import Batch, Split, SplitReader
from mrcore.streaming.shuffle import conversion_failure
from mrcore.streaming.sinks import Combiner, Direct
from mrcore.streaming.tally import BAD, TaskFailure
from mrcore.streaming.task import Task
from mrcore.wire import Row, Write

READ = "read"
WRITTEN = "written"
# Rows of mappers that emit many per record are passed on before their block is done.
_MOST_PENDING_ROWS = 10_000

# What one line gave. A text alone stands for the row (text, 1).
Output = Row | str | list[Row] | None


def run_map(
    step: Step, splits: Iterable[Split], write: Write, task: Task, limit: int | None = None
) -> None:
    """Write shuffle lines, or the output of a map-only stage. `limit` counts for each source."""
    combines = step.reduction is not None and step.reduction.combines
    sink = Combiner(step, write, task) if combines else Direct(step, write)
    mappings: dict[int, _Mapping] = {}
    for split in splits:
        if split.source not in mappings:
            mappings[split.source] = _Mapping(step, step.sources[split.source], sink, task, limit)
        mappings[split.source].run(split)
    for mapping in mappings.values():
        mapping.end()
    sink.close()


class _Mapping:
    """One mapper at work."""

    reader: SplitReader
    batch: Batch
    # The batch's lines, decoded only when needed.
    texts: list[str]

    def __init__(
        self, step: Step, source: Source, sink: Direct | Combiner, task: Task, limit: int | None
    ) -> None:
        self.step, self.source, self.sink, self.task, self.limit = step, source, sink, task, limit
        self.mapper, layout = source.mapper, source.layout
        task.lend_to(self.mapper, source.emits)
        self.emitter = Emitter(self.mapper, source.emits)
        self.schema = loops.schema_of(self.mapper, source.fields)
        self.derived = layout.format.derived(layout.names) if layout.format else {}
        stored = set(loops.stored_columns(source, self.derived))
        self.width = max(stored, default=0) + 1
        self.pick_lone = loops.projection([*stored]) if len(stored) == 1 else None
        self.reshape = _reshaper(step, source)
        self.shortcut = self._shortcut()
        self.begun = False
        # By whether the lines come as lone cells.
        self.loops: dict[bool, Callable[..., None]] = {}
        self.outputs: list[Output] = []
        self.records = self.first = self.pending = 0

    def _shortcut(self) -> Callable[[], int | None]:
        """A quicker way for a mapper that only copies stored fields.

        It returns the number of lines in the block, or None if the block needs the general way.
        """
        copied = loops.copied_fields(self.mapper.process, self.schema, self.source.emits)
        columns: list[Any] = [self.source.columns[i] for i in copied or ()]
        stored = all(isinstance(column, int) for column in self.source.columns)
        plain = not (self.reshape or self.limit)
        if columns and stored and plain and max(columns) + 1 == self.width:
            if isinstance(self.sink, Combiner) and not self.source.warns_if_wider:
                return partial(self._count_block, self.sink, loops.projection(columns))
            if self.sink.takes_blocks and columns == list(range(self.width)):
                return self._copy_block
        return lambda: None

    def run(self, split: Split) -> None:
        if self.records == self.limit:
            return
        self.reader = SplitReader(split, self.source.layout, self.step.number, self.task)
        for batch in self.reader.batches():
            self.batch, self.texts = batch, []
            if not self.begun and batch.rows is None and self._is_blank():
                self.reader.lines += len(batch.block)
                continue
            if not self.begun:
                self.begun = True
                self._emit_from(self.mapper.begin)
            lines = self.shortcut() or self._map_block()
            if batch.rows is None:
                self.reader.lines += lines
            if self.records == self.limit:
                return

    def _is_blank(self) -> bool:
        return not self.source.layout.keeps_blank_lines and not self.batch.block.strip(b"\n")

    def _loop(self, lone: bool) -> Callable[..., None]:
        if lone not in self.loops:
            self.loops[lone] = loops.map_loop(
                self.source,
                self.derived,
                lone=lone,
                bare_keys=isinstance(self.sink, Combiner) and not self.reshape,
                blank=self._blank,
                failed=self._failed,
                several=self._several,
                crowded=lambda: self.pending > _MOST_PENDING_ROWS,
            )
        return self.loops[lone]

    def end(self) -> None:
        if self.begun:
            self._emit_from(self.mapper.end)
        self.task.tally.counts[READ, self.step.number] += self.records

    def _emit_from(self, method: Callable[[], Any]) -> None:
        with fatal_errors(self.mapper, f"in {method.__name__}()"):
            rows = [self._checked(row) for row in self.emitter.rows(method())]
        self._pass_on(rows)

    def _copy_block(self) -> int | None:
        """Pass a block on unsplit, if its lines are just what the mapper would emit."""
        block, layout = self.batch.block, self.source.layout
        if self.batch.rows is not None and len(layout.names) == self.width:
            rows: int | None = self.batch.rows
        elif self.width == 1 and not layout.keeps_blank_lines:
            rows = None
        else:
            rows = wire.count_rows(block, self.width)
        if rows:
            self.records += rows
            self._count_written(rows)
            self.sink.write(block)
        return rows

    def _count_block(
        self, sink: Combiner, project: Callable[[Iterable[bytes]], list[Any]]
    ) -> int | None:
        """Combine the bytes of the fields, so that only distinct ones are decoded."""
        try:
            cells = project(io.BytesIO(self.batch.block))
        except IndexError:
            return None
        if not sink.offer(cells, self._decoded):
            return None
        self.records += len(cells)
        return len(cells)

    def _decoded(self, cells: bytes | tuple[bytes, ...]) -> Row:
        if isinstance(cells, tuple):
            return tuple([wire.decode(cell).removesuffix("\n") for cell in cells])
        if cells == b"\n" and self.width == 1:
            # The inputs share one count, but differ in whether this is a record.
            raise ValueError("a blank line")
        return (wire.decode(cells).removesuffix("\n"),)

    def _map_block(self) -> int:
        if self.limit is not None:
            self.batch = self.batch._replace(block=self._first_records(self.limit - self.records))
        lone = self._lone_cells()
        lines: list[Any] = lone or [text.split("\t", self.width) for text in self._texts()]
        loop = self._loop(bool(lone))
        if self.source.warns_if_wider:
            self._warn_if_wider()
        self.records += len(lines)
        remaining, self.first = iter(lines), 0
        while self.first < len(lines):
            self.outputs, self.pending = [], 0
            loop(remaining, self.outputs)
            self._deliver()
            self.first += len(self.outputs)
        return len(lines)

    def _texts(self) -> list[str]:
        self.texts = self.texts or wire.split_lines(self.batch.block)
        return self.texts

    def _lone_cells(self) -> list[str] | None:
        """If only one column is in use, cut it out and decode it in one go."""
        if self.pick_lone is None:
            return None
        try:
            cells = self.pick_lone(io.BytesIO(self.batch.block))
        except IndexError:
            return None
        if self.width == 1 and b"\n" in cells and not self.source.layout.keeps_blank_lines:
            return None
        return wire.decode(b"\t".join(cells)).replace("\n", "").split("\t")

    def _first_records(self, records: int) -> bytes:
        lines = io.BytesIO(self.batch.block).readlines()
        keeps_blank = self.source.layout.keeps_blank_lines
        counted = [i for i, line in enumerate(lines) if keeps_blank or line != b"\n"]
        return b"".join(lines[: counted[records]] if records < len(counted) else lines)

    def _warn_if_wider(self) -> None:
        texts = self._texts()
        if self.batch.block.count(b"\t") > (self.width - 1) * (len(texts) - texts.count("")):
            self.task.tally.notes[
                f"the input has no names, so the fields ({', '.join(self.source.fields)}) were"
                " bound by position; its lines are wider"
            ] += sum(text.count("\t") >= self.width for text in texts)

    def _blank(self) -> None:
        self.records -= 1

    def _several(self, result: object) -> list[Row]:
        rows = list(self.emitter.rows(result))
        self.pending += len(rows) + 1
        return rows

    def _failed(self, error: BaseException) -> None:
        """Find out why a line raised: the loop spends nothing on knowing that."""
        index = self.first + len(self.outputs)
        cells = self._texts()[index].split("\t")
        trace = ""
        if len(cells) < self.width:
            hint = "" if self.source.layout.named or cells[1:] else " (raw logs need --format)"
            reason = f"the line has {len(cells)} of the {self.width} fields needed{hint}"
        else:
            values = [cells[c] if isinstance(c, int) else "" for c in self.source.columns]
            reason = conversion_failure(self.schema, values) or ""
        if not reason:
            reason = headline(error)
            trace = "" if isinstance(error, MRError) else user_traceback(error)
        number, text = self.batch.origin(index)
        reject = self.reader.rejection(BAD, number, reason, text, trace)
        if type(error).__name__ == "BdbQuit":  # The user has left the debugger.
            raise KeyboardInterrupt
        if isinstance(error, MRError | MemoryError | SystemExit):
            raise TaskFailure("", reject) from error
        self.task.reject(reject, self.step.number)

    def _deliver(self) -> None:
        rows: list[Any] = list(filter(None, self.outputs))
        if self.pending:
            rows = [row for output in rows for row in _rows_in(output)]
        if self.reshape:
            rows = list(map(self.reshape, rows))
        sink = self.sink
        if sink.offer(rows, _as_row) if isinstance(sink, Combiner) else sink.offer(rows):
            self._count_written(len(rows))
            return
        # Some row needs care. Go line by line, since a bad record must emit nothing at all.
        rows.clear()
        for index, output in enumerate(self.outputs, self.first):
            try:
                rows += [self._checked(row) for row in _rows_in(output)]
            except MRError as error:
                number, text = self.batch.origin(index)
                reject = self.reader.rejection(BAD, number, str(error), text)
                self.task.reject(reject, self.step.number)
        self._pass_on(rows)

    def _checked(self, row: Row) -> Row:
        row = self.task.escaped(self.reshape(row) if self.reshape else row)
        if shuffle := self.sink.shuffle:
            try:
                shuffle.checked(row)
            except Exception as error:
                raise MRError(f"the reducer's {shuffle.explain(row, error)}") from error
        return row

    def _pass_on(self, checked: list[Row]) -> None:
        if checked and not self.sink.offer(checked):
            raise MRError("a converter of the reducer both took and refused one text")
        self._count_written(len(checked))

    def _count_written(self, rows: int) -> None:
        if self.step.reduction is None:
            self.task.tally.counts[WRITTEN, self.step.number] += rows


def _as_row(output: Row | str) -> Row:
    return (output, "1") if isinstance(output, str) else output


def _rows_in(output: Output) -> Iterable[Row]:
    return (_as_row(output),) if isinstance(output, tuple | str) else output or ()


def _reshaper(step: Step, source: Source) -> Callable[[Row], Row] | None:
    """Tag rows for a reducer that asks, and pad them to the width of the stage's widest mapper."""
    reducer = step.reduction.reducer if step.reduction else None
    tag = (str(source.input),) if reducer and reducer.tagged else ()
    keys = reducer.key_fields if reducer else 0
    padding = ("",) * (len(step.mapped) - len(source.emits) - len(tag))
    return (lambda row: row[:keys] + tag + row[keys:] + padding) if tag or padding else None
