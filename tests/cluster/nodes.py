"""Worker nodes with network, mount, host-name and PID namespaces of their own.

A bridge joins them to the master, which is the machine of the tests. A node sees the system, Java,
Python and Hadoop, but no other temporary file, nothing else of the user's home and nothing of the
checkout. Its own tmp/ and logs/ of HADOOP_HOME are, to the master, in nodes/NAME/.

`python nodes.py NAME` starts a node. To kill the process in nodes/NAME/pid ends all that is on it.
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import namespace

MASTER = "master"
WORKERS = ("node1", "node2")
ADDRESSES = {MASTER: "10.0.0.1", "node1": "10.0.0.11", "node2": "10.0.0.12"}
OWN_DIRECTORIES = ("tmp", "logs")


def connect(home: Path) -> None:
    """Build the network. Like the namespace that it is in, it has no way out."""
    lines = [f"{address} {name}\n" for name, address in ADDRESSES.items()]
    (home / "etc/hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))
    namespace.bind(home / "etc/hosts", "/etc/hosts")
    namespace.hide("/run")  # `ip netns` keeps its names there.
    socket.sethostname(MASTER)
    _ip("link add bridge0 up type bridge")
    _ip(f"address add {ADDRESSES[MASTER]}/24 dev bridge0")
    for name in WORKERS:
        _ip(f"netns add {name}")
        _ip(f"link add {name} up master bridge0 type veth peer name eth0 netns {name}")
        for command in ("link set lo up", "link set eth0 up"):
            _ip(command, name)
        _ip(f"address add {ADDRESSES[name]}/24 dev eth0", name)
        for directory in OWN_DIRECTORIES:
            (home / "nodes" / name / directory).mkdir(parents=True)


def _ip(command: str, node: str | None = None) -> None:
    environment = {**os.environ, "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    inside = _in_network_of(node) if node else []
    subprocess.run([*inside, "ip", *command.split()], check=True, env=environment)


def _in_network_of(node: str) -> list[str]:
    return ["nsenter", f"--net=/run/netns/{node}"]


def _start(name: str, home: Path) -> None:
    """Become the parent of the node's first process, which ends when this one does."""
    (home / "nodes" / name / "pid").write_text(str(os.getpid()))
    unshare = ["unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
    os.execvp("nsenter", [*_in_network_of(name), *unshare, sys.executable, __file__, name])


def _be_node(name: str, home: Path) -> int:
    """Hide the other machines' files, and run a DataNode and a NodeManager."""
    socket.sethostname(name)
    installed = [sys.prefix, sys.base_prefix, os.environ["JAVA_HOME"], os.environ["MR_TEST_JARS"]]
    installed += [home / directory for directory in ("bin", "etc", "libexec", "share")]
    origins = {Path(path): path for path in installed}
    origins |= {home / own: home / "nodes" / name / own for own in OWN_DIRECTORIES}
    hidden = {Path("/tmp"), Path(tempfile.gettempdir()), Path.home(), Path(__file__).parents[2]}
    # They are opened first, since their paths are about to vanish.
    opened = {
        place: os.open(origin, os.O_PATH)
        for place, origin in origins.items()
        if not hidden.isdisjoint(place.parents)
    }
    for directory in sorted(hidden, reverse=True):
        namespace.hide(directory)
    for place in sorted(opened):
        place.mkdir(parents=True, exist_ok=True)
        namespace.bind(f"/proc/self/fd/{opened[place]}", place)
    os.chdir(home / "logs")
    subprocess.Popen(["hdfs", "datanode"])
    return namespace.reap_until(subprocess.Popen(["yarn", "nodemanager"]).pid)


if __name__ == "__main__":
    node, hadoop_home = sys.argv[1], Path(os.environ["HADOOP_HOME"])
    if os.getpid() == 1:
        sys.exit(_be_node(node, hadoop_home))
    _start(node, hadoop_home)
