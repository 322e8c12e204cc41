"""Announce the commands."""

from typing import TYPE_CHECKING

from mrcore import hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def mr_commands() -> "list[click.Command]":
    from mr_ingest.commands import import_command, prune_command, repair_command

    return [import_command, prune_command, repair_command]
