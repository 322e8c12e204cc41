"""Logs in `var`, the dataset `logs`, and an `mr` that stays in this process."""

import glob
import json
import os
import shutil
from datetime import date, timedelta
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from mr_local import engine
from mrcore import open_dataset
from mrcore.cli.app import cli
from support import log_line

RELEASED = Path(__file__).parent / "released"


def mr(*arguments, status=0):
    """With `status` None, any will do."""
    with mock.patch.object(engine, "WorkerPool", lambda tasks, *_: engine.InlinePool(tasks)):
        done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert status in (None, done.exit_code), done.stderr
    return done


def append(*extra, format=("apache-combined",), files=None, status=0):
    files = sorted(glob.glob("var/*")) if files is None else files
    return mr("import", *format, "-o", "logs", "--append", *files, *extra, status=status)


def grow(name, text):
    os.makedirs(os.path.dirname(f"var/{name}"), exist_ok=True)
    with open(f"var/{name}", "a") as file:
        file.write(text)


def lines(*numbers):
    return "".join(log_line(f"/{n}", second=n) for n in numbers)


def days(*numbers, each=1):
    """Day 1 is 1 March 2024."""
    timestamps = {n: f"{date(2024, 2, 29) + timedelta(n):%d/%b/%Y}" for n in numbers}
    return "".join(
        log_line(f"/{n}", second=second).replace("03/Mar/2024", timestamps[n])
        for n in numbers
        for second in range(each)
    )


def rows(*fields, directory="logs"):
    return list(open_dataset(directory).rows(*fields))


def imported():
    return sorted(int(request.split()[1][1:]) for (request,) in rows("request"))


def rejects(directory="logs"):
    """The line number and the text of each."""
    parts = sorted(Path(directory).glob("_rejected/part-*"))
    found = (line.split("\t", 4) for part in parts for line in part.read_text().splitlines())
    return [(int(line), text) for _, _, line, _, text in found]


def listed_parts():
    return json.loads(Path("logs/_schema.json").read_text())["parts"]


def as_first_released(name):
    """`logs` as the first release appended it: `web` from lines(*range(40)), or `syslog`."""
    shutil.copytree(RELEASED / name, "logs")
