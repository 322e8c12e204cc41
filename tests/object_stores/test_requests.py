"""The requests that reach S3, and what happens when it denies some of them."""

import http.client
import http.server
import os
import threading

import pytest
from click.testing import CliRunner

from mr_remote.store import ObjectStore, _verify
from mrcore.cli.app import cli
from mrcore.seams import StoredFile
from support import write

pytestmark = pytest.mark.s3

DENIED = "AccessDenied", "Access Denied"
ARCHIVED = "InvalidObjectState", "The operation is not valid for the object's storage class"


@pytest.fixture
def proxy(s3, s3_port, monkeypatch):
    """Notes each request in `requests`, and answers those in `refusals` with S3's error."""
    import s3fs

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle_any(self):
            is_list = self.command == "GET" and "list-type" in self.path
            is_delete = self.command == "POST" and "delete" in self.path
            kind = "LIST" if is_list else "DELETE" if is_delete else self.command
            server.requests.append(kind)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if kind in server.refusals:
                error = "<Error><Code>{}</Code><Message>{}</Message></Error>"
                body = error.format(*server.refusals[kind]).encode()
                status, headers = 403, [("Content-Length", len(body))]
            else:
                upstream = http.client.HTTPConnection("127.0.0.1", s3_port)
                upstream.request(self.command, self.path, sent, dict(self.headers))
                reply = upstream.getresponse()
                status, body = reply.status, reply.read()
                headers = [h for h in reply.getheaders() if h[0] != "Transfer-Encoding"]
                if reply.chunked:
                    headers.append(("Content-Length", len(body)))
                upstream.close()
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    s3.connect()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.refusals = [], {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setitem(
            os.environ, "AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}"
        )
        s3fs.S3FileSystem.clear_instance_cache()
        yield server
        s3fs.S3FileSystem.clear_instance_cache()
        server.shutdown()


def summarize(*words):
    return CliRunner().invoke(cli, ["summarize", "--workers=1", *words], catch_exceptions=False)


def test_a_glob_is_expanded_one_segment_at_a_time(bucket, s3, proxy):
    s3.pipe({f"{bucket}/1/elb/eu/03/{day:02}/a.log": b"x\n" for day in range(1, 31)})
    assert summarize(f"{bucket}/*/elb/*/03/01/*.log").stdout == "1\n"
    assert proxy.requests.count("LIST") == 3
    assert "HEAD" not in proxy.requests


@pytest.mark.parametrize(
    ("glob", "names"),
    [
        ("a*", ["a.log", "ab/c.log", "ab/d/e.gz"]),
        ("*.log", ["a.log"]),
        ("*/c.log", ["ab/c.log", "b/c.log"]),
        ("**/*.gz", ["ab/d/e.gz"]),
        ("[ab]/*", ["b/c.log"]),
        ("a?/d", ["ab/d/e.gz"]),
        ("*/none/*", []),
    ],
)
def test_globs_match_as_on_a_disk(bucket, s3, glob, names):
    s3.pipe({f"{bucket}/{name}": b"x" for name in ("a.log", "ab/c.log", "ab/d/e.gz", "b/c.log")})
    found = ObjectStore({}).find(f"{bucket}/{glob}") or []
    assert [file.path for file in found] == [f"{bucket}/{name}" for name in names]


def test_an_exact_key_needs_no_permission_to_list(bucket, s3, proxy):
    s3.pipe(f"{bucket}/part-00000", b"x\ny\n")
    proxy.refusals["LIST"] = DENIED
    assert summarize(f"{bucket}/part-00000".replace("s3://", "S3://")).stdout == "2\n"
    assert "cannot list" in summarize(bucket).stderr


def test_without_permission_to_delete_a_second_run_warns(bucket, proxy):
    proxy.refusals["DELETE"] = DENIED
    for word in ("old", "new"):
        done = summarize(str(write("in", [(word,)])), "--by", "field0", "-o", f"{bucket}/out")
        assert done.exit_code == 0, done.stderr
    assert "files of an earlier run remain" in done.stderr
    assert summarize(f"{bucket}/out", "--by", "field0").stdout == "new\t1\n"


def test_an_archived_object_is_named_as_such(bucket, s3, proxy):
    s3.pipe(f"{bucket}/log", b"x\n")
    proxy.refusals["GET"] = ARCHIVED
    assert "log is archived, as in Glacier" in summarize(f"{bucket}/log").stderr


def test_an_output_is_no_glob_and_lies_in_no_dataset(bucket):
    for word, name in (("one", "out1"), ("two", "out[1]"), ("three", "out[1]")):
        done = summarize(str(write("in", [(word,)])), "--by", "field0", "-o", f"{bucket}/{name}")
        assert done.exit_code == 0, done.stderr
    assert summarize(f"{bucket}/out1", "--by", "field0").stdout == "one\t1\n"
    assert summarize(f"{bucket}/out[1]", "--by", "field0").stdout == "three\t1\n"
    assert "inside the dataset" in summarize("in", "-o", f"{bucket}/out1/k=1", "--force").stderr


def test_etags_are_compared_without_their_quotes():
    _verify(StoredFile("az://a", 1, "0x8D"), {"name": "a", "size": 1, "etag": '"0x8D"'})
    with pytest.raises(Exception, match="was replaced"):
        _verify(StoredFile("az://a", 1, "0x8D"), {"name": "a", "size": 1, "etag": '"0x8E"'})
