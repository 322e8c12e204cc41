"""Announce the command."""

from importlib.metadata import EntryPoint

from mrcore import hookimpl


@hookimpl
def mr_commands() -> list[EntryPoint]:
    return [EntryPoint("report", "mr_report.command:report", "")]
