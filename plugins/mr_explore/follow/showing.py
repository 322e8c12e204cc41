"""`mr show --follow`, and `mr show -` on a pipe that stays open: print records as they come."""

import os
import stat
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mr_explore.follow import loop
from mr_explore.follow.follower import Follower, Parsed
from mr_explore.follow.logs import PipeLog
from mr_explore.follow.options import check_settings, check_streams
from mr_explore.follow.printing import LinePrinter, TablePrinter
from mr_explore.output import RowWriter
from mr_explore.rows import Cells
from mrcore import Job, MRError, Names, UsageError, printable
from mrcore.cli.commanding import reporter
from mrcore.model import wire
from mrcore.model.declaration import PickFields
from mrcore.seams import Batch, TsvBatch, compression_of
from mrcore.storage.signatures import archive_of
from mrcore.streaming.map_task import run_map
from mrcore.wording import unnamed

# How long a record waits for further lines. With the time between polls, it is under a second.
_HOLD_SECONDS = 0.4
# A pipe that has not ended after this long, or this many bytes, is printed as it comes.
_WAIT_FOR_END_SECONDS = 0.3
_WAIT_FOR_END_BYTES = 1 << 20


class Columns(NamedTuple):
    """What to show of a record."""

    # By name or by position. With none, it is the stored fields and those that are `added`.
    fields: Sequence[str]
    added: Sequence[str] = ()


def _open_stdin() -> PipeLog | None:
    """Return stdin if it is a pipe of text that stays open. If not, leave it to be read whole."""
    try:
        if not stat.S_ISFIFO(os.fstat(0).st_mode):
            return None
    except OSError:
        return None
    pipe = PipeLog("-", 0)
    pipe.wait_for_input()
    start = pipe.gather(_WAIT_FOR_END_SECONDS, _WAIT_FOR_END_BYTES)
    if not (pipe.has_ended or compression_of(start) or archive_of(start)):
        return pipe
    # What was read cannot be put back in the pipe, so a file takes its place.
    with tempfile.TemporaryFile() as copy:
        copy.write(pipe.read())
        while not pipe.has_ended:
            pipe.wait_for_input()
            copy.write(pipe.read())
        copy.seek(0)
        os.dup2(copy.fileno(), 0)
    pipe.close()
    return None


def streams_stdin(
    columns: Columns, output: RowWriter, settings: Mapping[str, Any], limit: int | None
) -> bool:
    """If stdin is a pipe that stays open, print its records as they come and return True."""
    try:
        check_streams(output)
        check_settings(settings)
    except UsageError:
        return False
    stdin = _open_stdin()
    if stdin is None:
        return False
    records = Records(columns, output, settings, limit, None)
    records.follower.watcher.use_stdin(stdin)
    if loop.run(records.follower, records):
        raise KeyboardInterrupt
    records.end()
    return True


def follow_records(
    columns: Columns,
    output: RowWriter,
    settings: Mapping[str, Any],
    limit: int | None,
    tail: int | None,
) -> None:
    """Print records as they come, until there are `limit`, the input ends or a signal comes."""
    check_settings(settings)
    check_streams(output)
    records = Records(columns, output, settings, limit, tail)
    loop.run(records.follower, records)
    records.end()


class _Shown(PickFields):
    """Copies the fields that are to be shown."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    def bind(self, input_names: Names) -> Sequence[str]:
        fields, added = self.columns
        wanted = [int(n) if n.isdecimal() and n not in input_names else n for n in fields]
        if added and not wanted:
            wanted = [*input_names, *added]
        self.names = wanted
        return super().bind(input_names)


class Records(loop.Consumer):
    """Prints the records of each poll. Every log is shown with the columns of the first."""

    def __init__(
        self,
        columns: Columns,
        output: RowWriter,
        settings: Mapping[str, Any],
        limit: int | None,
        tail: int | None,
    ) -> None:
        self._columns = columns
        self._names: Cells = ()
        self._remaining = limit
        self._has_printed = False
        self._printer = TablePrinter(False) if output.is_table else LinePrinter(output.write)
        self.follower = Follower(self._job, settings, tail, _HOLD_SECONDS)

    def take(self, new: list[Parsed], now: float) -> None:
        if self.follower.binder.plan:
            self._names = self.follower.step.emits
        rows = self._rows(new)[: self._remaining] if new else []
        if rows:
            self._printer.print(self._names, rows)
            self._has_printed = True
        if self._remaining is not None:
            self._remaining -= len(rows)
            self.is_done = self._remaining == 0

    def end(self) -> None:
        if self._names and not self._has_printed:
            self._printer.print(self._names, [])
        result = self.follower.result(0)
        reporter().log_all(result.messages())
        if rejected := result.unparsable_lines + result.bad_records:
            reporter().warn(f"{rejected:,} rejected")

    def _job(self) -> Job:
        return Job(mapper=unnamed(_Shown(Columns(self._names) if self._names else self._columns)))

    def _rows(self, new: list[Parsed]) -> list[list[str]]:
        step, task = self.follower.step, self.follower.task
        is_parsed = any(each.layout.format or each.checks for each in step.mappers)
        if not (is_parsed or self._columns.fields or self._columns.added):
            batches = [batch for parsed in new for batch in parsed.parsed]
            return [row for batch in batches for row in self._plain_rows(batch)]
        blocks: list[bytes] = []
        run_map(step, new, blocks.append, task)
        return [line.split("\t") for block in blocks for line in wire.split_lines(block)]

    def _plain_rows(self, batch: Batch) -> list[list[str]]:
        """Return lines that have no format. A mapper would drop what follows an extra TAB."""
        assert isinstance(batch, TsvBatch)
        width = len(self._names)
        lines = filter(None, wire.split_lines(batch.block))
        rows = [line.split("\t") if width > 1 else [line] for line in lines]
        for row in rows:
            if len(row) != width:
                line = printable("\t".join(row), 200)
                raise MRError(f"{batch.file} has a line of {len(row)} fields, not {width}: {line}")
        return rows
