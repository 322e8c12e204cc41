"""`mr import`: one subcommand for each registered format, with the importer's own options."""

import inspect
import sys
from typing import Any

import attrs
import click

from mrcore.cli.options import PATH, options
from mrcore.cli.terminal import Console
from mrcore.errors import UsageError
from mrcore.importer import Format, Importer
from mrcore.importing import Import, import_logs
from mrcore.registry import Entry
from mrcore.settings import Settings
from mrcore.spec import construct
from mrcore.stages.declaration import instance_of
from mrcore.storage.inputs import STDIN

_PREFIX = "importer_"


class _Formats(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        entries = ctx.ensure_object(Console).registry.entries("importer")
        names = [entry.name for entry in entries]
        return [
            f"{entry.plugin.distribution}:{entry.name}" if names.count(entry.name) > 1 else name
            for entry, name in zip(entries, names, strict=True)
        ]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        try:
            return _command_for(ctx.ensure_object(Console).registry.find(cmd_name, "importer"))
        except UsageError:
            if ctx.resilient_parsing:
                return None
            raise


@click.group("import", cls=_Formats, subcommand_metavar="FORMAT [PATH]... [-o DIR]")
def import_command() -> None:
    """Turn logs into a dataset, or into TSV on stdout.

    A PATH is a file, plain or compressed, or a directory; with none, stdin is read.
    `mr import FORMAT --help` gives a format's options.

    \b
    Examples:
      mr import apache-combined access.log access.log.2.gz -o logs
      mr import nginx /var/log/nginx/access.log* -o logs --append
      mr import csv --delimiter ';' export.csv -o hdfs:///data/export
    """


def _command_for(entry: Entry) -> click.Command:
    @click.command(entry.name, help=inspect.getdoc(entry.component))
    @click.argument("paths", metavar="[PATH]...", nargs=-1, type=PATH)
    @options("outdir")
    @click.option("--append", is_flag=True, help="Add only the lines that DIR lacks.")
    @click.option("--salvage", is_flag=True, help="Take the whole lines of a damaged archive.")
    @options("force", "max_bad", "workers", "memory", "engine", "hadoop_options")
    @click.pass_context
    def command(
        ctx: click.Context, /, paths: tuple[str, ...], append: bool, salvage: bool, **given: Any
    ) -> None:
        if not paths and sys.stdin.isatty():
            click.echo(ctx.get_help(), err=True)
            ctx.exit(2)
        own = {name: given.pop(name) for name in list(given) if name.startswith(_PREFIX)}
        chosen = {name.removeprefix(_PREFIX): v for name, v in own.items() if v is not None}
        importer = instance_of(Importer, construct(entry.component, entry.name, (), chosen))
        task = Import(entry, Format.of(importer), paths or (STDIN,), append, salvage)
        console, settings = ctx.ensure_object(Console), Settings.checked(**given)
        console.report(import_logs(task, settings, console, console.write, console.registry))

    command.params[:0] = [_option(field) for field in attrs.fields(entry.component) if field.init]
    return command


def _option(field: "attrs.Attribute[Any]") -> click.Option:
    """What the user leaves out stays None, so that the importer's own default applies."""
    flag, help = f"--{field.alias}".replace("_", "-"), field.metadata.get("help")
    name = f"{_PREFIX}{field.alias}"
    if isinstance(field.default, bool):
        flags = f"{flag}/--no-{flag[2:]}" if field.default else flag
        return click.Option([flags, name], is_flag=True, default=None, help=help)
    plain = isinstance(field.default, str | int | float) and field.default != ""
    return click.Option(
        [flag, name],
        type={int: int, "int": int, float: float, "float": float}.get(field.type, str),
        required=field.default is attrs.NOTHING,
        help=f"{help or ''}  [default: {field.default!r}]" if plain else help,
    )
