import contextlib
import gzip
import itertools
import json
import os
import socket
import subprocess
import sys
import threading

import pytest

from mr_conformance import StoreSuite
from mr_predefined import CopyMap
from mr_remote.store import ObjectStore
from mrcore import Job, MRError, open_dataset
from support import SAMPLE_LOG, log_line, mr, write

pytestmark = pytest.mark.s3

BY_STATUS = ("--format", "nginx", "--by", "status")


class TestConformance(StoreSuite):
    @pytest.fixture
    def store(self):
        return ObjectStore({})

    @pytest.fixture
    def root(self, bucket):
        return bucket


class Relay:
    """Stands before the server, notes the requests, and may cut the first long reply short."""

    def __init__(self, port, drop_after=None):
        self.port, self.drop_after, self.requests, self.dropped = port, drop_after, [], False
        self.listener = socket.create_server(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.environment = {**os.environ, "AWS_ENDPOINT_URL": endpoint}
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with contextlib.suppress(OSError):
            while client := self.listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", self.port))
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    def pump(self, source, target, replies):
        sent = 0
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 14):
                sent += len(data)
                if not replies and data.startswith(b"GET "):
                    self.requests.append(data.decode().lower())
                if replies and self.drop_after and sent > self.drop_after and not self.dropped:
                    self.dropped = True
                    break
                target.sendall(data)
        for end in (source, target):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.listener.close()


def test_every_command_reads_and_writes_a_bucket(bucket, s3, logs):
    s3.pipe(f"{bucket}/raw/access.log.gz", gzip.compress(SAMPLE_LOG.read_bytes()))
    said = mr(
        "import", "auto", f"{bucket}/raw", "-o", f"{bucket}/logs", "--parts", "parquet"
    ).stderr
    for command, *options in (("show", "--as", "tsv"), ("summarize", "--by", "day")):
        assert mr(command, f"{bucket}/logs", *options).stdout == mr(command, logs, *options).stdout
    mr("report", f"{bucket}/raw/*.gz", "-o", "report.json")
    with open("report.json") as figures:
        assert json.load(figures)["totals"]["requests"] == 1000
    stored = s3.cat(f"{bucket}/logs/_schema.json").decode()
    assert json.loads(stored)["version"] == 2
    assert "secret-of" not in stored + said


def test_over_a_thousand_keys(bucket, s3):
    s3.pipe(
        {f"{bucket}/{n % 7}/{n}.gz": gzip.compress(log_line(f"/{n}").encode()) for n in range(1010)}
    )
    done = mr("summarize", bucket, "--format", "nginx", "n=Count()", 'paths=Distinct("path")')
    assert done.stdout == "1010\t1010\n"


def test_workers_read_ranges_and_survive_a_dropped_connection(bucket, s3, s3_port):
    s3.pipe(f"{bucket}/log", write("log", SAMPLE_LOG.read_bytes() * 30).read_bytes())
    with Relay(s3_port, drop_after=1 << 20) as relay:
        done = mr("summarize", f"{bucket}/log", *BY_STATUS, "--workers", 2, env=relay.environment)
    assert done.stdout == mr("summarize", "log", *BY_STATUS).stdout
    assert relay.dropped
    assert all("range: bytes=" in request for request in relay.requests if "/log " in request)


def test_an_object_replaced_while_it_is_read(bucket, s3):
    s3.pipe(f"{bucket}/in", b"old\n" * 500_000)
    rows = open_dataset(f"{bucket}/in").rows()
    assert next(rows) == ["old"]
    s3.pipe(f"{bucket}/in", b"new\n" * 500_000)
    with pytest.raises(MRError, match="was replaced"):
        next(row for row in rows if row != ["old"])


@pytest.mark.parametrize(
    ("user", "secret"), [("reader", "secret-of-reader"), ("writer", "mistyped-secret")]
)
def test_a_denied_request_is_one_line_with_no_secret(bucket, s3, user, secret):
    environment = {**os.environ, "AWS_ACCESS_KEY_ID": user, "AWS_SECRET_ACCESS_KEY": secret}
    job = ("run", "--map", "CopyMap", "-i", write("in", [("a",)]), "-o", f"{bucket}/out")
    (said,) = mr(*job, env=environment, status=1).stderr.splitlines()
    assert "Check the credentials" in said
    assert secret not in said
    assert s3.find(bucket) == []


KILLED_AT = """
import os, sys, s3fs
from mrcore.cli import main
remaining, call = int(sys.argv.pop(1)), s3fs.S3FileSystem._call_s3
async def counted(self, method, *arguments, **keywords):
    global remaining
    remaining -= method.startswith(("put", "delete"))
    if not remaining:
        os.kill(os.getpid(), 9)
    return await call(self, method, *arguments, **keywords)
s3fs.S3FileSystem._call_s3 = counted
main()
"""


def test_after_a_kill_before_any_write_a_reader_sees_all_the_old_or_all_the_new(bucket, capsys):
    old, new = ([[f"{word}{n}"] for n in range(9)] for word in ("old", "new"))
    job = ("run", "--reduce", "CopyReduce", "--reducers", "2", "--debug", "-o", f"{bucket}/out")
    seen = []
    for step in itertools.count(1):
        Job(mapper=CopyMap, indir=write("old", old), outdir=f"{bucket}/out").run(debug=True)
        command = [sys.executable, "-c", KILLED_AT, str(step), *job, "-i", write("new", new)]
        status = subprocess.run(command, capture_output=True).returncode
        seen.append(sorted(open_dataset(f"{bucket}/out").rows()))
        if status == 0:
            break
    assert seen == [old] * 3 + [new] * (len(seen) - 3)
    assert len(seen) > 4
    assert "warning" not in capsys.readouterr().err


def test_an_append_fetches_no_object_twice(bucket, s3, s3_port):
    append = ("import", "nginx", f"{bucket}/*.gz", "-o", "logs", "--append")
    s3.pipe(f"{bucket}/first.gz", gzip.compress(log_line("/1").encode()))
    mr(*append)
    s3.pipe(f"{bucket}/second.gz", gzip.compress(log_line("/2").encode()))
    with Relay(s3_port) as relay:
        mr(*append, env=relay.environment)
    assert list(open_dataset("logs").rows("path")) == [["/1"], ["/2"]]
    fetched = {name for name in ("first", "second") for r in relay.requests if f"/{name}.gz " in r}
    assert fetched == {"second"}


def test_another_scheme_of_fsspec_needs_only_its_package(s3):
    store = ObjectStore({})
    import fsspec

    fsspec.filesystem("memory").pipe("/mr/a", b"content")
    (file,) = store.find("memory:///mr")
    with store.open(file, 3) as stream:
        assert stream.read() == b"tent"
