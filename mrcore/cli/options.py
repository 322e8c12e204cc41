"""Options that several commands take."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from mrcore.cli.terminal import Console
from mrcore.settings import ENGINES

Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(allow_dash=True, readable=False)


def completing(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        registry = ctx.ensure_object(Console).registry
        names = {entry.name for kind in kinds for entry in registry.entries(kind)}
        return sorted(name for name in names if name.startswith(incomplete))

    return complete


def _properties(
    ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair[1:]:
            raise click.BadParameter(f"write KEY=VALUE, not {pair!r}")
    return dict(pair.split("=", 1) for pair in pairs)


_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "indir": click.option(
        "-i", "--input", "indir", type=PATH, multiple=True,
        help="A file, directory or glob to read. May repeat.",
    ),
    "outdir": click.option(
        "-o", "--output", "outdir", type=PATH, metavar="DIR",
        help="The dataset to write; - is stdout.",
    ),
    "format": click.option(
        "--format", metavar="SPEC", shell_complete=completing("importer"),
        help="Read raw logs with this importer.",
    ),
    "encoding": click.option("--encoding", help="The encoding of raw logs.  [default: utf-8]"),
    "files": click.option(
        "--file", "files", type=PATH, multiple=True, help="A side file. May repeat.",
    ),
    "engine": click.option("--engine", type=click.Choice(ENGINES), help="[default: local]"),
    "reducers": click.option(
        "--reducers", type=click.IntRange(1), metavar="N", help="Part files to reduce into.",
    ),
    "workers": click.option(
        "--workers", type=click.IntRange(1), metavar="N",
        help="Local processes.  [default: one per CPU]",
    ),
    "memory": click.option(
        "--memory", metavar="SIZE", help="Memory for all local processes.  [default: 512M]",
    ),
    "max_bad": click.option(
        "--max-bad", type=click.IntRange(0), metavar="N",
        help="Let N bad records or unparsable lines pass.",
    ),
    "force": click.option(
        "--force", is_flag=True, help="Replace foreign files or an imported dataset.",
    ),
    "dry_run": click.option("--dry-run", is_flag=True, help="Print the plan and run nothing."),
    "limit": click.option(
        "--limit", type=click.IntRange(1), metavar="N",
        help="A local trial on the first N records, to stdout.",
    ),
    "debug": click.option("--debug", is_flag=True, help="Run in one process, for breakpoint()."),
    "keep_stages": click.option(
        "--keep-stages", is_flag=True, help="Keep each stage's output, in DIR/_stages.",
    ),
    "hadoop_options": click.option(
        "-D", "hadoop_options", metavar="KEY=VALUE", multiple=True, callback=_properties,
        help="Hadoop: a job property. May repeat.",
    ),
    "streaming_jar": click.option(
        "--streaming-jar", type=PATH, metavar="JAR", help="Hadoop: the streaming jar.",
    ),
    "python": click.option(
        "--python", metavar="PATH", help="Hadoop: the nodes' Python.  [default: python3]",
    ),
    "include": click.option(
        "--include", metavar="PACKAGE", multiple=True,
        help="Hadoop: also ship this package. May repeat.",
    ),
    "archive": click.option(
        "--archive", type=PATH, metavar="FILE",
        help="Hadoop: ship a packed environment and use its Python.",
    ),
}  # fmt: skip


def options(*names: str) -> Callable[[Command], Command]:
    """Add the named options, or with no names all of them."""

    def decorate(command: Command) -> Command:
        for name in reversed(names or _OPTIONS):
            command = _OPTIONS[name](command)
        return command

    return decorate
