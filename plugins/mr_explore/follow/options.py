"""The options `--follow` and `--tail`, and what cannot go with them."""

from collections.abc import Mapping
from typing import Any

import click

from mr_explore.output import Command, RowWriter
from mrcore import UsageError
from mrcore.cli.flags import option_in
from mrcore.run.settings import INPUT

# The exporters that write a line for each row, after any header.
STREAMED_FORMS = ("table", "tsv", "csv", "jsonl")

_NO_DATASET = "it prints its answer as it goes, and writes no dataset"
# By the names of the settings: the flag, and why it cannot be used.
_REFUSED = {
    "parts": ("--parts", _NO_DATASET),
    "partition_by": ("--partition-by", _NO_DATASET),
    "keep_stages": ("--keep-stages", _NO_DATASET),
    "stats": ("--stats", "it has no one run to give the totals of"),
    "dry_run": ("--dry-run", "its plan depends on the lines that come"),
    "limit": ("--limit", "that is a trial on the first records; for the last lines, use --tail N"),
}


def follow_options(command: Command) -> Command:
    """Give a click command the options -f and --tail."""
    follow = option_in(
        INPUT, "-f", "--follow", is_flag=True,
        help="Keep reading as the files grow or rotate, until Ctrl-C.",
    )  # fmt: skip
    tail = option_in(
        INPUT, "--tail", type=click.IntRange(0), metavar="N",
        help="With --follow, start N lines before each file's end.",
    )  # fmt: skip
    return follow(tail(command))


def check_tail(follow: bool, tail: int | None) -> None:
    if tail is not None and not follow:
        raise UsageError("--tail says where --follow starts; add -f")


def refusal(option: str, reason: str) -> UsageError:
    return UsageError(f"--follow cannot go with {option}: {reason}")


def check_settings(settings: Mapping[str, Any]) -> None:
    """Refuse the settings of a run that cannot be followed."""
    if settings.get("engine") not in (None, "local"):
        raise refusal(f"--engine {settings['engine']}", "it reads the files of this machine itself")
    if settings.get("outdir") not in (None, "-"):
        raise refusal("-o", f"{_NO_DATASET}; use > FILE")
    for name, (flag, reason) in _REFUSED.items():
        if settings.get(name):
            raise refusal(flag, reason)
    for path in settings["indir"]:
        scheme, is_url, _ = path.partition("://")
        if is_url and scheme.lower() != "file":
            raise refusal(path, "it watches only the files of this machine")


def check_streams(output: RowWriter) -> None:
    """Refuse a form of output that cannot be written a few rows at a time."""
    if output.exporter.name not in STREAMED_FORMS:
        raise refusal(f"--as {output.exporter.name}", "that is written whole; use csv or jsonl")
    if output.typed:
        raise refusal("--typed", "a column's type is known only from all of its rows")
