"""Run a command next to a private Hadoop cluster, and exit with its status.

The command finds hadoop, hdfs, mapred and yarn on PATH, and these variables:

  HADOOP_HOME             laid out like Apache's tarball; daemon and task logs are in logs/
  HADOOP_CONF_DIR         selects HDFS and YARN (with --local-runner, the same as the next)
  MR_TEST_LOCAL_CONF_DIR  selects file:/// and the local job runner
  MR_TEST_CLUSTER         "yarn", "local" or "two-nodes"
  HADOOP_USER_NAME        alice, an ordinary user of HDFS; the daemons' user is hadoop

It can reach nothing but its own loopback and the nodes. Needs Linux, JDK 17 and, the first time,
Maven; --two-nodes needs iproute2 too.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import daemons
import hadoop_home
import jars
import namespace
import nodes


def run(command: list[str], cache: jars.Cache, home: Path, kind: str) -> int:
    os.environ.update(hadoop_home.create(home, cache, kind))
    if kind == "two-nodes":
        nodes.connect(home)
        daemons.start(home / "logs", nodes.WORKERS)
    elif kind == "yarn":
        daemons.start(home / "logs")
    try:
        process = subprocess.Popen(command)
    except OSError as error:
        print(f"with_hadoop: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    return namespace.reap_until(process.pid)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        usage="%(prog)s [--local-runner | --two-nodes] [--hadoop VERSION] COMMAND [ARG...]",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    choose = partial(parser.add_argument, dest="kind", action="store_const", default="yarn")
    choose("--local-runner", const="local", help="start no daemons")
    choose("--two-nodes", const="two-nodes", help="start two workers that share no files")
    parser.add_argument("--hadoop", default="3.4.2", metavar="VERSION", help="default: %(default)s")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.command:
        parser.error("give a command to run")

    # Unwind, so that an interrupted download leaves no process or directory behind.
    for number in namespace.STOP_SIGNALS:
        signal.signal(number, lambda number, _frame: sys.exit(128 + number))
    cache = jars.prepare(args.hadoop)
    with tempfile.TemporaryDirectory(prefix="mr-hadoop-") as home:
        inside = partial(run, args.command, cache, Path(home), args.kind)
        return namespace.isolate(inside, as_root=args.kind == "two-nodes")


if __name__ == "__main__":
    sys.exit(main())
