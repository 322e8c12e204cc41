"""Announce the commands and exporters."""

from typing import TYPE_CHECKING

from mrcore import Exporter, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def mr_commands() -> "list[click.Command]":
    from mr_explore.peek import peek
    from mr_explore.show import show
    from mr_explore.summarize_command import summarize

    return [summarize, show, peek]


@hookimpl
def mr_exporters() -> list[type[Exporter]]:
    from mr_explore.exporters.table import Table
    from mr_explore.exporters.text import Csv, JsonLines, Tsv

    return [Table, Tsv, Csv, JsonLines]
