"""Check that a message recommends only options of the command that printed it.

`support.mr` and every `CliRunner` apply this to all that they see on stderr.
"""

import re
from functools import cache

import click

from mrcore import UsageError
from mrcore.cli.app import cli
from mrcore.cli.conventions import conventional
from mrcore.cli.flags import add_plugin_options
from mrcore.cli.terminal import Console

_FLAG = r"(?<![\w-])--[a-z][a-z-]*[a-z]\b"
# A whole command that a message names: its flags are that command's.
_COMMAND = r"\bmr ([a-z][a-z-]*)(?: ([a-z][\w-]*))?[^`\n]*"
# The words of other programs.
_FOREIGN = r"\b(?:pip|spark-submit|kubectl|docker|journalctl)\b[^`\n]*"


@cache
def flags_of(name, subcommand=None):
    """Return the flags of a command, or None if it is not installed in this process."""
    console = Console()
    console.quiet = True
    context = click.Context(cli, obj=console)
    with context:
        try:
            command = cli.get_command(context, name)
        except UsageError:
            return None
        if isinstance(command, click.Group):
            known = command.list_commands(context)
            # Where no one of them is named, the flags of any will do.
            names = [subcommand] if subcommand in known else known
            commands = [command.get_command(context, each) for each in names]
        else:
            commands = [command]
    flags = {"--help"}
    for command in map(conventional, commands):
        add_plugin_options(command, ["--help"], console.registry)
        flags.update(flag for p in command.params for flag in (*p.opts, *p.secondary_opts))
    return flags


def missing_options(arguments, stderr):
    """Return the flags in `stderr` that were not typed, and that their command does not have."""
    words = [str(argument) for argument in arguments]
    typed = {"--help", *re.findall(_FLAG, " ".join(words))}
    text = re.sub(_FOREIGN, "", stderr)
    spans = [(match[1], match[2], match[0]) for match in re.finditer(_COMMAND, text)]
    if words:
        subcommand = words[1] if words[0] == "import" and words[1:] else None
        spans.append((words[0], subcommand, re.sub(_COMMAND, "", text)))
    missing = []
    for name, subcommand, span in spans:
        mentioned = set(re.findall(_FLAG, span)) - typed
        flags = flags_of(name, subcommand) if mentioned else None
        if flags is not None:
            missing += [f"mr {name} {flag}" for flag in sorted(mentioned - flags)]
    return missing


def check_advice(arguments, stderr):
    missing = missing_options(arguments, stderr)
    assert not missing, f"there is no {', '.join(missing)}, but this was printed:\n{stderr}"
