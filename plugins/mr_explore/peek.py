"""`mr peek`: what a file is, and which fields it offers."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from mrcore import MRError
from mrcore.cli import options, settings
from mrcore.cli.commanding import open_with_progress, reporter, writing_records

if TYPE_CHECKING:
    from mrcore import Dataset


@click.command()
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True,
    type=click.Path(allow_dash=True, readable=False),
)  # fmt: skip
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", default=1000, show_default=True,
    help="Look at the first N records.",
)  # fmt: skip
@options("format", "encoding", "skip_unknown")
@options("since", "until", "tz", "engine", "hadoop_options")
def peek(paths: Sequence[str], limit: int, **given: Any) -> None:
    """Show the format of a log or a dataset, its fields with examples, and its time range.

    \b
    Examples:
      mr peek /var/log/nginx/access.log
      mr peek app.log --format 'jsonl(time_field="at")'
    """
    from mr_explore.grid import Screen
    from mr_explore.output import answer_zone
    from mr_explore.preview import Preview

    dataset = _open(list(paths), settings(max_bad=sys.maxsize, **given))
    with writing_records():
        screen = Screen(sys.stdout.buffer)
        for line in Preview(dataset, limit).lines(screen, answer_zone()):
            screen.print(line)
        screen.stream.flush()
    reporter().log_all(dataset.messages())


def _open(paths: list[str], given: dict[str, Any]) -> "Dataset":
    """Open the input in its named or detected format, or else as plain TSV."""
    if given["format"]:
        return open_with_progress(paths, **given)
    try:
        return open_with_progress(paths, **{**given, "format": "auto"})
    except MRError as undetected:
        if any(p == "-" or (os.path.exists(p) and not _can_reread(p)) for p in paths):
            raise
        dataset = open_with_progress(paths, **given)
        if dataset.fields and not dataset.named:
            reporter().note(str(undetected))
        return dataset


def _can_reread(path: str) -> bool:
    """Tell whether a path can be read a second time, as a pipe cannot."""
    return os.path.isfile(path) or os.path.isdir(path)
