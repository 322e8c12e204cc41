"""The command lines of `mr import`, `mr prune` and `mr repair`. Their work is imported lazily."""

import inspect
import os
import sys
from collections.abc import Sequence
from typing import Any

import attrs
import click

from mrcore import UsageError
from mrcore.cli import component, component_class, installed, option_for, options, settings
from mrcore.cli.commanding import reporter
from mrcore.cli.flags import engine_options
from mrcore.model.importer import Format

_PREFIX = "importer_"


class _Formats(click.Group):
    """Has one subcommand for each registered format."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        with ctx.scope(cleanup=False):
            return installed("importer")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        try:
            with ctx.scope(cleanup=False):
                return _command_for_spec(cmd_name)
        except UsageError:
            if ctx.resilient_parsing:
                return None
            if _is_log(cmd_name):
                raise UsageError(
                    f"{cmd_name} is a path, and a format must come before it. To have the format"
                    " detected, write `mr import auto PATH`; `mr list-importers` shows the others."
                ) from None
            raise


def _is_log(word: str) -> bool:
    """Tell whether a word that failed as a format is a path or a URL, and no format file."""
    if word.lower().endswith((".toml", ")")) or word in installed("importer"):
        return False
    return os.path.exists(word) or "/" in word or word == "-"


@click.group("import", cls=_Formats, subcommand_metavar="FORMAT [PATH]... [-o DIR]")
def import_command() -> None:
    """Turn logs into a dataset, or into TSV on stdout.

    A PATH is a file, plain or compressed, an archive or a directory; with none, stdin is read.
    FORMAT is a name, a format file, or a call such as 'csv(delimiter=";")'.
    `mr import FORMAT --help` gives a format's options.

    \b
    Examples:
      mr import apache-combined access.log access.log.2.gz -o logs
      mr import nginx /var/log/nginx/access.log* -o logs --append
      mr import csv --delimiter ';' export.csv -o hdfs:///data/export
    """


def _command_for_spec(spec: str) -> click.Command:
    """Build the subcommand of a format's name, a format file, or a SPEC with options."""
    from mrcore.registry.format_files import FormatFile

    kind = component_class(spec, "importer") if not spec.rstrip().endswith(")") else None
    if kind and not issubclass(kind, FormatFile):
        return _command_for(Format(kind, {}), inspect.getdoc(kind))
    importer = component(spec, "importer")
    return _command_for(Format.of(importer), inspect.getdoc(kind or type(importer)))


def _command_for(format: Format, help: str | None) -> click.Command:
    """Build the subcommand of a format, with its own options beside the common ones."""

    @click.command(format.name, help=help)
    @click.argument(
        "paths", metavar="[PATH]...", nargs=-1, type=click.Path(allow_dash=True, readable=False)
    )
    @options("outdir")
    @click.option("--append", is_flag=True, help="Add only the lines that the dataset lacks.")
    @click.option(
        "--source",
        metavar="NAME",
        help="Track these logs apart from those of other sources, such as hosts.",
    )
    @click.option("--salvage", is_flag=True, help="Keep the whole lines of a damaged archive.")
    @options("parts", "partition_by", "since", "until", "tz")
    @options("force", "max_bad", "workers", "memory", "engine", "hadoop_options")
    @engine_options
    @options("skip_unknown", "stats", "quiet")
    @click.pass_context
    def command(ctx: click.Context, /, paths: tuple[str, ...], **given: Any) -> None:
        if not paths and sys.stdin.isatty():
            click.echo(ctx.get_help(), err=True)
            ctx.exit(2)
        _import(format, paths or ("-",), **given)

    own = [option_for(field, _PREFIX) for field in attrs.fields(format.importer) if field.init]
    if format.options:
        for option in own:
            option.required = False
    # A format's option keeps its name, and our flag of that name becomes --mr-NAME.
    taken = {flag for option in own for flag in (*option.opts, *option.secondary_opts)}
    for param in command.params:
        param.opts = [f"--mr-{flag[2:]}" if flag in taken else flag for flag in param.opts]
    command.params[:0] = own
    return command


def _import(
    format: Format,
    paths: Sequence[str],
    /,
    append: bool,
    source: str | None,
    salvage: bool,
    **given: Any,
) -> None:
    """Run an import. `given` has the importer's options, under a prefix, and the run's settings."""
    from mr_ingest import importing
    from mrcore.run.stats import recording

    own = {name: given.pop(name) for name in list(given) if name.startswith(_PREFIX)}
    chosen = {name.removeprefix(_PREFIX): value for name, value in own.items() if value is not None}
    with recording(reporter(), settings()) as record:
        try:
            importer = format._replace(options=format.options | chosen).build()
        except Exception as error:
            raise UsageError(f"{format.name}: {error}") from error
        resolved = given
        if append or not importing.is_for_cluster(paths, given["outdir"], given["engine"]):
            resolved = importing.resolve_output(given, append)
        request = importing.Request(importer, paths, source or "", salvage, resolved)
        if append:
            from mr_ingest import appending

            record(appending.append(request))
        else:
            record(importing.import_logs(request))


@click.command("prune")
@click.argument("directory", metavar="DIR", type=click.Path(readable=False))
@click.option(
    "--before",
    metavar="TIME",
    required=True,
    help="Remove the records before then: 2024-03-01, 90d, 'yesterday 14:00'.",
)
@click.option("--dry-run", is_flag=True, help="Say how many records would go, and change nothing.")
@options("tz", "hadoop_options")
def prune_command(directory: str, before: str, dry_run: bool, hadoop_options: Any) -> None:
    """Remove a dataset's records before some time, all of them or none.

    If the records have no time, a partition key that is a date is used. Other records that have no
    time stay. A later `mr import --append` does not bring removed records back.

    \b
    Example:
      mr prune logs --before 90d
    """
    from mr_ingest.dataset.commit import Place
    from mr_ingest.pruning import prune
    from mrcore.run.time_bounds import exact_moment

    tz = settings().get("tz") or os.environ.get("MR_TZ") or "UTC"
    prune(Place.of(directory, hadoop_options), exact_moment(before, tz), tz, dry_run)


@click.command("repair")
@click.argument("directory", metavar="DIR", type=click.Path(readable=False))
@click.option("--write", is_flag=True, help="Rewrite the manifest to match the parts.")
@click.option(
    "--like",
    metavar="OTHER",
    type=click.Path(readable=False),
    help="If the manifest is lost, take the fields from this dataset.",
)
@click.pass_context
def repair_command(ctx: click.Context, directory: str, write: bool, like: str | None) -> None:
    """Say which parts of a dataset are missing, changed or unlisted.

    Without --write it changes nothing, and exits with status 1 if anything is wrong. It deletes no
    file: one that cannot be used moves to DIR/_quarantine.

    \b
    Example:
      mr repair logs
      mr repair logs --write
    """
    from mr_ingest.repairing import repair

    findings, (totals, *consequences) = repair(directory, like, write)
    if not findings:
        verdict = f"{directory} is whole: {totals}"
    elif write:
        verdict = f"{directory} is repaired: {totals}"
    else:
        verdict = f"Nothing was changed. With --write, {directory} will have {totals}"
    for line in (*findings, verdict, *consequences):
        click.echo(line)
    if findings and not write:
        ctx.exit(1)
