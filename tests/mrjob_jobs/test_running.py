"""What mrjob's jobs gain here, and what is refused. None of this needs the real mrjob."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from mrjob_jobs.conftest import JOBS
from support import mr, output, write

FEATURES = JOBS / "features.py"


def job(body, head=""):
    """Write a job whose class has this body."""
    indented = "".join(f"    {line}\n" for line in body.strip("\n").splitlines())
    source = f"from mrjob.job import MRJob\nfrom mrjob.step import *\n{head}\nclass Mine(MRJob):\n"
    return write("job.py", (source + indented).encode())


HALVING = """
def mapper(self, _, line):
    print("chatter")
    yield "before", 1
    yield "half", int(line) // 2
def reducer(self, key, values):
    yield key, sum(values)
"""


PER_FILE = """
def mapper_init(self):
    self.lines = 0
def mapper(self, _, line):
    self.lines += 1
def mapper_final(self):
    yield jobconf_from_env("mapreduce.map.input.file").split("/")[-1], self.lines
"""


@pytest.mark.parametrize("more", ["", "def mapper_pre_filter(self):\n    return 'cat'"])
def test_init_and_final_run_for_an_empty_file(more):
    path = job(PER_FILE + more, "from mrjob.compat import jobconf_from_env")
    write("in/a", b"")
    assert mr("run", path, "-i", "in").stdout == '"a"\t0\n'
    write("in/b", b"x\ny\n")
    write("in/c.gz", gzip.compress(b""))
    write("in/d.gz", gzip.compress(b"z\n"))
    done = mr("run", path, "-i", "in")
    assert done.stdout == '"a"\t0\n"b"\t2\n"c.gz"\t0\n"d.gz"\t1\n'
    assert "3 records in" in done.stderr


def test_a_bad_line_is_named_with_the_jobs_own_traceback_and_emits_nothing():
    write("in.txt", b"4\nfive\n6\n")
    error = mr("run", job(HALVING), "-i", "in.txt", status=1).stderr
    assert "in.txt, line 2: ValueError" in error
    assert "record: five" in error
    assert 'job.py", line 8, in mapper' in error
    assert "mr_mrjob" not in error
    for more in ([], ["--debug"]):
        done = mr("run", "job.py", "-i", "in.txt", "--max-bad", 1, "--stats", "s.json", *more)
        assert done.stdout == '"before"\t2\n"half"\t5\n'
        assert json.loads(Path("s.json").read_text())["bad_records"] == 1


def test_no_line_is_mapped_twice_around_bad_ones():
    body = (
        "def mapper(self, _, line):\n    self.increment_counter('a', 'b')\n    yield 1, int(line)"
    )
    write("in", b"x\n1\n2\nx\nx\n3\nx\n")
    done = mr("run", job(body), "-i", "in", "--max-bad", 4, "--stats", "s.json")
    assert done.stdout == "1\t1\n1\t2\n1\t3\n"
    assert json.loads(Path("s.json").read_text())["counters"] == {"a.b": 7}


def test_a_pair_that_json_cannot_hold_is_blamed_on_its_line():
    body = "def mapper(self, _, line):\n    yield 'k', {line} if line == 'b' else 1\n"
    reducer = "def reducer(self, key, values):\n    yield key, sum(values)"
    error = mr("run", job(body + reducer), "-i", write("in", b"a\nb\n"), status=1).stderr
    assert "in, line 2: TypeError" in error


@pytest.mark.parametrize("phase", ["mapper_init(self)", "combiner(self, key, values)"])
def test_max_bad_does_not_pass_over_a_failure_that_is_no_lines(phase):
    body = f"{HALVING}def {phase}:\n    raise KeyError('broken')"
    write("in", [[2]] * 3000)
    error = mr("run", job(body), "-i", "in", "--max-bad", 9, "--memory", "64K", status=1).stderr
    assert "Mine failed" in error
    assert "KeyError: 'broken'" in error


def test_the_combiner_runs_each_time_that_memory_is_full():
    body = """
def mapper(self, _, line):
    yield int(line) % 3, 1
def combiner(self, key, values):
    self.increment_counter("combiner", "calls")
    yield key, sum(values)
def reducer(self, key, values):
    values = list(values)
    self.increment_counter("reducer", "values", len(values))
    yield key, sum(values)
"""
    write("in", [[n] for n in range(30_000)])
    done = mr("run", job(body), "-i", "in", "--memory", "1M", "--workers", 1, "--stats", "s.json")
    assert done.stdout == "0\t10000\n1\t10000\n2\t10000\n"
    counters = json.loads(Path("s.json").read_text())["counters"]
    assert 3 < counters["combiner.calls"] == counters["reducer.values"] < 100


@pytest.mark.parametrize("settings", [["--workers", 1], ["--workers", 3, "--memory", "300K"]])
def test_values_come_in_the_order_of_the_input_whatever_the_tasks(settings):
    words = [f"{n * 7919 % 10_007:05}" for n in range(20_000)]
    done = mr("run", f"{FEATURES}:ValuesInInputOrder", "-i", write("in", zip(words)), *settings)
    assert done.stdout == f"5\t{json.dumps(words)}\n"


def test_the_older_spellings():
    body = """
def configure_options(self):
    super().configure_options()
    self.add_passthrough_option("--times", type="int", default=1, help="100%: %default")
def load_options(self, args):
    super().load_options(args)
    self.times = self.options.times
def steps(self):
    return [self.mr(self.repeat, self.total)]
def repeat(self, _, line):
    yield line, self.times
def total(self, line, counts):
    yield line, sum(counts)
"""
    assert mr("run", job(body), "--", "--times", 3, write("in", b"a\na\n")).stdout == '"a"\t6\n'
    assert "100%: 1" in mr("run", "job.py", "--help").stdout


def test_the_job_is_the_class_that_the_file_runs_and_may_come_from_a_neighbour():
    job(HALVING).rename("base.py")
    write(
        "two.py",
        """
        from base import Mine
        class Other(Mine): pass
        class Chosen(Mine):
            def reducer(self, key, values):
                yield key, max(values)
        Chosen.run()
        """,
    )
    assert mr("run", "two.py", "-i", write("in", b"4\n8\n")).stdout == '"before"\t1\n"half"\t4\n'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def steps(self): return [JarStep('a.jar')]", "step 1 is a JarStep"),
        ("def spark(self, i, o): pass", "step 1 is a SparkStep"),
        (f"{HALVING}HADOOP_INPUT_FORMAT = 'a.B'", "HADOOP_INPUT_FORMAT is a.B"),
        (f"{HALVING}PARTITIONER = 'a.B'", "PARTITIONER is a.B"),
        (
            f"{HALVING}JOBCONF = {{'mapred.text.key.comparator.options': '-n'}}",
            "comparator.options",
        ),
        (
            "def steps(self): return [MRStep(reducer=self.reducer, jobconf="
            "{'stream.num.map.output.key.fields': 2})]",
            "sets stream.num.map.output.key.fields",
        ),
        (f"{HALVING}def map_pairs(self, pairs): pass", "overrides map_pairs()"),
        (f"{HALVING}FILES = ['lost.txt']", "lost.txt, and there is no such file"),
    ],
)
def test_what_cannot_work_is_refused_by_name(body, message):
    assert message in mr("run", job(body), "-i", write("in", b"2\n"), status=2).stderr


def test_an_option_of_mrjobs_runners_names_ours():
    error = mr("run", job(HALVING), "-i", "in", "--", "-r", "hadoop", status=2).stderr
    assert "put --engine before --" in error


def test_jobconf_sets_the_number_of_reducers():
    body = f"{HALVING}JOBCONF = {{'mapred.reduce.tasks': 3}}"
    mr("run", job(body), "-i", write("in", b"2\n"), "-o", "out")
    assert len(list(Path("out").glob("part-*"))) == 3
    assert sorted(output("out").splitlines()) == [b'"before"\t1', b'"half"\t1']


def test_mrjob_is_not_importable_outside_a_run():
    script = "import importlib.util, mr_mrjob.loader; print(importlib.util.find_spec('mrjob'))"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"None\n"
