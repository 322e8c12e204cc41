"""Time `mr report` against GoAccess on one raw log, and print the result as Markdown.

It exits with 1 if a command fails or the totals differ; a missed target is only marked.
It needs Linux, and goaccess on PATH.

  python benchmarks/goaccess.py
  python benchmarks/goaccess.py --size 50M --runs 3
"""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

import generate
import inputs
import report
import run
import speed
from answers import lines
from commands import MR, BenchmarkError, Command, call
from speed_rows import Comparison, Target


def comparison(log: Path, scratch: Path) -> Comparison:
    """Each side writes its page and its figures in one pass."""
    outputs = ["-o", "report.html", "-o", "report.json"]
    goaccess = ["goaccess", log, "--log-format=COMBINED", "--no-global-config", "--no-progress"]
    return Comparison(
        work="`mr report` on the raw log",
        peer_name="GoAccess",
        ours=Command(scratch / "ours", [MR, "report", log, *outputs]),
        peer=Command(scratch / "peer", [*goaccess, *outputs]),
        target=Target(must=0.25, aim=0.1),
        check=check_totals,
    )


def check_totals(ours: Command, peer: Command) -> None:
    """GoAccess's visitor is an address, an agent and a day, so ours are held against its hosts."""
    our, its = (json.loads((each.home / "report.json").read_bytes()) for each in (ours, peer))
    expected = {
        "requests": its["general"]["valid_requests"],
        "bytes": its["general"]["bandwidth"],
        "visitors": its["hosts"]["metadata"]["data"]["total"]["value"],
    }
    found = {name: our["totals"][name] for name in expected}
    if found != expected:
        raise BenchmarkError(f"our totals are {found}, and GoAccess's {expected}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--size", type=run.size, default="500M", help="of the generated log (default: 500M)")
    add("--cores", type=run.count, default=2, metavar="N", help="pin to N CPUs (default: 2)")
    add("--runs", type=run.count, default=5, metavar="N", help="timed pairs (default: 5)")
    work = run.make_parser().get_default("work")
    add("--work", type=Path, default=work, metavar="DIR", help="as for run.py, whose log it shares")
    args = parser.parse_args()
    if not shutil.which("goaccess"):
        parser.error("there is no goaccess on PATH")
    return args


def main() -> int:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    source, work = inputs.GeneratedLog(args.size, generate.DEFAULT_SEED), args.work.resolve()
    try:
        with run.claimed(work) as scratch:
            log = inputs.prepare(source, work / "input").log
            peer = call("goaccess", "--version").splitlines()[0].replace(" - ", " ").rstrip(".")
            size, count = report.mebibytes(log.stat().st_size), sum(1 for _ in lines(log))
            versions = [call(MR, "--version").strip(), peer]
            report.print_setting(versions, f"{source}; {size}, {count:,} lines")
            table = speed.run({"report": comparison(log, scratch)}, args.runs)
    except (BenchmarkError, OSError) as error:
        report.progress(f"goaccess.py: error: {error}")
        return 1
    table.print()
    return int(table.failed)


if __name__ == "__main__":
    sys.exit(main())
