"""A client and nodes with unlike Pythons. The bundle is run by hand, as a node would run it."""

import glob
import os
import shutil
import subprocess
import sys
import zipfile
from functools import cache

import pytest

from support import write

pytestmark = pytest.mark.slow

JOB = """
import collections, datetime, decimal, enum, pathlib, re, sys
from mrcore import Job, Mapper

class Kind(enum.Enum):
    PAGE = "page"

class Holding(Mapper):
    emits = ("path", "others", "python")

    def __init__(self):
        self.path = pathlib.Path("a/b")
        self.others = [
            pathlib.PurePosixPath("c"), re.compile("d", re.I), Kind.PAGE, collections.Counter("e"),
            datetime.datetime(2024, 3, 1, tzinfo=datetime.timezone.utc), decimal.Decimal("1.5"),
        ]

    def process(self, input, output):
        return self.path / input[0], self.others == Holding().others, sys.version_info.minor

class Main(Job):
    mapper = Holding
    indir = "in"
"""

PACK = """
import sys
sys.path[:0] = sys.argv[1:]
from mrcore.shipping.bundle import Bundle
from mrcore.hadoop import node, starter
from mrcore.model.declaration import JobSpec, Stage
from mrcore.shipping import jobfile
from mrcore.run.settings import Settings
from mrcore.reporter import Reporter
from mrcore.run.launch import prepare

job = JobSpec((Stage(jobfile.load("job", "job.py").Holding),), indir="in")
run = prepare(job, Settings.checked(), Reporter(), print, None)[0]
bundle = Bundle(run)
bundle.files["__main__.py"] = starter.__file__
bundle.write("bundle.zip", {node.INPUTS: node.describe_inputs(run.splits)})
"""

TASK = {
    "mapreduce_map_input_file": "file:/in",
    "mapreduce_map_input_start": "0",
    "mapreduce_task_attempt_id": "attempt_1_0001_m_000000_0",
    "mapreduce_task_partition": "0",
    "mapreduce_task_timeout": "600000",
    "mapreduce_task_output_dir": "file:/out",
}


@cache
def python(minor):
    pyenv = os.environ.get("PYENV_ROOT", "~/.pyenv")
    installed = glob.glob(os.path.expanduser(f"{pyenv}/versions/3.{minor}.*/bin/python"))
    for found in filter(None, [*installed, shutil.which(f"python3.{minor}")]):
        if not subprocess.run([found, "-V"], capture_output=True).returncode:
            return found
    pytest.skip(f"needs Python 3.{minor}")


def mapped(client, node, **variables):
    write("job.py", JOB)
    write("in", [("x",)])
    # What the client needs of this environment is pure Python, so any version can borrow it.
    borrowed = [path for path in sys.path if not path.startswith(sys.base_prefix + "/lib/")]
    borrowed += [path for path in sys.path if path.endswith("-packages")]
    subprocess.run([client, "-I", "-B", "-c", PACK, *borrowed], check=True)
    with zipfile.ZipFile("bundle.zip") as bundle:
        bundle.extractall("mr-bundle")
    command = [node, "-I", "-X", "utf8", "mr-bundle", "map", "1"]
    return subprocess.run(command, input=b"x\n", capture_output=True, env=TASK | variables)


@pytest.mark.parametrize(("client", "node"), [(13, 10), (10, 13)])
def test_a_mappers_state_arrives(client, node):
    done = mapped(python(client), python(node))
    assert done.stdout == b"a/b/x\tTrue\t%d\n" % node, done.stderr


def test_an_old_python3_hands_over_to_a_newer_one_unless_it_was_asked_for():
    write("bin/python3.10", "#!/bin/sh\nexit 127\n").chmod(0o755)
    os.symlink(python(11), "bin/python3.11")
    done = mapped(sys.executable, python(7), PATH=os.path.abspath("bin"), MR_ANY_PYTHON="31")
    assert done.stdout == b"a/b/x\tTrue\t11\n", done.stderr
    done = mapped(sys.executable, python(7), PATH=os.path.abspath("bin"))
    assert b"is Python 3.7." in done.stderr
    assert done.returncode == 1
