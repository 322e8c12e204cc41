"""However a line is damaged or drawn out, it ends in a record or a reject."""

import random

import pytest

from mr_importers import Compose, Cri, Docker, Json, Logfmt, Regex, Syslog, Text
from mrcore import encode

TIMESTAMP = "2024-03-03T10:00:00.100000000Z"
SPLINTERS = ["", *' "\\\t,:|=[]{}-09P\r\udce9²', "\\u", "\\ud800", "\x1b[", "Jan "]
SAMPLES = [
    (Logfmt("a,b"), [r'a=1 b="c \"d\" \u00e9" e', "a=/b?c=d"]),
    (
        Docker(),
        [f'{{"log":"a{end}","stream":"stdout","time":"{TIMESTAMP}"}}' for end in ("", r"\n")],
    ),
    (Cri(), [f"{TIMESTAMP} stdout P a", f"{TIMESTAMP} stderr F b", f"{TIMESTAMP} stdout F c"]),
    (Compose(), ["web-1  | a", f"\x1b[36mweb-1  | \x1b[0m{TIMESTAMP} a"]),
    (
        Syslog(),
        ["Dec 31 23:59:59 a@b C d[1]: e", "<1>Jan  1 00:00:00 h {}", f"1 {TIMESTAMP} h a - - -"],
    ),
    (Syslog(multiline=True), ["Feb 29 02:59:59 h a: b", "Feb 29 02:00:00.5 h a: b", "\tat c"]),
    (Regex(r"^(?P<a>\d+) (?P<b>.*)", multiline=True), ["12 a", "\tat b"]),
    (Json("a,b"), ['[{"a": "]", "b": [1, {}]}]', '[{"a": 1}, {"b": 2}]']),
    (Text(), ["a\tb"]),
]
each_format = pytest.mark.parametrize(
    ("importer", "good"), SAMPLES, ids=[s[0].name for s in SAMPLES]
)


@each_format
def test_every_line_is_accounted_for(imported, importer, good):
    draw = random.Random(importer.name)

    def damaged(line):
        at = draw.randrange(len(line))
        return line[:at] + draw.choice(SPLINTERS) + line[at + draw.choice([0, 1, 3, 99]) :]

    for _ in range(150):
        lines = [*good, *(damaged(draw.choice(good)) for _ in range(5))]
        result = imported(importer, lines)
        assert result.records
        assert all(encode("\t".join(row)) is not None for row in result.rows)
        blank = sum(not line.strip("\r") for line in lines)
        assert len(lines) - blank <= result.lines.total() <= len(lines)
        # Only in JSON does a line hold brackets alone.
        assert result.lines["skipped"] <= blank or importer.name == "json"


@each_format
def test_long_lines_do_not_stall_the_parser(imported, importer, good):
    """A parser that went back over the line for each character would take minutes here."""
    for filler in ("a", " ", '"', "\\", "a ", "a=", "1:", "a[1"):
        long = filler * (60_000 // len(filler))
        lines = [line[:at] + long + '"' for line in good[:1] for at in (0, 4, 20, len(line))]
        assert imported(importer, [*good, *lines]).lines.total() == len(good) + len(lines)
