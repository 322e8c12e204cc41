"""The slow query log of MySQL and MariaDB."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, repeat
from typing import Any

from mr_importers.multiline import MOST_LINES, Item, lines_in
from mrcore import Derived, Importer, Unparsable, WrongFormat, decode, encode
from mrcore.model.block_parsing import Entries, EntryParser, count_lines, entries_of

_TIME, _USER = "# Time: ", "# User@Host: "
_ACCOUNT = (
    r"# User@Host: [^\[]*\[(?P<user>.*?)\] @ (?P<host>\S*) ?\[(?P<ip>[^\]]*)\]"
    r"(?: +Id: +(?P<thread_id>\d+))?"
)
# What a server writes each time that it opens the file.
_BANNER = r"\S.*, Version: .*started with:$|(?i:tcp) [Pp]ort: \d+|Time\s+Id\s+Command\s+Argument$"
_USE = r"use `?([^\s`]+)`?;"
_KEYS = {
    "Thread_id": "thread_id",
    "Schema": "database",
    "Query_time": "duration",
    "Lock_time": "lock_time",
    "Rows_sent": "rows_sent",
    "Rows_examined": "rows_examined",
    "Rows_affected": "rows_affected",
}

# A line below a statement that may be of a banner, or that changes the database.
_MAY_BE_NO_STATEMENT = rf"\n(?:(?i:tcp) [Pp]ort: |Time\s|{_USE})"
# An entry as MySQL or MariaDB writes it by default, or else all the rest of a block.
_USUAL_ENTRY = (
    r"(?P<entry>"
    r"(?:# Time: (?:(?P<timestamp>[-0-9]+T[-+:.0-9Z]+)|[ :0-9]+)\n|)"
    r"# User@Host: [-.\w]*\[(?P<user>[-.\w]*)\] @ (?P<host>[-.\w]*) \[(?P<ip>[:.\w]*)\]"
    r"(?: +Id: +(?P<thread_id>[0-9]+)|)\n"
    r"(?:# Thread_id: (?P<thread>[0-9]+)  Schema: (?P<database>[-\w]*)  QC_hit: \w+\n|)"
    r"# Query_time: (?P<duration>[.0-9]+)  Lock_time: (?P<lock_time>[.0-9]+)"
    r" +Rows_sent: (?P<rows_sent>[0-9]+)  Rows_examined: (?P<rows_examined>[0-9]+)\n"
    r"(?:# Rows_affected: (?P<rows_affected>[0-9]+)  Bytes_sent: [0-9]+\n|)"
    r"(?:use `?(?P<use>[-\w]+)`?;\n|)"
    r"SET (?:\w+=[0-9]+,)*timestamp=(?P<epoch>[.0-9]+);\n"
    r"(?P<statement>(?!# Time: |# User@Host: ).*(?:\n(?!# Time: |# User@Host: |\Z).*)*)"
    r")\n|(?s:.+)"
)
# The groups that give a field, the strongest first, where it has not just its own.
_SOURCES = {
    "timestamp": ("timestamp", "epoch"),
    "thread_id": ("thread", "thread_id"),
    "database": ("database", "use"),
}


def _or_earlier(earlier: str, value: str | None) -> str:
    return value or earlier


def _first_given(groups: Mapping[str, list[Any]], field: str) -> list[str]:
    """Return a field's column, in which each value is from the first group that took part."""
    first, *others = (groups[name] for name in _SOURCES.get(field, (field,)))
    for other in [*others, [""] * len(first)]:
        if all(first):
            break
        if first.count(None) == len(first):
            first = other
        else:
            first = [b if a is None else a for a, b in zip(first, other, strict=True)]
    return first


def _on_one_line(statement: str) -> str:
    return " ".join(statement.split())


class MysqlSlow(Importer):
    """The slow query log of MySQL and MariaDB.

    The duration and lock_time are in seconds. The message is the statement on one line, so that
    "pattern" groups the statements that differ only in their numbers.

    Example: mr import mysql-slow /var/lib/mysql/*-slow.log -o queries
    """

    name = "mysql-slow"
    fields = ("timestamp", "user", "host", "ip", *_KEYS.values(), "statement")
    derived = (Derived("message", ("statement",), _on_one_line),)
    splittable = False
    looks_ahead = True
    # The latest database that `record_start` has seen.
    _database_at_cut = ""

    @cached_property
    def _database(self) -> str:
        """The database in use. MySQL names it only when it is not that of the entry before."""
        return self.split_state or ""

    def read(self, lines: Iterator[str]) -> Iterator[Item]:
        entry: list[str] = []
        for line in lines:
            if entry and not _continues(entry, line):
                yield self._item(entry)
                entry = []
            entry.append(line)
            if len(entry) > MOST_LINES:
                raise WrongFormat(f"a record has over {MOST_LINES:,} lines")
        if entry:
            yield self._item(entry)

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Find the next `# Time:` line. The state is the database in use."""
        for block in before:
            for database in re.findall(rf"\n{_USE}(?=\n)", "\n" + decode(block)):
                self._database_at_cut = database
        for number, line in enumerate(lines_in(after)):
            if line.startswith(_TIME):
                return number, self._database_at_cut or None
            if use := re.fullmatch(_USE, line):
                self._database_at_cut = use[1]
        return None

    def entry_parser(self, wanted: Sequence[int]) -> EntryParser | None:
        """Return a parser of the blocks whose entries all have the usual headers."""
        if self.names != self.fields:
            return None
        pattern = re.compile(_USUAL_ENTRY, re.ASCII)
        names = list(pattern.groupindex)

        def parse_entries(block: bytes) -> Entries | None:
            # Only `read` refuses a record of too many lines. A NUL will part the entries.
            if count_lines(block) >= MOST_LINES or b"\0" in block:
                return None
            pieces = pattern.split(decode(block))
            by_name = {name: pieces[at :: len(names) + 1] for at, name in enumerate(names, 1)}
            if by_name["entry"][-1] is None:
                return None
            statements = "\n".join(["", *by_name["statement"]])
            if "started with:" in statements or re.search(_MAY_BE_NO_STATEMENT, statements):
                return None
            uses = by_name["use"]
            if any(uses):
                by_name["use"] = list(accumulate(uses, _or_earlier, initial=self._database))[1:]
            else:
                by_name["use"] = [self._database] * len(uses)
            self._database = by_name["use"][-1]
            by_name["statement"] = list(map(str.rstrip, by_name["statement"], repeat("\n")))
            fields = [_first_given(by_name, name) for name in self.fields]
            texts = encode("\0".join(by_name["entry"])).split(b"\0")
            return entries_of(texts, fields, wanted)

        return parse_entries

    def _item(self, entry: list[str]) -> Item:
        """Return the record of an entry's lines, None for a banner, or why they are rejected."""
        for line in entry:
            if use := re.fullmatch(_USE, line):
                self._database = use[1]
        if not entry[0].strip() or re.match(_BANNER, entry[0]):
            return None
        values = {"database": self._database}
        for number, line in enumerate(entry):
            if not _read_header(line, values):
                values["statement"] = "\n".join(entry[number:]).rstrip("\n")
                break
        if "duration" not in values:
            return Unparsable(
                "expected an entry that starts with # Time, # User@Host, # Query_time"
            )
        values.setdefault("timestamp", values.get("epoch", ""))
        return [values.get(name, "") for name in self.fields]


def _continues(entry: Sequence[str], line: str) -> bool:
    """Tell whether a line belongs to an entry. MariaDB writes `# Time:` only once each second."""
    if line.startswith(_USER):
        return len(entry) == 1 and entry[0].startswith(_TIME)
    if line.startswith(_TIME) or re.match(_BANNER, line):
        return False
    return entry[0].startswith((_TIME, _USER))


def _read_header(line: str, values: dict[str, str]) -> bool:
    """Put what a line above the statement says into `values`. Return False for any other line."""
    if "epoch" in values or line.startswith("# administrator command: "):
        return False
    if line.startswith(_TIME):
        # The older 240303 10:15:30 names no zone, and `SET timestamp` needs none.
        if "T" in line.removeprefix(_TIME):
            values["timestamp"] = line.removeprefix(_TIME).strip()
    elif account := re.match(_ACCOUNT, line):
        values.update(account.groupdict(""))
    elif line.startswith("#"):
        pairs = re.findall(r"(\w+): (?!\w+: )(\S*)", line)
        values.update((_KEYS[key], value) for key, value in pairs if key in _KEYS)
    elif setting := re.fullmatch(r"SET (?:\w+=\d+,)*timestamp=([\d.]+);", line):
        values["epoch"] = setting[1]
    else:
        return bool(re.fullmatch(_USE, line))
    return True
