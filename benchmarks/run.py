"""Measure the `mr` beside this Python against its peers, and print the results as Markdown.

With none of --memory-checks, --growth and --hadoop, it prints the speed tables. It exits with 1 if
a command fails, an answer is wrong or TMPDIR is left dirty; a missed target is only marked.
It needs Linux and GNU sort. The rows with mrjob need Python 3.11 or older.

  python benchmarks/run.py --size 50M --only sort import
  python benchmarks/run.py --only questions --peers duckdb --runs 3
  python benchmarks/run.py --logs /var/log/apache2/access.log* --repeat 10
  python benchmarks/run.py --memory-checks --growth
  python benchmarks/run.py --prepare
  python tests/cluster/with_hadoop.py python benchmarks/run.py --hadoop
"""

import argparse
import fcntl
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import generate
import growth
import inputs
import memory_checks
import on_hadoop
import peers
import report
import speed
import speed_rows
from answers import lines
from commands import MR, BenchmarkError, call, remove

import questions

UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}


def size(text: str) -> int:
    if not (match := re.fullmatch(r"([1-9][0-9]*)([KMG]?)", text.upper())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500M")
    return int(match[1]) * UNITS[match[2]]


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 1 or more")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    source = parser.add_mutually_exclusive_group().add_argument
    source("--size", type=size, default="500M", help="of the generated log (default: 500M)")
    source("--logs", type=Path, nargs="+", metavar="PATH", help="real logs, plain or gzipped")
    add = parser.add_argument
    add("--seed", type=int, default=generate.DEFAULT_SEED, help="of the generated log")
    add("--repeat", type=count, metavar="N", help="concatenate --logs N times (default: 1)")
    add("--cores", type=count, default=2, metavar="N", help="pin to N CPUs (default: 2)")
    add(
        "--runs",
        type=count,
        default=5,
        metavar="N",
        help=f"timed runs (default: 5; at most {speed_rows.SLOW_RUNS} for growth and Hadoop)",
    )
    add(
        "--only",
        nargs="+",
        choices=["questions", *questions.QUESTIONS, *speed_rows.NAMES],
        metavar="NAME",
        help="rows of the speed tables, where the first is all of its table: %(choices)s",
    )
    add(
        "--peers",
        nargs="+",
        choices=questions.PEERS,
        default=list(questions.PEERS),
        help="for the questions (default: both)",
    )
    add("--memory-checks", action="store_true", help="hold peak memory against --memory")
    add(
        "--memory",
        type=size,
        nargs="+",
        default=[size("128M"), size("512M")],
        metavar="SIZE",
        help="the budgets for --memory-checks (default: 128M 512M)",
    )
    add("--growth", action="store_true", help="compare with ten times the input")
    add("--hadoop", action="store_true", help="compare with mrjob on the test cluster")
    add("--prepare", action="store_true", help="only install the peers and write the inputs")
    add(
        "--work",
        type=Path,
        default=Path(tempfile.gettempdir(), f"mrtoolkit-benchmarks-{os.getuid()}"),
        metavar="DIR",
        help="keeps the peers and the last inputs between runs (default: under TMPDIR)",
    )
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = make_parser()
    args = parser.parse_args()
    if sys.platform != "linux":
        parser.error("pinning to cores and reading peak memory need Linux")
    if not MR.exists():
        parser.error(f"there is no {MR}; use a Python that has mrtoolkit installed")
    if args.cores > len(os.sched_getaffinity(0)):
        parser.error(f"--cores is more than the {len(os.sched_getaffinity(0))} CPUs on offer")
    if args.repeat and not args.logs:
        parser.error("--repeat goes with --logs; for a generated log, use --size")
    for path in args.logs or []:
        if not inputs.files_under([path]):
            parser.error(f"there is no log at {path}")
    if args.hadoop and not on_hadoop.is_in_test_cluster():
        parser.error("run --hadoop inside `python tests/cluster/with_hadoop.py ...`")
    if not (args.only or args.memory_checks or args.growth or args.hadoop):
        args.only = ["questions", *speed_rows.NAMES]
    asked = args.only or ()
    args.questions = [name for name in questions.QUESTIONS if {name, "questions"} & {*asked}]
    args.only = [name for name in asked if name in speed_rows.NAMES]
    args.work = args.work.resolve()
    return args


@contextmanager
def claimed(work: Path) -> Iterator[Path]:
    """Lock the work directory, and give a scratch directory in it."""
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = work / "benchmarks.lock"
    # We run programs from it and delete what is in it.
    if work.stat().st_uid != os.getuid() or (not lock.exists() and any(work.iterdir())):
        raise BenchmarkError(f"{work} is another user's or holds other files; pick another --work")
    with open(lock, "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BenchmarkError(f"another run is using {work}") from None
        scratch = work / "scratch"
        remove(scratch)
        scratch.mkdir()
        try:
            yield scratch
        finally:
            remove(scratch)


def prepared(args: argparse.Namespace) -> tuple[inputs.Source, inputs.Input]:
    source: inputs.Source = inputs.GeneratedLog(args.size, args.seed)
    if args.logs:
        source = inputs.RealLogs(inputs.files_under(args.logs), args.repeat or 1)
    data = inputs.prepare(source, args.work / ("real" if args.logs else "generated"))
    for name in args.questions:
        questions.QUESTIONS[name].source(data)
    return source, data


def tables(args: argparse.Namespace, scratch: Path) -> Iterator[report.Table]:
    versions = [call(MR, "--version").strip(), call("sort", "--version").splitlines()[0]]
    if args.hadoop or args.questions or speed_rows.NEED_PEERS.intersection(args.only):
        peers.install(args.work)
        versions += peers.versions(args.work)
    if args.hadoop:
        versions.append(on_hadoop.version())
    source, data = prepared(args)
    log_size, line_count = data.log.stat().st_size, sum(1 for _ in lines(data.log))
    report.print_setting(versions, f"{source}; {report.mebibytes(log_size)}, {line_count:,} lines")

    if args.questions:
        yield questions.run(
            args.questions, args.peers, data, args.work, scratch, args.cores, args.runs
        )
    if args.only:
        rows = speed_rows.comparisons(data, args.work, scratch, args.cores)
        yield speed.run({name: rows[name] for name in args.only}, args.runs)
    if args.memory_checks:
        yield memory_checks.run(data, scratch, args.memory, args.cores)
    if args.growth:
        yield growth.run(source, data, scratch, args.runs)
    if args.hadoop:
        yield on_hadoop.run(data, args.work, scratch, args.runs)


def main() -> int:
    args = parse_arguments()
    # Every command inherits this, and `mr` takes its number of workers from it.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    failed = False
    try:
        with claimed(args.work) as scratch:
            if args.prepare:
                peers.install(args.work)
                prepared(args)
                return 0
            for table in tables(args, scratch):
                table.print()
                failed |= table.failed
    except (BenchmarkError, OSError) as error:
        report.progress(f"run.py: error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
