"""The commands that tell what is installed."""

import inspect
import json
import shutil
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import attrs
import click

from mrcore.cli.flags import completing
from mrcore.cli.terminal import Console
from mrcore.model.derived import FILE, TIME, Derived, Option
from mrcore.model.importer import Format
from mrcore.registry.loading import BASES, COMMAND, COMPONENTS, CORE, FIELD, Entry, Registry
from mrcore.registry.specs import call_signature
from mrcore.run.settings import CONFIGURABLE, settings_of

FILE_FIELD = Derived(FILE, (), str, help="The path of the file that a record is from.")


def _print_columns(*rows: Sequence[str]) -> None:
    """Print rows in aligned columns. On a terminal, the last column wraps."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    for *first, last in rows:
        lead = "".join(f"{text:<{width}}  " for text, width in zip(first, widths, strict=True))
        if sys.stdout.isatty():
            width = max(shutil.get_terminal_size().columns, len(lead) + 20)
            click.echo(click.wrap_text(last, width, lead, " " * len(lead)) or lead)
        else:
            click.echo((lead + last).rstrip())


def _entries(registry: Registry, kind: str) -> list[Entry]:
    """Return the components of a kind. Of fields, return each public name once for each plugin."""
    if kind != FIELD:
        return registry.entries(kind)
    entries = [*registry.entries(kind), Entry(kind, FILE, FILE_FIELD, CORE)]
    shown = {(e.name, e.plugin): e for e in reversed(entries) if not e.name.startswith("_")}
    return [shown[key] for key in sorted(shown)]


def _documentation(entry: Entry) -> str:
    if entry.kind == FIELD:
        return str(entry.component.help)
    # Not inherited: a base class's text would describe something else.
    return inspect.cleandoc(entry.component.__doc__ or "")


def _arguments(entry: Entry) -> str:
    if entry.kind != FIELD:
        return "" if entry.is_format_file else call_signature(entry.component)
    needs = (
        f"--{need.name}" if isinstance(need, Option) else need for need in entry.component.needs
    )
    return f"({', '.join('a timestamp' if need == TIME else need for need in needs)})"


def _facts(entry: Entry) -> dict[str, str]:
    """Return what a listing says of one component."""
    return {
        "name": entry.name,
        "arguments": _arguments(entry),
        "summary": " ".join(_documentation(entry).partition("\n\n")[0].split()),
        "distribution": entry.plugin.distribution,
        "version": entry.plugin.version or metadata.version(entry.plugin.distribution),
    }


def _list_command(kind: str) -> click.Command:
    """Make the command `mr list-KINDs`."""

    @click.command(f"list-{kind}s", help=f"List the installed {kind}s.")
    @click.option("--json", "as_json", is_flag=True, help="Write JSON.")
    @click.pass_obj
    def command(console: Console, as_json: bool) -> None:
        listed = [_facts(entry) for entry in _entries(console.registry, kind)]
        if as_json:
            click.echo(json.dumps(listed, indent=2))
        else:
            rows = [
                (f["name"], f"{f['distribution']} {f['version']}", f["summary"]) for f in listed
            ]
            _print_columns(("name", "distribution", "summary"), *rows)

    return command


list_mappers, list_reducers, list_aggregators, list_importers = map(_list_command, COMPONENTS)
list_engines, list_fields = map(_list_command, ("engine", FIELD))


@click.command()
@click.argument("name", shell_complete=completing(*COMPONENTS, "engine", FIELD))
@click.pass_obj
def describe(console: Console, name: str) -> None:
    """Show a component's arguments and fields, and an example.

    \b
    Examples:
      mr describe UniqueSumReduce
      mr describe apache-combined
    """
    registry = console.registry
    # A component or a format keeps its name, though an exporter or a field has it too.
    kinds = (COMPONENTS, ("engine",), (FIELD,), ("exporter",), ("store",), ("part_format",))
    groups = (
        [e for kind in group for e in _entries(registry, kind) if e.name == name] for group in kinds
    )
    found = next(filter(None, groups), [])
    entry = (
        found[0]
        if len(found) == 1
        else registry.find(name, *COMPONENTS, *{e.kind for e in found} - {*COMPONENTS})
    )
    facts = _facts(entry)
    click.echo(f"{entry.name}{facts['arguments']}")
    click.echo(f"{entry.kind.replace('_', ' ')} from {facts['distribution']} {facts['version']}\n")
    click.echo(_documentation(entry))
    described = _instance_if_possible(entry.component)
    declarations = {
        "Fields": getattr(described, "fields", None),
        "Emits": getattr(described, "emits", None),
    }
    if entry.kind == "importer":
        declarations["Derived, where the fields allow"] = _derived(described, registry)
    for title, declared in declarations.items():
        if declared and isinstance(declared, tuple | list | dict):
            click.echo("\n" + click.wrap_text(f"{title}: {', '.join(map(str, declared))}"))
    if entry.kind in ("importer", *CONFIGURABLE) and attrs.has(entry.component):
        rows = [(setting.flag, setting.help or "") for setting in settings_of(entry.component)]
        if rows:
            click.echo()
            _print_columns(("option", "meaning"), *rows)


def _derived(importer: Any, registry: Registry) -> list[str]:
    """Return the names of the derived fields that an importer's records have, or may have."""
    from mrcore.run.catalog import Catalog
    from mrcore.run.sources import Source
    from mrcore.streaming.plan import Layout

    if isinstance(importer, type) or not importer.fields:
        own = importer.derived if isinstance(importer.derived, tuple | list) else ()
        names = [field.name for field in (*own, *_entries(registry, FIELD))]
    else:
        format = Format.of(importer)
        source = Source(Layout(tuple(importer.fields), format=format, hidden=format.file_fields))
        names = Catalog(source, True, registry).names()
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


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
    entries = {kind: _entries(registry, kind) for kind in (*BASES, FIELD, COMMAND)}
    contested = [
        entry
        for found in entries.values()
        for entry in found
        if any(other.name == entry.name and other.component != entry.component for other in found)
    ]
    for plugin in registry.plugins:
        counts = {kind: sum(e.plugin == plugin for e in found) for kind, found in entries.items()}
        offers = ", ".join(
            f"{n} {kind.replace('_', ' ')}{'s' if n > 1 else ''}" for kind, n in counts.items() if n
        )
        failure = registry.failures.get(plugin)
        status = f"failed: {failure}" if failure else f"loaded: {offers or 'nothing'}"
        if clashes := sorted({e.name for e in contested if e.plugin == plugin}):
            status += f"; another plugin also claims {', '.join(clashes)}"
        rows.append((plugin.name, plugin.version, status))
    _print_columns(("plugin", "version", "status"), *rows)
