"""Announce the commands."""

from importlib.metadata import EntryPoint

from mrcore import hookimpl


@hookimpl
def mr_commands() -> list[EntryPoint]:
    names = ("import", "prune", "repair")
    return [EntryPoint(name, f"mr_ingest.commands:{name}_command", "") for name in names]
