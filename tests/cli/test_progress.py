"""Progress on a terminal: every long command shows it, and it stays out of the records."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import SAMPLE_LOG, log_line, mr, write

# With no delay, any work counts as long.
IMPATIENT = (
    "from mrcore.cli import main, terminal;"
    "terminal._QUIET_SECONDS = terminal._REDRAW_SECONDS = 0; main()"
)
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


def at_terminal(command):
    """Return what a shell command with `mr` leaves on a terminal, and the phases of its bars."""
    screen, device = pty.openpty()
    script = f'mr() {{ "{sys.executable}" -c "{IMPATIENT}" "$@"; }}; {command}'
    environment = {**os.environ, "TERM": "xterm", "PYTHONUTF8": "1", "NO_COLOR": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    with subprocess.Popen(["sh", "-c", script], env=environment, **streams) as shell:
        os.close(device)
        sent = b""
        with open(screen, "rb", buffering=0) as reader:
            try:
                while chunk := reader.read(65536):
                    sent += chunk
            except OSError:  # How Linux says that the other end has closed.
                pass
    text = sent.decode().replace("\r\n", "\n")
    assert shell.returncode == 0, text
    bar = f"(?s){re.escape(HIDE_CURSOR)}(.*?){re.escape(SHOW_CURSOR)}\r\x1b\\[1A\x1b\\[2K"
    bars = re.findall(bar, text)
    # A bar is redrawn on one line, which ends when it is erased.
    assert all(each.count("\n") == 1 for each in bars)
    phases = set(re.findall(r"\x1b\[2K([a-z]+(?: [a-z]+)*) ", "".join(bars)))
    return re.sub(bar, "", text), phases


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "phases"),
    [
        ("mr import auto log -o new", {"detect", "map"}),
        ("mr import apache-combined log -o logs --append", {"find new lines"}),
        ("mr summarize log --by status", {"detect", "map", "write"}),
        ("mr show log --sort status --limit 1", {"detect", "read"}),
        ("mr show logs --as parquet > out.parquet", {"read"}),
        ("mr peek log", {"detect", "read"}),
        ("mr report log -o report.json", {"map"}),
        ("mr prune logs --before 2024-03-03T10:00:01", {"check", "remove"}),
        ("mr repair logs", {"check"}),
    ],
)
def test_each_command_shows_its_phases(command, phases):
    write("log", log_line(second=0) + log_line(second=1))
    mr("import", "apache-combined", "log", "-o", "logs", "--append")
    left, shown = at_terminal(command)
    assert shown >= phases
    assert "\x1b[2K" not in left


def test_records_on_the_terminal_stay_whole():
    command = f"mr show {SAMPLE_LOG} --format apache-combined --fields ip,status --as csv"
    expected = mr(*command.split()[1:]).stdout
    assert at_terminal(command)[0].replace("\r\n", "\n") == expected
    assert at_terminal(f"{command} | cat")[0].replace("\r\n", "\n") == expected
    assert at_terminal(f"{command} > out.csv") == ("", {"read"})
    assert Path("out.csv").read_text() == expected


def test_quiet_shows_no_progress():
    assert at_terminal(f"mr summarize {SAMPLE_LOG} --quiet -o out") == ("", set())


def test_a_terminal_gets_only_the_first_rejects_and_a_file_gets_all():
    write("log", log_line() * 20 + f"junk {'x' * 5000}\n" * 12)
    command = "mr summarize log --format apache-combined"
    left, _ = at_terminal(command)
    assert left.count("rejected log:") == 5
    assert "and 7 more" in left
    assert len(left) < 3000
    at_terminal(f"{command} 2> said")
    assert Path("said").read_text().count("x" * 5000) == 12
