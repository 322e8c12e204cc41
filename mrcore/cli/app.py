"""The command group: it finds commands, the plugins' too, and turns errors into messages."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from mrcore.cli.conventions import conventional, write_commands
from mrcore.cli.terminal import Console
from mrcore.errors import CheckFailed, MRError, UsageError, unknown
from mrcore.registry.loading import COMMAND, COMPONENTS

# Each command's module is imported only when it is needed.
_COMMANDS = {
    "run": "run_command:run",
    **{f"list-{kind}s": f"listing:list_{kind}s" for kind in (*COMPONENTS, "engine", "field")},
    "describe": "listing:describe",
    "plugins": "listing:plugins",
    "doctor": "doctor:doctor",
}
_CHECK_FAILED = 3
_INTERRUPTED = 130


class _Commands(click.Group):
    """The group `mr`. It loads a command when that is used, and prints errors as messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        announced = [entry.name for entry in ctx.ensure_object(Console).registry.entries(COMMAND)]
        return list(dict.fromkeys([*announced, *_COMMANDS]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            module, _, name = _COMMANDS[cmd_name].partition(":")
            built_in: click.Command = getattr(import_module(f"mrcore.cli.{module}"), name)
            return built_in
        registry = ctx.ensure_object(Console).registry
        name = cmd_name.rpartition(":")[2]
        if name not in _COMMANDS and not registry.named(COMMAND, name):
            if ctx.resilient_parsing:
                return None
            raise UsageError(unknown("command", cmd_name, self.list_commands(ctx)))
        try:
            entry = registry.find(cmd_name, COMMAND)
        except UsageError as clash:
            return _refusing(cmd_name, clash)
        announced: click.Command = entry.component
        return announced

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        return name, command and conventional(command), arguments

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_commands(self, ctx, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except KeyboardInterrupt:
            ctx.ensure_object(Console).error("mr: interrupted")
            ctx.exit(_INTERRUPTED)
        except CheckFailed as failure:
            ctx.ensure_object(Console).error(f"mr: {failure}")
            ctx.exit(_CHECK_FAILED)
        except (MRError, OSError) as error:
            ctx.ensure_object(Console).error(f"mr: error: {error}")
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        return result


def _refusing(name: str, clash: UsageError) -> click.Command:
    """Return a command that fails when it is run, for a name that two plugins claim."""

    def refuse() -> None:
        raise clash

    lenient = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, lenient, refuse, help=str(clash))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mrtoolkit", message="mrtoolkit %(version)s")
def cli() -> None:
    """MapReduce jobs on logs, with the same answer on a laptop and on a cluster.

    \b
    Examples:
      mr summarize /var/log/nginx/access.log* --by status
      mr import apache-combined /var/log/apache2/access.log* -o logs
      mr report logs --since 7d -o week.html
      mr run --map CopyMap --reduce UniqueCountReduce -i logs -o by-ip
      mr show by-ip --sort count --reverse --limit 10 --chart

    \b
    Shell completion (bash; for zsh or fish, use zsh_source or fish_source):
      eval "$(_MR_COMPLETE=bash_source mr)"
    """


def main() -> None:
    """Run `mr` as a process of its own."""
    # So that these too remove temporary files, and stop workers and cluster jobs.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    gc.freeze()  # What is imported by now stays, so no collection need look at it, even at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    cli(prog_name="mr", obj=Console())
