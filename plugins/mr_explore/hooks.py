"""Announce the commands and exporters."""

from importlib.metadata import EntryPoint

from mrcore import Exporter, hookimpl


@hookimpl
def mr_commands() -> list[EntryPoint]:
    return [
        EntryPoint("summarize", "mr_explore.summarize_command:summarize", ""),
        EntryPoint("show", "mr_explore.show:show", ""),
        EntryPoint("peek", "mr_explore.peek:peek", ""),
    ]


@hookimpl
def mr_exporters() -> list[type[Exporter]]:
    from mr_explore.exporters.table import Table
    from mr_explore.exporters.text import Csv, JsonLines, Tsv

    return [Table, Tsv, Csv, JsonLines]
