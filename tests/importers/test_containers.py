import json

import pytest

from mr_importers import Compose, Cri, Docker

T1, T2 = "2024-03-03T10:00:00.100000000Z", "2024-03-03T10:00:01.000000000Z"


def docker(stream, text, is_last, timestamp=T1):
    return json.dumps({"log": text + "\n" * is_last, "stream": stream, "time": timestamp})


def cri(stream, text, is_last, timestamp=T1):
    return f"{timestamp} {stream} {'F' if is_last else 'P'} {text}"


@pytest.mark.parametrize(("importer", "line"), [(Docker(), docker), (Cri(), cri)])
def test_partial_lines_are_joined_within_their_stream(imported, importer, line):
    lines = [
        line("stdout", "a ", False),
        line("stderr", "x", False),
        line("stdout", " b", False, T2),
        line("stderr", "y", True, T2),
        "junk",
        line("stdout", "", True, T2),
        line("stdout", "", True, T2),
    ]
    result = imported(importer, lines)
    assert result.rows == [(T1, "stderr", "xy"), (T1, "stdout", "a  b"), (T2, "stdout", "")]
    assert (len(result.rejects), result.lines.total()) == (1, len(lines))


def test_a_last_line_with_no_end(imported):
    assert imported(Docker(), [docker("stdout", "a", False)]).column("line") == ["a"]
    assert "partial line" in imported(Cri(), [cri("stdout", "a", False)]).rejects[0]


def test_a_terminals_line_end(imported):
    assert imported(Docker(), [docker("stdout", "a\r", True)]).column("line") == ["a"]


@pytest.mark.parametrize(
    "line",
    ['{"log": "a"}', "[]", "7", docker("stdin", "a", True), docker("stdout", "a", True, 5)],
)
def test_other_json_is_not_dockers(imported, line):
    assert len(imported(Docker(), [line]).rejects) == 1


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("web-1  |  a | b", ("web-1", "", " a | b")),
        ("shop_db_1 |", ("shop_db_1", "", "")),
        ("\x1b[36mweb-1  | \x1b[0ma", ("web-1", "", "a")),
        ("\x1b[36mweb_1  |\x1b[0m a", ("web_1", "", "a")),
        (f"web-1  | {T1} a", ("web-1", T1, "a")),
        ("web-1  | 2024-03-03T10:00:00.1Z a", ("web-1", "", "2024-03-03T10:00:00.1Z a")),
    ],
)
def test_composes_prefix(imported, line, row):
    assert imported(Compose(), [line]).rows == [row]


def test_composes_own_messages_are_skipped_and_others_rejected(imported):
    result = imported(Compose(), ["Attaching to web-1", "web-1 exited with code 0", "a b | c"])
    assert (result.notes.total(), len(result.rejects)) == (2, 1)
