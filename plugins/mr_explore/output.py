"""The options `--as` and `--typed`, and the way from rows to stdout."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, TypeVar, cast

import click

from mr_explore.exporters.blocks import BlockConverter, Blocks, Convert
from mr_explore.rows import Cells, spooled
from mrcore import TZ, Column, Exporter, UsageError, decode, encode, printable, time_zone
from mrcore.cli import component, settings
from mrcore.cli.flags import option_in
from mrcore.model import true_text, wire
from mrcore.model.capabilities import capability
from mrcore.run.settings import OUTPUT
from mrcore.storage.scratch import scratch_directory

Command = TypeVar("Command", bound=Callable[..., Any])
# Yields blocks of lines or, if it is given a function, what that makes of them.
BlockReader = Callable[[Convert | None], Blocks]
# Yields what a function makes of the blocks of lines in a file.
FileConverter = Callable[[str, Convert], Blocks]


def _complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    from mrcore.cli import installed

    with ctx.scope(cleanup=False):
        return [name for name in installed("exporter") if name.startswith(incomplete)]


def output_options(command: Command) -> Command:
    """Give a click command the options --as and --typed."""
    form = option_in(
        OUTPUT, "--as", "form", metavar="FORM", shell_complete=_complete,
        help="Print as table, tsv, csv, jsonl or parquet, or with a plugin's exporter."
        " In mr show, raw prints the original lines.",
    )  # fmt: skip
    typed = option_in(
        OUTPUT, "--typed", is_flag=True,
        help="With --as, write numbers as numbers and missing values as null or empty.",
    )  # fmt: skip
    return form(typed(command))


def answer_zone() -> str:
    """Return the name of the zone of the running command's answer, and check that it exists."""
    name: str = settings().get("tz") or os.environ.get("MR_TZ") or str(TZ.default)
    time_zone(name)
    return name


def _convert_file(path: str, convert: Convert) -> Blocks:
    yield from map(convert, wire.file_blocks(path))


class RowWriter:
    """Writes rows to stdout with the exporter that --as names."""

    def __init__(self, form: str, typed: bool, chart: bool) -> None:
        self.exporter: Exporter = component(form, "exporter")
        self.is_table = self.exporter.name == "table"
        self.typed = typed or self.exporter.typed
        if chart and not self.is_table:
            raise UsageError(f"--chart draws in a table, not in {form}")
        if typed and self.is_table:
            raise UsageError("--typed is for other programs; add --as csv or --as jsonl")
        if self.exporter.name == "parquet" and sys.stdout.isatty():
            raise UsageError("Parquet is not for a terminal; add > FILE.parquet")

    def write(self, names: Cells, rows: Iterable[Cells], types: Mapping[str, str] = {}) -> None:
        """Write rows of marked texts. `types` names the declared types; the others are inferred."""
        if self._converter(names):
            self.export(names, partial(_blocks_of, rows), types)
            return
        stream, convert = sys.stdout.buffer, true_text.unmark
        if stream.isatty() and not self.is_table:
            stream = cast(BinaryIO, _Escaping(stream))
            # Or a value could pass for lines and cells of its own. JSON has escapes for them.
            if self.exporter.name != "jsonl":
                convert = true_text.escaped
        if self.typed:
            with spooled(rows) as again:
                self.exporter.write_typed(names, _Converted(again, convert), types, stream)
        else:
            self.exporter.write(
                [Column(name) for name in names], true_text.converted(rows, convert), stream
            )
        stream.flush()

    def export(
        self,
        names: Cells,
        read: BlockReader,
        types: Mapping[str, str],
        convert_file: FileConverter = _convert_file,
    ) -> None:
        """Do as `write` for blocks of marked lines, without splitting them if the exporter can."""
        stream, converter = sys.stdout.buffer, self._converter(names)
        write_blocks = capability(self.exporter, "_write_blocks", ("write", "write_typed"))
        if converter and self.typed:
            # A column's type depends on all its values, so they wait in a temporary file.
            with scratch_directory() as directory:
                path = os.path.join(directory, "records")
                with closing(read(None)) as blocks, open(path, "wb") as spool:
                    spool.writelines(blocks)
                converter.infer_types(partial(convert_file, path), types)
                _write_converted(converter.header, convert_file(path, converter), stream)
        elif converter:
            _write_converted(converter.header, read(converter), stream)
        else:
            with closing(read(None)) as blocks:
                if write_blocks and names:
                    write_blocks(names, _started(blocks), types, stream)
                else:
                    self.write(names, wire.rows_of(blocks), types)
        stream.flush()

    def _converter(self, names: Cells) -> BlockConverter | None:
        if sys.stdout.buffer.isatty():
            return None
        return BlockConverter.of(self.exporter, names, self.typed)


def _write_converted(header: bytes, blocks: Blocks, stream: BinaryIO) -> None:
    with closing(blocks):
        for block in chain([header], _started(blocks)):
            stream.write(block)


def _started(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Return the blocks once the first is read.

    An input that cannot be read then leaves no header behind, and workers run while an exporter
    loads its libraries.
    """
    return chain([next(filter(None, blocks), b"")], blocks)


def _blocks_of(rows: Iterable[Cells], convert: Convert | None) -> Blocks:
    # A job's output is in blocks already.
    blocks = rows.blocks() if hasattr(rows, "blocks") else wire.blocks_of(rows)
    yield from map(convert or bytes, blocks)


class RawWriter(RowWriter):
    """Writes the lines that records were read from. Each row has the field `ORIGINAL` alone."""

    def __init__(self) -> None:
        super().__init__("tsv", False, False)

    def export(
        self,
        names: Cells,
        read: BlockReader,
        types: Mapping[str, str],
        convert_file: FileConverter = _convert_file,
    ) -> None:
        stream = sys.stdout.buffer
        if stream.isatty():
            # Escapes are for whole characters, which the output of workers may cut in two.
            with closing(read(None)) as blocks:
                for block in blocks:
                    _Escaping(stream).write(_original_lines(block))
        else:
            _write_converted(b"", read(_original_lines), stream)
        stream.flush()

    def write(self, names: Cells, rows: Iterable[Cells], types: Mapping[str, str] = {}) -> None:
        self.export(names, partial(_blocks_of, rows), types)


def _original_lines(block: bytes) -> bytes:
    """Turn lines that each hold a JSON string into those strings, each with a line end."""
    import json

    originals = json.loads(b"[%s]" % block[:-1].replace(b"\n", b","))
    return encode("\n".join([*originals, ""]))


class _Converted:
    """Marked rows in another form, which can be read as often as they can."""

    def __init__(self, rows: Iterable[Cells], convert: Callable[[str], str]) -> None:
        self._rows = rows
        self._convert = convert

    def __iter__(self) -> Iterator[Cells]:
        return true_text.converted(self._rows, self._convert)


class _Escaping(io.RawIOBase):
    """Gives a terminal escapes in place of control characters, but for TABs and line ends."""

    def __init__(self, terminal: BinaryIO) -> None:
        self.terminal = terminal

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        lines = decode(bytes(data)).split("\n")
        safe = "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)
        self.terminal.write(encode(safe))
        self.terminal.flush()
        return len(data)
