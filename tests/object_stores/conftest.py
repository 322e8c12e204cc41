"""A real S3 server, SeaweedFS, on loopback. Its credentials are made up."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

from support import wait_for

USERS = {"writer": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}


def find_weed():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return shutil.which("weed") or shutil.which("weed", path=cache / "mrtoolkit/servers/bin")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(count)
        ]


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    pytest.importorskip("s3fs")
    if not (weed := find_weed()):
        pytest.skip("needs SeaweedFS")
    home = tmp_path_factory.mktemp("seaweed")
    identities = [
        {
            "name": name,
            "credentials": [{"accessKey": name, "secretKey": f"secret-of-{name}"}],
            "actions": actions,
        }
        for name, actions in USERS.items()
    ]
    (home / "users.json").write_text(json.dumps({"identities": identities}))
    flags = [
        f"-{server}.port{kind}"
        for server in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = free_ports(len(flags))
    command = [weed, "server", "-s3", "-ip=127.0.0.1", f"-dir={home}", "-s3.config=users.json"]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-volume.minFreeSpace=0"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=100"]
    command += [f"{flag}={port}" for flag, port in zip(flags, ports, strict=True)]
    with (
        open(home / "log", "wb") as log,
        subprocess.Popen(command, cwd=home, stdout=log, stderr=log) as server,
    ):
        try:
            wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", ports[0])) == 0, 180)
            yield ports[0]
        finally:
            server.kill()


@pytest.fixture
def bucket(s3_port, monkeypatch):
    """The URL of an empty prefix, with the environment set to reach only that server."""
    import s3fs

    for name in [name for name in os.environ if name.startswith("AWS_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    variables = {
        "ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
        "ACCESS_KEY_ID": "writer",
        "SECRET_ACCESS_KEY": "secret-of-writer",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    if not (system := s3fs.S3FileSystem()).exists("logs"):
        system.mkdir("logs")
    return f"s3://logs/{uuid.uuid4().hex}"


@pytest.fixture
def s3(bucket):
    import s3fs

    return s3fs.S3FileSystem(use_listings_cache=False)
