"""The commands that tell what is installed."""

import inspect
import json
from typing import Any

import attrs
import click

from mrcore.cli import tables
from mrcore.cli.options import completing
from mrcore.cli.terminal import Console
from mrcore.registry import BASES, COMMAND, Entry
from mrcore.spec import call_signature

_DECLARATIONS = {"fields": "Fields", "emits": "Emits", "derived": "Derived, where the fields allow"}


def _documentation(entry: Entry) -> str:
    # Not inherited: a base class's text would describe something else.
    return inspect.cleandoc(entry.component.__doc__ or "")


def _facts(entry: Entry) -> dict[str, str]:
    return {
        "name": entry.name,
        "arguments": call_signature(entry.component),
        "summary": " ".join(_documentation(entry).partition("\n\n")[0].split()),
        "distribution": entry.plugin.distribution,
        "version": entry.plugin.version,
    }


def _list_command(kind: str) -> click.Command:
    @click.command(f"list-{kind}s", help=f"List the installed {kind}s.")
    @click.option("--json", "as_json", is_flag=True, help="Write JSON.")
    @click.pass_obj
    def command(console: Console, as_json: bool) -> None:
        listed = [_facts(entry) for entry in console.registry.entries(kind)]
        if as_json:
            click.echo(json.dumps(listed, indent=2))
        else:
            rows = [
                (f["name"], f"{f['distribution']} {f['version']}", f["summary"]) for f in listed
            ]
            tables.print_table(("name", "distribution", "summary"), rows, wrap=True)

    return command


list_mappers, list_reducers, list_aggregators, list_importers = map(_list_command, BASES)


@click.command()
@click.argument("name", shell_complete=completing(*BASES))
@click.pass_obj
def describe(console: Console, name: str) -> None:
    """Show a component's arguments and fields, and an example.

    \b
    Examples:
      mr describe UniqueSumReduce
      mr describe apache-combined
    """
    entry = console.registry.find(name, *BASES)
    click.echo(f"{entry.name}{call_signature(entry.component)}")
    click.echo(f"{entry.kind} from {entry.plugin.distribution} {entry.plugin.version}\n")
    click.echo(_documentation(entry))
    described = _instance_if_possible(entry.component)
    for attribute, title in _DECLARATIONS.items():
        declared = getattr(described, attribute, None)
        if declared and isinstance(declared, tuple | list | dict):
            names = dict.fromkeys(str(getattr(field, "name", field)) for field in declared)
            click.echo("\n" + click.wrap_text(f"{title}: {', '.join(names)}"))
    if entry.kind == "importer":
        rows = [
            (f"--{field.alias}".replace("_", "-"), field.metadata.get("help", ""))
            for field in attrs.fields(entry.component)
            if field.init
        ]
        click.echo()
        tables.print_table(("option", "meaning"), rows, wrap=True)


def _instance_if_possible(component: type) -> Any:
    try:
        return component()
    except Exception:
        return component


@click.command()
@click.pass_obj
def plugins(console: Console) -> None:
    """Show which plugins loaded, which failed, and why."""
    registry, rows = console.registry, []
    entries = {kind: registry.entries(kind) for kind in (*BASES, COMMAND)}
    contested = [
        entry
        for found in entries.values()
        for entry in found
        if any(other.name == entry.name and other.component != entry.component for other in found)
    ]
    for plugin in registry.plugins:
        counts = {kind: sum(e.plugin == plugin for e in found) for kind, found in entries.items()}
        offers = ", ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in counts.items() if n)
        failure = registry.failures.get(plugin)
        status = f"failed: {failure}" if failure else f"loaded: {offers or 'nothing'}"
        if clashes := sorted({e.name for e in contested if e.plugin == plugin}):
            status += f"; another plugin also claims {', '.join(clashes)}"
        rows.append((plugin.name, plugin.version, status))
    tables.print_table(("plugin", "version", "status"), rows, wrap=True)
