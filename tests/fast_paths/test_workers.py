"""The real command, on an input that is large enough for shortcuts and forked workers."""

import re
import sys
from collections import Counter

import pytest

from support import SAMPLE_LOG, mr, write

JOB = """
    import os, sys
    from mr_predefined import UniqueCountReduce
    from mrcore import Job, Mapper, pure

    WORDS = open("words.txt")

    class Statuses(Mapper):
        fields = emits = ("status",)

        def begin(self):
            self.increment(f"read {WORDS.read()!r}")

        @pure
        def process(self, input, output):
            return input

        def end(self):
            self.increment(f"native {'mr_arrow.counting' in sys.modules}")
            self.increment(f"forked {'click' in sys.modules}")

    class Count(Job):
        mapper, reducer = Statuses(), UniqueCountReduce()
"""


@pytest.fixture(scope="module")
def large_log(tmp_path_factory):
    data = SAMPLE_LOG.read_bytes()
    copies = (34 << 20) // len(data)
    statuses = Counter(re.findall(r'" (\d\d\d) ', data.decode()))
    expected = "".join(f"{status}\t{n * copies}\n" for status, n in sorted(statuses.items()))
    return write(tmp_path_factory.mktemp("large") / "access.log", data * copies), expected


def test_pyarrow_in_a_worker(large_log):
    by_day = ["summarize", "--format", "apache-combined", "--by", "day", "--workers", 2, "-i"]
    once = (line.split("\t") for line in mr(*by_day, SAMPLE_LOG).stdout.splitlines())
    copies = large_log[0].stat().st_size // SAMPLE_LOG.stat().st_size
    expected = "".join(f"{day}\t{int(count) * copies}\n" for day, count in once)
    assert mr(*by_day, large_log[0]).stdout == expected


@pytest.mark.parametrize(("memory", "native"), [("512M", True), ("128M", False)])
def test_each_worker_runs_the_job_file_for_itself(large_log, memory, native):
    log, expected = large_log
    write("words.txt", "all of it")
    arguments = ["-i", log, "--format", "apache-combined", "--workers", 2, "--memory", memory]
    done = mr("run", write("job.py", JOB), *arguments)
    assert done.stdout == expected
    for counter in ("read 'all of it'", f"native {native}", f"forked {sys.platform == 'linux'}"):
        assert f"{counter} = 2" in done.stderr
