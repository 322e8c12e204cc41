"""Announce the command."""

from importlib.metadata import EntryPoint

from mrcore import hookimpl


@hookimpl
def mr_commands() -> list[EntryPoint]:
    return [EntryPoint("new-plugin", "mr_scaffold.new_plugin:new_plugin", "")]
