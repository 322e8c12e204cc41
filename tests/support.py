"""Helpers that tests in several directories share."""

import json
import re
import subprocess
import sys
import textwrap
import time
from importlib import import_module
from pathlib import Path

from mrcore import Job, encode
from mrcore.registry.loading import Registry

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
SAMPLE_LOG = EXAMPLES / "sample.log"
MR = [sys.executable, "-m", "mrcore"]
_TEXT = {"encoding": "utf-8", "errors": "surrogateescape"}
_TIMEOUT = 600


def mr(*arguments, status=0, **options):
    """Run the command, and check its exit status and that it shows no traceback of ours.

    It runs in a fork that has already imported `mr`, unless `options` need a new interpreter.
    """
    # Imported late and by name, since tasks on a cluster import this module and have no click.
    fork_server = import_module("fork_server")
    words = list(map(str, arguments))
    options.setdefault("input", "")
    if options.keys() <= {"input", "cwd", "env"} and fork_server.can_fork(options.get("env")):
        options["input"] = options["input"].encode(**_TEXT)
        code, *outputs = fork_server.run_mr(words, _TIMEOUT, **options)
        # Line ends are translated as `subprocess` does for text.
        texts = (re.sub(r"\r\n?", "\n", output.decode(**_TEXT)) for output in outputs)
        done = subprocess.CompletedProcess(words, code, *texts)
    else:
        command = [*MR, *words]
        done = subprocess.run(command, capture_output=True, timeout=_TIMEOUT, **_TEXT, **options)
    assert done.returncode == status, done.stderr
    assert "mrcore/" not in done.stderr
    if "--" in done.stderr:
        import_module("advice").check_advice(arguments, done.stderr)
    return done


def write(path, content):
    """Write bytes, source text (dedented), or rows of fields."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        content = encode(textwrap.dedent(content).lstrip("\n"))
    elif not isinstance(content, bytes):
        content = b"".join(encode("\t".join(map(str, row))) + b"\n" for row in content)
    path.write_bytes(content)
    return path


def output(directory):
    return b"".join(part.read_bytes() for part in sorted(Path(directory).glob("part-*")))


def snapshot(directory):
    """Every file below a directory, with its content."""
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}


def rows_of(result):
    return [tuple(record) for record in result.records]


def run(mapper, reducer, content, **settings):
    """Run components in this process on a file with no names, in the working directory."""
    job = Job(mapper=mapper, reducer=reducer, indir=write("input.tsv", content))
    return job.run(**{"debug": True, **settings})


def traces_dataset():
    """Import a log of values with line ends and backslashes, all within one second."""
    records = [("00.9", "z\n"), ("00.1", "y\tC:\\new"), ("00.1", "b"), ("00.9", "a\r\n\\n")]
    lines = (json.dumps({"ts": f"2024-03-04T00:00:{s}Z", "text": text}) for s, text in records)
    mr("import", "jsonl", str(write("traces.jsonl", "\n".join(lines).encode())), "-o", "traces")
    return "traces"


def log_line(path="/", ip="192.0.2.1", second=0, size=10):
    timestamp = f"03/Mar/2024:10:{second // 60 % 60:02}:{second % 60:02} +0000"
    return f'{ip} - - [{timestamp}] "GET {path} HTTP/1.1" 200 {size} "-" "demo/1.0"\n'


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


def importer_classes():
    """The built-in importers that are classes, and not format files, sorted by name."""
    entries = Registry(print).entries("importer")
    return [entry.component for entry in entries if not entry.is_format_file]


def web_formats():
    """The built-in importers of web servers, proxies and load balancers."""
    return [each for each in importer_classes() if each.__module__.startswith("mr_importers.web.")]
