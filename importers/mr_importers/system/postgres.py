"""PostgreSQL's server log."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from mr_importers.multiline import AlwaysMultiline
from mr_importers.sampling import first_lines
from mrcore import Derived, LinePattern, Unparsable
from mrcore.model.block_parsing import RecordParser

_TIMESTAMP = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{3})? (?:[A-Z]{3,5}|[+-]\d\d(?:\d\d)?)"
# The rest of log_line_prefix, which ends before the first word that has a colon and two spaces.
_PREFIX = r"(?:[^:\n]|:(?!  ))*?"
_LEVEL = "LOG|ERROR|WARNING|FATAL|PANIC|NOTICE|INFO|DEBUG[1-5]?"
_STDERR = (
    rf"(?P<timestamp>{_TIMESTAMP})[ :]?(?P<prefix>{_PREFIX})[ :]?(?P<level>{_LEVEL}):  "
    r"(?P<message>.*)"
)
_FURTHER_PART = (
    rf"\n{_TIMESTAMP}{_PREFIX}(?=(?:DETAIL|HINT|QUERY|CONTEXT|LOCATION|STATEMENT|BACKTRACE):  )"
)
_STDERR_FIELDS = ("timestamp", "prefix", "level", "message")

_CELL = r'(?:"(?:[^"]|"")*"|[^",]*),'
_CSV_START = rf"{_TIMESTAMP},{_CELL}{_CELL}\d*,{_CELL}[0-9a-f]+\.[0-9a-f]+,\d+,"
# Versions 13 and 14 added the last three.
_CSV_FIELDS = (
    *("timestamp", "user", "database", "pid", "client", "session_id", "session_line", "command"),
    *("session_start", "virtual_transaction_id", "transaction_id", "level", "sqlstate", "message"),
    *("detail", "hint", "internal_query", "internal_query_position", "context", "statement"),
    *("statement_position", "location", "application", "backend_type", "leader_pid", "query_id"),
)
_SAMPLE_LINES = 1000
_LONGEST_CELL = 2**31 - 1

# What the usual prefixes hold, as `user@database`, or as pgBadger's `user=ann,db=shop`.
_IN_PREFIX = {
    "pid": r"\[(\d+)[\]-]",
    "user": r"\buser=([^,\s]*)|([^\s:@]*)@",
    "database": r"\bdb=([^,\s]*)|@([^\s:]*)",
}


def _found(pattern: str, text: str) -> str:
    """Return what a pattern's groups capture in a text, or nothing."""
    match = re.search(pattern, text)
    return "".join(match.groups("")) if match else ""


class _CsvRecord(list[str]):
    """The fields of a csvlog row, which keeps its first line, since a cell may go on."""

    line: str


class Postgres(AlwaysMultiline):
    """PostgreSQL's log: stderr, with a log_line_prefix that starts with %m or %t, or csvlog.

    In stderr, the DETAIL, HINT and STATEMENT of a message join it. The duration is in seconds, for
    the statements that have one logged.

    Example: mr import postgres /var/log/postgresql/*.log* -o logs
    """

    name = "postgres"
    derived = (
        Derived("duration_ms", ("message",), partial(_found, r"^duration: ([\d.]+) ms")),
        *(
            Derived(name, ("prefix",), partial(_found, pattern))
            for name, pattern in _IN_PREFIX.items()
        ),
    )

    @cached_property
    def _stderr(self) -> LinePattern:
        return LinePattern(_STDERR, re.ASCII, within_line=True)

    @cached_property
    def _has_csv(self) -> bool:
        return "session_id" in self.names

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        sample = first_lines(lines, _SAMPLE_LINES)
        if any(re.match(_CSV_START, line) for line in sample):
            return _CSV_FIELDS
        return _STDERR_FIELDS if sample else ()

    def parse(self, line: str) -> Sequence[str]:
        if self._has_csv and re.match(_CSV_START, line):
            record = _CsvRecord(self._from_csv([line]))
            record.line = line
            return record
        values = self._stderr.parse(line)
        if values is None:
            raise Unparsable("expected a timestamp with its zone, and a level such as 'LOG:  '")
        return values if self.names == _STDERR_FIELDS else self._arranged(_STDERR_FIELDS, values)

    def join_lines(self, record: Sequence[str], further: str) -> Sequence[str]:
        if isinstance(record, _CsvRecord):
            return self._from_csv((record.line + further).rstrip("\n").split("\n"))
        return super().join_lines(record, re.sub(_FURTHER_PART, "\n", further))

    def record_parser(self, wanted: Sequence[int]) -> RecordParser | None:
        if self.names == _CSV_FIELDS:
            return self._csv_parser(wanted)
        return self._parser_from(self._stderr, wanted) if self.names == _STDERR_FIELDS else None

    def _csv_parser(self, wanted: Sequence[int]) -> RecordParser:
        """Return a parser that finds the first line of each row, and then cuts all into cells."""
        first_line = "(" + _CSV_START.replace("[^", r"[^\n") + ".*)"
        split = self._parser_from(LinePattern(first_line, within_line=True), [0])
        csv.field_size_limit(_LONGEST_CELL)

        def parse_records(block: bytes) -> tuple[list[list[str]], list[str]] | None:
            found = split(block) if split else None
            if found is None:
                return None
            (lines,), further = found
            if any(map(self._stderr.parse, "".join(further).split("\n"))):
                return None
            # A record with further lines is parsed again, whole.
            whole = ("" if more else line for line, more in zip(lines, further, strict=True))
            try:
                rows = list(csv.reader(whole, strict=True))
            except csv.Error:
                return None
            if len(rows) != len(lines):
                return None
            return [[row[at] if at < len(row) else "" for row in rows] for at in wanted], further

        return parse_records

    @cached_property
    def _last_field(self) -> int:
        return self.names.index("message")

    def _from_csv(self, lines: list[str]) -> list[str]:
        """Return the fields of a row. Any lines after its end join its message."""
        csv.field_size_limit(_LONGEST_CELL)
        # A CR outside quotes is an error to the csv module, and PostgreSQL writes none.
        reader = csv.reader(line + "\n" for line in lines)
        try:
            cells = next(reader)
        except csv.Error:
            cells = lines[0].split(",", len(_CSV_FIELDS) - 1)
        record = self._arranged(_CSV_FIELDS, cells)
        for line in lines[reader.line_num :]:
            record[self._last_field] += f"\n{line}"
        return record

    def _arranged(self, names: Sequence[str], values: Sequence[str]) -> list[str]:
        by_name = dict(zip(names, values, strict=False))
        return [by_name.get(name, "") for name in self.names]
