"""Unchanged jobs give the lines and counters that the real mrjob gives."""

import fcntl
import json
import os
import re
import subprocess
import sys
import venv
from collections import Counter
from pathlib import Path

import pytest

from mrjob_jobs.conftest import JOBS
from support import mr, output, write

pytestmark = pytest.mark.mrjob

# mrjob imports modules that later Pythons have dropped.
REQUIREMENTS = ["mrjob==0.7.4", "setuptools<80", "standard-pipes; python_version >= '3.13'"]
# What `_init` and `_final` yield depends on the tasks. So mrjob gets ours: one for each file, and
# one reducer.
LAUNCHER = """
import sys, types
from mrjob.sim import SimMRJobRunner as Runner
Runner._pick_mapper_split_size = lambda *arguments: 1 << 40
Runner._num_reducers = lambda *arguments: 1e-9
del sys.argv[0]
sys.modules["__main__"] = main = types.ModuleType("__main__")
main.__file__ = sys.argv[0]
exec(compile(open(main.__file__).read(), main.__file__, "exec"), vars(main))
"""


@pytest.fixture(scope="session")
def real():
    """The directory of an environment that has mrjob, and nothing of ours."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mrtoolkit"
    home = cache / f"mrjob-python{sys.version_info.major}.{sys.version_info.minor}"
    cache.mkdir(parents=True, exist_ok=True)
    with open(f"{home}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "ready").exists():
            venv.create(home, clear=True, with_pip=True)
            subprocess.run([home / "bin/pip", "install", "-q", *REQUIREMENTS, "warcio"], check=True)
            (home / "ready").touch()
    return home


@pytest.fixture
def examples(real):
    return next(real.glob("lib/*/site-packages/mrjob/examples"))


def under_mrjob(real, job, inputs, arguments, job_class=""):
    """Return its lines and counters."""
    # Its inline runner is quicker, but runs no command, be it a step's, `sort` or `gunzip`.
    runs_commands = re.search("Command|Filter|RawLines|Whole|grep|_u_", f"{job_class}{job.name}")
    runner = ["-r", "local", "--no-bootstrap-mrjob"] if runs_commands else ["-r", "inline"]
    destination = ["--output-dir", "theirs", "--no-cat-output"]
    command = [real / "bin/python", "-c", LAUNCHER, job, "--no-conf", *runner, *destination]
    done = subprocess.run(
        [*command, *arguments, *inputs],
        capture_output=True,
        env={**os.environ, "JOB_CLASS": job_class, "LC_ALL": "C.UTF-8"},
    )
    assert done.returncode == 0, done.stderr.decode()
    counters, group = Counter(), None
    for line in done.stderr.decode().splitlines():
        if counter := re.fullmatch(r"\t\t(.*)=(\d+)", line):
            counters[f"{group}.{counter[1]}"] += int(counter[2])
        elif line.startswith("\t"):
            group = line.strip()
    return output("theirs"), counters


def under_mr(job, inputs, arguments):
    paths = [word for path in inputs for word in ("-i", path)]
    mr("run", job, *paths, "-o", "out", "--stats", "stats.json", "--", *arguments)
    return output("out"), json.loads(Path("stats.json").read_text())["counters"]


@pytest.mark.parametrize(
    "name", re.findall(r"^class (\w+)\(", (JOBS / "features.py").read_text(), re.MULTILINE)
)
def test_a_job_for_each_feature(real, texts, name):
    arguments = []
    if name == "Arguments":
        arguments = ["--shortest=2", "--extra", write("own/words.txt", b"and\n"), "-D", "mine=3"]
    job = JOBS / "features.py"
    expected = under_mrjob(real, job, texts, arguments, name)
    assert expected[0]
    assert under_mr(f"{job}:{name}", texts, arguments) == expected


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("count_lines_by_file", []),
        ("count_lines_right", []),
        ("count_lines_wrong", []),
        ("grep", ["-e", "and the"]),
        ("most_used_word", []),
        ("most_used_word", ["--stop-words-file", JOBS / "stop.txt"]),
        ("next_word_stats", []),
        ("text_classifier", ["--max-ngram-size", "2"]),
        ("wc", []),
        ("word_freq_count", []),
        ("words_containing_u_freq_count", []),
    ],
)
def test_the_examples_that_mrjob_ships(real, examples, monkeypatch, name, arguments):
    # The classifier writes dicts in the order of a set.
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    job, inputs = examples / f"mr_{name}.py", sorted(examples.glob("docs-to-classify/*"))[:5]
    expected = under_mrjob(real, job, inputs, arguments)
    assert expected[0]
    assert under_mr(job, inputs, arguments) == expected


def test_the_example_that_samples(real, examples):
    job, inputs = examples / "mr_log_sampler.py", [write("in", [[n] for n in range(50)])]
    everything = under_mrjob(real, job, inputs, ["--sample-size", "50"])[0].split()
    assert sorted(under_mr(job, inputs, ["--sample-size", "50"])[0].split()) == sorted(everything)
    assert len(set(under_mr(job, inputs, ["--sample-size", "7"])[0].split()) & set(everything)) == 7


def test_the_example_that_reads_web_archives_with_the_real_mrjob_installed(
    real, examples, monkeypatch
):
    def page(url, text):
        head = (
            f"WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Target-URI: {url}\r\n"
            f"Content-Type: text/plain\r\nContent-Length: {len(text)}\r\n\r\n"
        )
        return f"{head}{text}\r\n\r\n".encode()

    pages = page("http://a.example/", "call 202-555-0143") + page(
        "http://b.example/x", "(202) 555-0143 or 202.555.0199"
    )
    job, inputs = examples / "mr_phone_to_url.py", [write("pages.wet", pages)]
    expected = under_mrjob(real, job, inputs, [])
    monkeypatch.setenv("PYTHONPATH", str(examples.parents[1]))
    assert under_mr(job, inputs, []) == expected
    assert expected[0].count(b"\n") == 2


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("boom", 1, "Exception: BOOM"),
        ("jar_step_example", 2, "step 1 is a JarStep"),
        ("nick_nack", 2, "HADOOP_OUTPUT_FORMAT is nicknack.MultipleValueOutputFormat"),
        ("spark_wordcount", 2, "step 1 is a SparkStep"),
        ("spark_wordcount_script", 2, "step 1 is a SparkScriptStep"),
    ],
)
def test_the_examples_that_cannot_work(examples, texts, name, status, message):
    assert message in mr("run", examples / f"mr_{name}.py", "-i", "in", status=status).stderr
