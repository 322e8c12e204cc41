"""The header that syslog puts before a message."""

import re
from functools import cache

from mr_fields import ISO_TIMESTAMP, MONTHS
from mr_importers.escapes import hide_escaped_quotes
from mrcore import LinePattern, format_option

FIELDS = ("priority", "timestamp", "host", "program", "pid", "msgid", "structured_data", "message")
STRIP_HELP = "Remove the syslog header from lines that have one."
STRIP_HINT = (
    f"the line has a syslog header: add {format_option(strip_syslog=True)}, "
    "or use the format syslog"
)
CRI_HINT = (
    f"the line is a container's, in the CRI format: add {format_option(unwrap='cri')}, "
    "or use the format cri"
)

_PRIORITY = r"<(1[0-8]\d|19[01]|0?\d?\d)>"
_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d{1,9}|)"
_YEAR = r"(?:19|20)\d\d"
# Network devices add a year or a zone, which would pass for the host.
_BSD_TIMESTAMP = (
    rf"(?:{'|'.join(MONTHS)}) [ \d]?\d "
    rf"(?:{_CLOCK}(?: (?:{_YEAR}|(?:UTC|[A-Z]{{2,3}}T) {_YEAR}|UTC|GMT)|)|{_YEAR} {_CLOCK})"
)
_STREAM = r" std(?:out|err)(?![^ ])"
# BSD's and macOS's daemons may write this with no host before it.
_REPEATED = r"(?:--- )?last message repeated \d"
# JSON, a key=value pair, an address and a sequence number are no program. Only a process id
# shows that several words are one, and BusyBox's "daemon.info" is not the first of them.
_WORD = r'[^ :\[{"=]{1,255}'
_PROGRAM = (
    rf"(?![\d.]{{1,255}}:){_WORD}"
    rf"|(?![a-z0-7]{{3,8}}\.[a-z]{{3,7}} ){_WORD}(?: {_WORD}){{1,5}}(?=\[\d{{1,10}}\](?::| <))"
)


# RFC 3164 and rsyslog's file formats, with a group for each field.
# A word that ends in a colon is the tag: local senders leave the host out.
# `(?:x|)` is quicker than `(?:x)?`. The empty groups are for what only RFC 5424 has.
_TRADITIONAL = (
    rf"(?:{_PRIORITY}|)({_BSD_TIMESTAMP}|{ISO_TIMESTAMP}(?!{_STREAM}))(?= [^ ])"
    rf"(?:(?= {_REPEATED})| ([\w.:%@/-]{{1,255}})(?:(?<!:)|(?<=::))(?![^ ])"
    r"|(?= [^ ]{1,255}:(?![^ ])| \{))"
    rf"(?: ({_PROGRAM})(?:\[([^ \]]{{0,128}})\]:?|:(?!//))|) ?()()(.*)"
)
# The commonest of those lines: a host in lower case, and a program of one word.
_USUAL = (
    rf"(?:|{_PRIORITY})((?:{'|'.join(MONTHS)}) [ \d]\d \d\d:\d\d:\d\d|{ISO_TIMESTAMP}(?! std))"
    r" ([a-z][a-zA-Z0-9.-]{0,254}) ([a-zA-Z/][a-zA-Z0-9./_-]{0,254})"
    r"(?:\[([0-9]{1,10})\]:|:) ()()(.*)"
)
# The header of such a line, with no group, for the patterns of formats that take it off.
USUAL_HEADER = (
    rf"(?:<1[0-8]\d>|<\d\d?>|)(?:(?:{'|'.join(MONTHS)}) [ \d]\d \d\d:\d\d:\d\d"
    r"|\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9}|)(?:Z|[+-]\d\d:\d\d))"
    r" (?!std)[a-z][a-zA-Z0-9.-]{0,254} [a-z][a-z0-9_-]{0,254}\[[0-9]{1,10}\]: "
)
# RFC 5424 with neither a priority nor a version. Some relays drop them.
_BARE_RFC5424 = r"\d[^ ]* [^ ]+ [^ :]+ (?:\d+|-) "
_NIL_OR_WORD = r"(?:- |([^ ]+) )"
_USUAL_RFC5424 = (
    rf"{_PRIORITY}1 ({ISO_TIMESTAMP}) {_NIL_OR_WORD * 4}"
    r'(?:-|((?:\[[^ ="\]]+(?: [^ ="\]]+="[^"\\]*")*\])+))(?: \ufeff?(.*)|)'
)
# The timestamp of the commonest line that has no year, and the line end before it.
USUAL_YEARLESS_START = (
    rf"\n(?:<\d\d?>|<1[0-8]\d>|)((?:{'|'.join(MONTHS)}) [ \d]?\d {_CLOCK})"
    r" [a-z][a-z0-9.-]{0,254} "
)


def line_patterns() -> list[LinePattern]:
    """Return patterns that read some lines as `split_syslog` does, the most general last."""
    return [
        LinePattern(pattern.replace("[^", r"[^\n"), re.ASCII, within_line=True)
        for pattern in (_USUAL, _USUAL_RFC5424, f"(?!{_BARE_RFC5424}){_TRADITIONAL}")
    ]


@cache
def _traditional() -> re.Pattern[str]:
    return re.compile(_TRADITIONAL, re.ASCII | re.DOTALL)


@cache
def _rfc5424() -> re.Pattern[str]:
    # Some relays drop the priority, and some the version too. Then a process id must follow.
    return re.compile(
        rf"(?:{_PRIORITY}1 |1 (?=\d)|(?={_BARE_RFC5424}))"
        rf"({ISO_TIMESTAMP}|-) ([^ ]+) ([^ ]+) ([^ ]+) ([^ ]+) ",
        re.ASCII,
    )


@cache
def _data_token() -> re.Pattern[str]:
    return re.compile(r'\[[^ ="\]]+| [^ ="\]]+="[^"]*"|\]')


def split_syslog(line: str) -> tuple[str, ...] | None:
    """Give the texts of `FIELDS`, or None if the line has no syslog header."""
    header = _traditional().match(line)
    if not header:
        return _split_rfc5424(line)
    values = header.groups("")
    # With no priority and no version, RFC 5424 starts like a traditional line with no program.
    return values if values[3] else _split_rfc5424(line) or values


def _split_rfc5424(line: str) -> tuple[str, ...] | None:
    """Return the texts of `FIELDS` in an RFC 5424 line, or None for any other line."""
    header = _rfc5424().match(line)
    if not header:
        return None
    start = header.end()
    end = start + 1 if line.startswith("-", start) else _end_of_structured_data(line, start)
    if end == start or line[end : end + 1] not in ("", " "):
        return None
    texts = ("" if text == "-" else text for text in (*header.groups(""), line[start:end]))
    return (*texts, line[end + 1 :].removeprefix("\ufeff"))


def _end_of_structured_data(line: str, start: int) -> int:
    """Return where the elements in brackets end, which is `start` if there is no whole one."""
    plain = hide_escaped_quotes(line)
    end = position = start
    while token := _data_token().match(plain, position):
        between_elements = position == end
        if between_elements != (plain[position] == "["):
            break
        position = token.end()
        if token[0] == "]":
            end = position
    return end


def without_syslog_header(line: str) -> str:
    parts = split_syslog(line)
    return parts[-1].lstrip(" ") if parts else line


def has_syslog_tag(line: str) -> bool:
    """Return whether a line has a syslog header with a program, and not just a time."""
    parts = split_syslog(line)
    return bool(parts and parts[FIELDS.index("program")])


def is_cri(line: str) -> bool:
    return bool(re.match(ISO_TIMESTAMP + _STREAM, line))
