"""Install each released commit beside this code, and check that what it made still works.

Run it with the Python that has this code installed: `tox -e released`. Arguments choose commits.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import venv
from pathlib import Path

FIRST, SECOND = "48c0cb6", "9884281"
CHECKOUT = Path(__file__).resolve().parents[2]

# The formats that each commit added, with a file of its tests/importers/data.
FORMATS = {
    FIRST: {
        "apache-combined": "apache.log",
        "apache-vhost-combined": "apache-vhost.log",
        "aws-alb": "alb.log",
        "csv --delimiter=;": "prices.csv",
        "jsonl": "nginx-escape-json.log",
        "nginx": "nginx.log",
        "syslog": "syslog.log",
        "w3c": "iis.log",
    },
    SECOND: {
        "apache-error": "apache-error.log",
        "auto": "apache.log",
        "aws-elb": "elb.log",
        "aws-s3": "s3.log",
        "caddy": "caddy.log",
        "envoy": "envoy.log",
        "haproxy": "haproxy.log",
        "ingress-nginx": "ingress-nginx.log",
        "nginx-error": "nginx-error.log",
        "tomcat": "tomcat.log",
        "traefik": "traefik.log",
    },
}
# Last columns that the releases dropped with a warning: ALB's `ip_address`.
ADDED_COLUMNS = {"aws-alb": 1}
PARAMETERS = {
    "daily.py": ("-p", "day=2024-03-02"),
    "grep.py": ("-p", "pattern=POST"),
}

# For the examples that name none.
INPUTS = {
    "grep.py": "examples/sample.log",
    "pagerank.py": "examples/links.tsv",
    "wc.py": "examples/auth.log",
    "word_count.py": "examples/auth.log",
}


class Failure(Exception):
    """A command failed, or the two versions disagree."""


def call(*command):
    """Run a command, and return its stdout."""
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True)
    if done.returncode:
        raise Failure(f"{' '.join(words)} failed:\n{done.stdout.decode()}{done.stderr.decode()}")
    return done.stdout


class Versions:
    """Runs `mr` as one released commit has it, and as this checkout has."""

    def __init__(self, commit, home):
        self.commit = commit
        self.source = home / "source"
        self.old = home / "venv/bin/python"
        self.passed = 0
        self.failures = []
        archive = call("git", "-C", CHECKOUT, "archive", commit)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(self.source, filter="data")
        venv.create(home / "venv", with_pip=True)
        call(self.old, "-m", "pip", "install", "--no-compile", self.source)

    def released(self, *arguments):
        return call(self.old, "-m", "mrcore", *arguments)

    def current(self, *arguments):
        return call(sys.executable, "-m", "mrcore", *arguments)

    def expect_equal(self, before, after, what):
        if before and before == after:
            self.passed += 1
        else:
            self.failures.append(f"{what} gives other output")

    def agree(self, *arguments):
        """Check that a command prints the same in both versions."""
        what = f"mr {' '.join(map(str, arguments))}"
        self.expect_equal(self.released(*arguments), self.current(*arguments), what)


def examples(versions):
    shutil.copytree(versions.source / "examples", "examples")
    versions.released("import", "apache-combined", "examples/sample.log", "-o", "logs")
    for job in sorted(Path("examples").glob("*.py")):
        input = ("-i", INPUTS[job.name]) if job.name in INPUTS else ()
        versions.agree("run", job, *PARAMETERS.get(job.name, ()), *input, "-o", "-")
    for field in ("time", "day", "hour", "method", "path", "query", "protocol", "section"):
        versions.agree("summarize", "-i", "logs", "--by", field, "--where", "status!=404")
    for form in ("table", "tsv", "csv", "jsonl"):
        versions.agree("show", "logs", "--as", form, "--sort", "result_size", "--limit", 50)


def formats(versions):
    samples = dict(FORMATS[FIRST])
    samples.update(FORMATS[versions.commit])
    for format, name in samples.items():
        command = ("import", *format.split(), versions.source / "tests/importers/data" / name)
        lines = versions.current(*command).splitlines()
        added = ADDED_COLUMNS.get(format, 0)
        after = [line.rsplit(b"\t", added)[0] for line in lines]
        versions.expect_equal(versions.released(*command).splitlines(), after, f"import {format}")


def appended(versions):
    """The two take turns at one dataset, as machines do while a team upgrades."""
    old, new = versions.released, versions.current
    for turn, version in enumerate((old, old, new, old, new), 1):
        grow_log(200 * turn)
        version("import", "apache-combined", "access.log", "-o", "grown", "--append")
        versions.agree("show", "grown", "--as", "tsv")
    whole = old("show", "logs", "--as", "tsv")
    versions.expect_equal(whole, new("show", "grown", "--as", "tsv"), "the appended dataset")


def partitioned(versions):
    """This code appends to and prunes what the release wrote, and the release then appends."""
    old, new = versions.released, versions.current
    noon = "2024-03-02T12:00"
    expected = sorted(old("show", "logs", "--since", noon, "--as", "tsv").splitlines())
    for encoding in ("gzip", "zstd", "parquet"):
        command = ("import", "apache-combined", "access.log", "-o", encoding)
        grow_log(500)
        old(*command, "--parts", encoding, "--partition-by", "day")
        grow_log(900)
        new(*command, "--append")
        new("prune", encoding, "--before", noon)
        versions.agree("summarize", encoding, "--by", "hour", "--since", "2024-03-02T18:00")
        grow_log(1000)
        old(*command, "--append")
        found = sorted(new("show", encoding, "--as", "tsv").splitlines())
        versions.expect_equal(expected, found, f"the pruned {encoding} dataset")


def grow_log(count):
    lines = Path("examples/sample.log").read_bytes().splitlines(keepends=True)
    Path("access.log").write_bytes(b"".join(lines[:count]))


def scaffold(versions):
    versions.released("new-plugin", "acme")
    call(versions.old, "-m", "pip", "install", "--no-deps", "--target", "site", "./acme")
    os.environ["PYTHONPATH"] = os.path.abspath("site")
    try:
        call(sys.executable, "-m", "pytest", "-q", "acme")
        sample = ("--format", "acme-log", "-i", "acme/sample.log")
        versions.agree("run", "--map", "AcmeExtensionMap", "--reduce", "AcmeRangeReduce", *sample)
        versions.agree("import", "acme-log", "acme/sample.log")
    finally:
        del os.environ["PYTHONPATH"]


CHECKS = {
    FIRST: (examples, formats, appended, scaffold),
    SECOND: (examples, formats, appended, partitioned, scaffold),
}


def compare(commit):
    """Run a commit's checks, print the failures, and return whether there were none."""
    with tempfile.TemporaryDirectory() as home:
        versions = Versions(commit, Path(home))
        work = Path(home, "work")
        work.mkdir()
        os.chdir(work)
        for check in CHECKS[commit]:
            try:
                check(versions)
            except Failure as failure:
                versions.failures.append(str(failure))
        os.chdir(CHECKOUT)
    for failure in versions.failures:
        print(f"{commit}: {failure}")
    print(f"{commit}: {versions.passed} passed, {len(versions.failures)} failed", flush=True)
    return not versions.failures


if __name__ == "__main__":
    # The releases are installed uncompiled, and compile only what they use, once.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    results = [compare(commit) for commit in sys.argv[1:] or CHECKS]
    sys.exit(0 if all(results) else 1)
