"""What a program sets after its modules were imported reaches every task."""

import glob
import os
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import mrcore
from mrcore import Job, Mapper, Stage
from mrcore.run.binding import bind_job
from mrcore.run.sources import Source
from mrcore.shipping import capture_globals
from mrcore.shipping.serializing import JobPickler
from mrcore.shipping.tasks import ship
from mrcore.streaming.plan import Layout
from support import mr, rows_of, write

HELPER = """
import re
from mrcore import Mapper

FACTOR = 1
PATTERN = re.compile("old")
NAMES = {"a": "old"}

def scaled(n):
    return n * FACTOR

class Suffix(Mapper):
    suffix = "old"
    fields = ("word",)

    def process(self, input, output):
        return (input.word + self.suffix,)
"""

SCRIPT = """
import dataclasses, functools, os, sys, threading
import helper
from helper import NAMES, scaled
from mrcore import Job, Mapper

LIMIT, STOP, LOCK, KEY = 1, {"x"}, threading.Lock(), str.lower
UNSET = object()

@dataclasses.dataclass
class Config:
    depth: int = 1

CONFIG = Config()

@functools.lru_cache
def cached():
    return LIMIT

def by_default(stop=STOP):
    return len(stop)

def guarded(words):
    return lambda word: word in words

class Base(Mapper):
    inherited = "old"

class Show(Base):
    fields = ("word",)
    emits = ("value", "pid")
    own = "old"

    @property
    def doubled(self):
        return 2 * LIMIT

    def process(self, input, output):
        with LOCK:
            return str(%s), os.getpid()

def main():
    global LIMIT
    LIMIT = 7

%s

if __name__ == "__main__":
    %s
    ((value, pid),) = Job(mapper=Show, indir="in").run().records
    print(value, "here" if int(pid) == os.getpid() else "worker")
"""


def shown(value, setting, top=""):
    write("in", [("a",)])
    write("helper.py", HELPER)
    script = write("script.py", SCRIPT % (value, top, setting))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.strip()


def test_values_of_every_kind_reach_the_workers():
    cases = [
        ("LIMIT", "main()", 7),
        ("cached()", "pass", 7),
        ("self.doubled", "pass", 14),
        ("sorted(STOP)", "STOP.add('y')", ["x", "y"]),
        ("by_default()", "pass", 2),
        ("by_default.tag", "by_default.tag = 3", 3),
        ("CONFIG.depth", "CONFIG.depth = 5", 5),
        ("self.own", "Show.own = 'new'", "new"),
        ("self.inherited", "Base.inherited = 'new'", "new"),
        ("scaled(2)", "helper.FACTOR = 4", 8),
        ("helper.PATTERN.pattern", "helper.PATTERN = helper.re.compile('new')", "new"),
        ("NAMES['a']", "helper.NAMES.update(a='new')", "new"),
        ("KEY('a')", "KEY = str.upper", "A"),
        ("json.dumps(LATE)", "import json; LATE = [1]", "[1]"),
    ]
    values, settings, expected = zip(*cases, strict=True)
    assert shown(f"[{', '.join(values)}]", "; ".join(settings)) == f"{list(expected)} worker"


@pytest.mark.parametrize(
    ("value", "top", "setting", "expected"),
    [
        ("KEY('a')", "", "KEY = lambda text: 'new'", "new here"),
        ("RULES[-1]()", "RULES = [lambda: 'old']", "RULES.append(lambda: 'new')", "new here"),
        ("stops('y')", "stops = guarded(STOP)", "STOP.add('y')", "True here"),
        ("SEEN[0] is UNSET", "SEEN = []", "SEEN.append(UNSET)", "True here"),
        ("cached()", "", "def cached(): return 'new'", "new here"),
        ("stops('q')", "stops = guarded(set('pqrstu'))", "pass", "True worker"),
    ],
)
def test_a_change_that_cannot_be_pickled_keeps_the_job_in_one_process(
    value, top, setting, expected
):
    assert shown(value, setting, top) == expected


def test_a_job_file_may_set_what_its_helper_reads():
    write("helper.py", HELPER)
    source = """
        from helper import Suffix
        from mrcore import Job

        class Main(Job):
            def __init__(self):
                Suffix.suffix = "!"
                super().__init__(mapper=Suffix)
        """
    assert mr("run", write("job.py", source), "-i", write("in", [("a",)])).stdout == "a!\n"


HERE = os.path.dirname(__file__)
GREETING = "old"


class Greet(Mapper):
    fields = ("word",)

    def process(self, input, output):
        return (GREETING if HERE else "",)


def test_only_what_has_changed_goes_to_other_machines(monkeypatch):

    monkeypatch.setitem(globals(), "GREETING", "new")
    shipment = ship(bind_job([Stage(Greet)], [Source(Layout(("word",)))], 1))
    assert "HERE" in [variable.name for variable in shipment.variables]
    assert [variable.name for variable in shipment.for_other_machines().variables] == ["GREETING"]
    assert rows_of(Job(mapper=Greet, indir=write("in", [("a",)])).run()) == [("new",)]


def other_python():
    """One from the other side of 3.13, which moved pathlib's classes."""
    names = ["python3.11", "python3.12"] if sys.version_info >= (3, 13) else ["python3.13"]
    pyenv = os.path.expanduser("~/.pyenv/versions/*/bin/")
    for python in [found for n in names for found in (*glob.glob(pyenv + n), shutil.which(n))]:
        if python and not subprocess.run([python, "-V"], capture_output=True).returncode:
            return python
    pytest.skip(f"needs {names[0]}")


HELD = """
import collections, datetime, decimal, fractions, ipaddress, pathlib, re, uuid, zipfile
held = [
    pathlib.Path("a/b c"), pathlib.PurePosixPath("/x"), pathlib.Path, zipfile.Path,
    re.compile("a+"),
    re.IGNORECASE, collections.Counter("aab"), datetime.timezone.utc, decimal.Decimal("1.5"),
    fractions.Fraction(1, 3), ipaddress.ip_network("10.0.0.0/8"), uuid.UUID(int=1),
]
"""


def test_standard_classes_travel_between_versions_of_python_both_ways():
    here = {}
    exec(HELD, here)
    Path("there").write_bytes(JobPickler(here["held"], "held").pickled)
    program = f"""{HELD}
import pickle, sys
sys.path += {sys.path!r}
from mrcore.shipping.serializing import JobPickler
assert pickle.loads(pathlib.Path("there").read_bytes()) == held
pathlib.Path("back").write_bytes(JobPickler(held, "held").pickled)
"""
    subprocess.run([other_python(), "-B", "-c", program], check=True)
    assert pickle.loads(Path("back").read_bytes()) == here["held"]


def test_a_change_deep_in_a_large_table_reaches_the_workers():
    top = """
ROWS = {f"key {i:0200}": [Config(i)] for i in range(6000)}
SAME = {f"key {i:0200}": [i] for i in range(6000)}
WORDS = {str(i) for i in range(2000)}
RULES = [1] * 2000 + [cached]
"""
    value = "[ROWS[max(ROWS)][0].depth, len(SAME), 'new' in WORDS, RULES[-1]()]"
    setting = "ROWS[max(ROWS)][0].depth = -1; WORDS.add('new'); main()"
    assert shown(value, setting, top) == "[-1, 6000, True, 7] worker"


TABLE = {f"key {i:0200}": [i] for i in range(6000)}
DICE = random.Random(1)
ROLL = DICE.random


class Roll(Mapper):
    fields = ("word",)

    def process(self, input, output):
        return (DICE.random() + ROLL() + len(TABLE) + len(GREETING),)


def test_random_generators_and_unchanged_large_tables_are_not_shipped():
    """With the client's generator, every task would draw the same numbers."""
    DICE.random()
    shipment = ship(bind_job([Stage(Roll)], [Source(Layout(("word",)))], 1))
    names = {variable.name for variable in shipment.variables}
    assert "GREETING" in names
    assert not names & {"DICE", "ROLL", "TABLE"}


@pytest.mark.parametrize("package", ["acme", "mr_acme"])
def test_a_plugins_class_attribute_is_shipped_whatever_its_name(package, monkeypatch):
    module = ModuleType(package)
    module.__file__ = str(Path(mrcore.__file__).parents[1] / package / "__init__.py")
    monkeypatch.setitem(sys.modules, package, module)
    exec(HELPER, vars(module))
    found = capture_globals._variables_of([module.Suffix])
    assert (f"{package}:Suffix", "suffix") in [variable[:2] for variable, _, _ in found]
