"""Real Apache and nginx, started on loopback with custom formats and sent odd requests."""

import base64
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from mr_importers import unescape

APACHE_MODULES = Path("/usr/lib/apache2/modules")
APACHE_FORMAT = (
    r'LogFormat "%v:%p %{X-Forwarded-For}i %a:%{remote}p %u [%{%F %T}t.%{msec_frac}t %{%z}t] '
    r'\"%r\" %>s %b %D \"%{Referer}i\" %{User-Agent}i" custom'
)
NGINX_FORMAT = """log_format custom '$server_name:$server_port $http_x_forwarded_for '
    '$remote_addr:$remote_port $remote_user [$time_iso8601] "$request" $status '
    '$body_bytes_sent $request_time $upstream_addr "$http_referer" $http_user_agent';"""

AGENTS = ['a" "b', "ends in \\", "a\tb", "café", "caf\udce9", "x 200 5 [y]", "é" * 4000]
FORWARDED_FOR = "192.0.2.1, 2001:db8::1"
JOB = """
from mrcore import Job, Mapper

class Select(Mapper):
    fields = emits = ("time", "path", "status")

    def process(self, input, output):
        return input.time, input.path, input.status

class Times(Job):
    mapper = Select()
"""


def request(target="/", **headers):
    lines = [f"GET {target} HTTP/1.0", *(f"{k.replace('_', '-')}: {v}" for k, v in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode("utf-8", "surrogateescape")


REQUESTS = [
    *(request(User_Agent=agent) for agent in AGENTS),
    request('/docs/a"b?c=1', X_Forwarded_For=FORWARDED_FOR),
    request(Authorization="Basic " + base64.b64encode(b'demo [ops] "x:secret').decode()),
    request("/a b"),
    request("/?" + "a" * 20_000),
    b"\x16\x03\x01\x02\x00\x01\r\n\r\n",
    b"hello\r\n\r\n",
]


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


def apache(root, port):
    command = [program("apache2"), "-d", root, "-f", root / "conf", "-DFOREGROUND"]
    (root / "conf").write_text(
        f"""
        LoadModule mpm_event_module {APACHE_MODULES}/mod_mpm_event.so
        LoadModule authz_core_module {APACHE_MODULES}/mod_authz_core.so
        ServerName www.example.com
        Listen 127.0.0.1:{port}
        DefaultRuntimeDir {root}
        DocumentRoot {root}
        PidFile pid
        ErrorLog error.log
        {APACHE_FORMAT}
        CustomLog access.log custom
        """
    )
    return command, APACHE_FORMAT


def nginx(root, port):
    command = [program("nginx"), "-p", root, "-c", root / "conf", "-e", root / "error.log"]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (root / "conf").write_text(
        f"""
        daemon off;
        master_process off;
        pid pid;
        events {{}}
        http {{
            {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            {NGINX_FORMAT}
            access_log access.log custom;
            server {{ listen 127.0.0.1:{port}; server_name www.example.com; return 204; }}
        }}
        """
    )
    return command, NGINX_FORMAT


def wait_until(condition, root):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, (root / "error.log").read_text()
        time.sleep(0.05)


def serve(server, root):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    command, log_format = server(root, address[1])
    # Apache signals its whole process group when it stops.
    process = subprocess.Popen(command, env={"TZ": "DEMO+03:30"}, start_new_session=True)
    try:
        # Both servers listen before they write their pid.
        wait_until((root / "pid").exists, root)
        for message in REQUESTS:
            with socket.create_connection(address, 30) as client, suppress(ConnectionError):
                client.sendall(message)
                client.makefile("rb").read()
        wait_until(lambda: (root / "access.log").read_bytes().count(b"\n") >= len(REQUESTS), root)
    finally:
        process.terminate()
        process.wait(30)
    return log_format


@pytest.mark.parametrize("server", [apache, nginx])
def test_odd_requests_are_imported(server, tmp_path, mr):
    start = int(time.time())
    log_format = serve(server, tmp_path)
    logs = tmp_path / "logs"
    options = ["--log-format", log_format, "--max-bad", "0", "-o", logs]
    result = mr("import", server.__name__, tmp_path / "access.log", *options)
    assert result.returncode == 0, result.stderr

    names = [field["name"] for field in json.loads((logs / "_schema.json").read_text())["fields"]]
    lines = [line for part in logs.glob("part-*") for line in part.read_text().splitlines()]
    records = [dict(zip(names, line.split("\t"), strict=True)) for line in lines]
    assert len(records) == len(REQUESTS)
    assert {(r["vhost"], r["ip"]) for r in records} == {("www.example.com", "127.0.0.1")}
    assert {unescape(r["ua"]) for r in records} == {*AGENTS, "-"}
    assert {r["forwarded_for"] for r in records} == {FORWARDED_FOR, "-"}
    if server is nginx:
        assert 'demo [ops] "x' in {unescape(r["user_id"]) for r in records}

    (tmp_path / "job.py").write_text(JOB)
    result = mr("run", tmp_path / "job.py", "-i", logs, "-o", "-")
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    assert len(rows) == len(REQUESTS), result.stderr
    assert all(start <= int(seconds) <= time.time() for seconds, _, _ in rows)
    assert '/docs/a"b' in {unescape(path) for _, path, _ in rows}
    assert [status for _, path, status in rows if not path] == ["400", "400"]
