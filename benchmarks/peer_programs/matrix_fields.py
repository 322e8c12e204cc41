"""Which fields of each family of formats the matrix asks about. All three tools read this."""

from typing import NamedTuple

WEB_FIELDS = (
    *("ip", "client_id", "user_id", "dt_tm", "request"),
    *("status", "result_size", "referer", "ua"),
)
APP_FIELDS = ("timestamp", "level", "service", "user", "ms", "message")
APP_PATTERN = (
    r"^(?P<timestamp>\S+ \S+) (?P<level>[A-Z]+) +\[(?P<service>\w+)\]"
    r" (?P<user>\S+) (?P<ms>\d+)ms (?P<message>.*)"
)
SYSLOG_PATTERN = (
    r"^(?P<timestamp>\w+ +\d+ \S+) (?P<host>\S+) (?P<program>\w+)\[(?P<pid>\d+)\]: (?P<message>.*)"
)
# The generated logs are of March in this year. Syslog's lines do not say so.
YEAR = 2024
LAST_DAY = f"{YEAR}-03-30"


class Fields(NamedTuple):
    """The fields of one family, by the part that they play in a task."""

    # Those that a filter and an export write.
    shown: tuple[str, ...]
    # A field with few values, and a rare one of them.
    key: str
    rare: str
    # A field with many values.
    many: str
    number: str
    # A text, and the pattern whose group `word` is extracted from it.
    text: str
    pattern: str


_WEB = Fields(WEB_FIELDS, "status", "500", "ip", "result_size", "request", r" /(?P<word>\w+)/")
_APP = Fields(APP_FIELDS, "level", "WARN", "user", "ms", "message", r" to (?P<word>\w+)")
_SYSLOG_FIELDS = ("timestamp", "host", "program", "pid", "message")

FIELDS = {
    "raw": _WEB,
    "tsv": _WEB,
    "parquet": _WEB,
    "csv": _APP,
    "jsonl": _APP,
    "logfmt": _APP,
    "syslog": Fields(_SYSLOG_FIELDS, "program", "mailer", "host", "pid", "message", _APP.pattern),
    # The peers pass over the lines of a stack trace, so their messages are not whole.
    "multiline": _APP._replace(shown=APP_FIELDS[:-1]),
    "docker": _APP,
}
