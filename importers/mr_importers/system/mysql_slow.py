"""The slow query log of MySQL and MariaDB."""

import re
from collections.abc import Iterator, Sequence

from mr_importers.multiline import MOST_LINES, Item, lines_in
from mrcore import Derived, Importer, Unparsable, WrongFormat, decode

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

    def read(self, lines: Iterator[str]) -> Iterator[Item]:
        # MySQL names the database only when it is not that of the entry before.
        self._database: str = self.split_state or ""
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
                self.split_state = database
        for number, line in enumerate(lines_in(after)):
            if line.startswith(_TIME):
                return number, self.split_state
            if use := re.fullmatch(_USE, line):
                self.split_state = use[1]
        return None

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
