"""Start HDFS and YARN. Nothing stops them but the end of their PID namespace."""

import http.client
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NoReturn

from settings import DAEMON_USER, USER

TIMEOUT_SECONDS = 300
LOG_TAIL_LINES = 40
NAMENODE_PORT, RESOURCEMANAGER_PORT, HISTORYSERVER_PORT = 9870, 8088, 19888
NODE_SCRIPT = Path(__file__).with_name("nodes.py")
STAGING = "/tmp/hadoop-yarn/staging"


def start(logs: Path, workers: Sequence[str] = ()) -> None:
    """Return once the cluster can run a job, or exit with the end of the log that says why not.

    With no `workers`, this machine is the one worker.
    """
    cluster = _Processes(logs)
    cluster.spawn("resourcemanager", "yarn resourcemanager")
    cluster.run("format", "hdfs namenode -format -nonInteractive")
    cluster.spawn("namenode", "hdfs namenode")
    # A daemon that comes up before its master waits for seconds before it tries again.
    cluster.wait_for("resourcemanager", lambda: _active_nodes() >= 0)
    if not workers:
        cluster.spawn("nodemanager", "yarn nodemanager")
    cluster.wait_for("namenode", lambda: _live_datanodes() >= 0)
    if not workers:
        cluster.spawn("datanode", "hdfs datanode")
    for name in workers:
        cluster.spawn(name, shlex.join([sys.executable, str(NODE_SCRIPT), name]))
    cluster.run("mkdir", f"hadoop fs -mkdir -p /user/{USER} /data {STAGING}")
    cluster.spawn("historyserver", "mapred historyserver")
    cluster.run("chown", f"hadoop fs -chown {USER}:{USER} /user/{USER} /data")
    cluster.run("chmod", f"hadoop fs -chmod 1777 {STAGING}")
    count = len(workers) or 1
    cluster.wait_for(workers[0] if workers else "datanode", lambda: _live_datanodes() == count)
    cluster.wait_for(workers[0] if workers else "nodemanager", lambda: _active_nodes() == count)
    cluster.wait_for("historyserver", lambda: _get(HISTORYSERVER_PORT, "/ws/v1/history/info"))


def _get(port: int, path: str) -> Any:
    with closing(http.client.HTTPConnection(socket.gethostname(), port, timeout=10)) as connection:
        connection.request("GET", path, headers={"Accept": "application/json"})
        return json.load(connection.getresponse())


def _live_datanodes() -> int:
    state = _get(NAMENODE_PORT, "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState")
    return int(state["beans"][0]["NumLiveDataNodes"])


def _active_nodes() -> int:
    metrics = _get(RESOURCEMANAGER_PORT, "/ws/v1/cluster/metrics")
    return int(metrics["clusterMetrics"]["activeNodes"])


class _Processes:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._deadline = time.monotonic() + TIMEOUT_SECONDS
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def spawn(self, name: str, command: str) -> None:
        with open(self._logs / f"{name}.log", "wb") as log:
            self._running[name] = subprocess.Popen(
                shlex.split(command),
                cwd=self._logs,
                env={**os.environ, "HADOOP_USER_NAME": DAEMON_USER},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # out of reach of Ctrl-C, so the command can clean up
            )

    def run(self, name: str, command: str) -> None:
        self.spawn(name, command)
        self.wait_for(name, lambda: self._running[name].poll() == 0)
        del self._running[name]

    def wait_for(self, name: str, is_ready: Callable[[], object]) -> None:
        while True:
            try:
                if is_ready():
                    return
            except (OSError, http.client.HTTPException, ValueError, LookupError):
                pass  # its web server is not up, or not complete yet
            for other, process in self._running.items():
                if process.poll():
                    self._fail(other, f"exited with status {process.returncode}")
            if time.monotonic() > self._deadline:
                self._fail(name, f"was not ready after {TIMEOUT_SECONDS} s")
            time.sleep(0.2)

    def _fail(self, name: str, problem: str) -> NoReturn:
        lines = (self._logs / f"{name}.log").read_text(errors="replace").splitlines()
        tail = "\n".join(line[:300] for line in lines[-LOG_TAIL_LINES:])
        sys.exit(f"with_hadoop: {name} {problem}. Its log ends:\n{tail}")
