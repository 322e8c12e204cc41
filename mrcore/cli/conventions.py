"""What holds for every command of `mr`, a plugin's too, however its click command was written.

It takes plugins' options, refuses an option with two values, and has its --help in sections.
"""

import copy
import re
from typing import Any

import click

from mrcore import wording
from mrcore.cli.flags import add_plugin_options
from mrcore.cli.terminal import Console
from mrcore.errors import UsageError
from mrcore.model.importer import SHARED_OPTIONS
from mrcore.run.settings import GROUPS

_OWN_SECTION = "Options"
_LONGEST_SUMMARY = 200
# How click says that a count is not negative, which goes without saying.
_RANGE = r"  \[x>=[01]\]$|; x>=[01](?=\]$)"
# Our flags, and what other tools call them.
_BORROWED_FLAGS = {
    "--by": ("--group-by", "--groupby", "--group"),
    "--sort": ("--order-by", "--sort-by"),
    "--reverse": ("--desc",),
    "--where": ("--filter",),
    "--fields": ("--select", "--columns"),
}


def conventional(command: click.Command) -> click.Command:
    """Return a copy of a command that follows the conventions, as its subcommands will."""
    if isinstance(command, _Command):
        return command
    mixin = _Group if isinstance(command, click.Group) else _Command
    # A copy, so that the options which one command line adds stay with it.
    adapted = copy.copy(command)
    adapted.params = list(command.params)
    # The mixin's methods go before the command's own. One that is plain click adds none.
    bases = (mixin,) if issubclass(mixin, type(command)) else (mixin, type(command))
    adapted.__class__ = type(type(command).__name__, bases, {})
    return adapted


def _refuse_format_flag(flag: str) -> None:
    """Say how to write a flag of `mr import`, such as --timezone, in a command with --format."""
    name = flag.removeprefix("--").replace("-", "_")
    if name in SHARED_OPTIONS and wording.has_option("--format"):
        raise UsageError(
            f"{name} is an option of the log's format. Write"
            f" {wording.format_option('auto', **{name: '...'})}, with the format's name in place"
            " of auto if you know it."
        )


def _refuse_borrowed_flag(flag: str) -> None:
    """Say what to write in place of a flag that SQL or another tool would suggest."""
    if flag in ("-o", "--outdir", "--output") and wording.has_option("--as"):
        raise UsageError(f"there is no option {flag}. To write a file, use --as csv > FILE.")
    for meant, borrowed in _BORROWED_FLAGS.items():
        if flag in borrowed and wording.has_option(meant):
            raise UsageError(f"there is no option {flag}. Use {meant} in its place.")


class _Command(click.Command):
    """The methods that make a command follow the conventions."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        add_plugin_options(self, args, ctx.ensure_object(Console).registry)
        if not ctx.resilient_parsing:
            flags = frozenset(f for p in self.params for f in (*p.opts, *p.secondary_opts))
            parent = ctx.parent.command_path if ctx.parent else ""
            command = wording.Command(parent, self.name or "", flags, SHARED_OPTIONS)
            # Until the root closes, since errors are printed after this context has closed.
            ctx.find_root().with_resource(wording.worded_for(command))
            try:
                self._refuse_two_values(ctx, args)
            except click.NoSuchOption as error:
                _refuse_format_flag(error.option_name)
                _refuse_borrowed_flag(error.option_name)
                raise
        return super().parse_args(ctx, args)

    def _refuse_two_values(self, ctx: click.Context, args: list[str]) -> None:
        """Refuse an option that takes one value and got two. Click would keep the last."""
        single: list[click.Option] = []
        collecting = copy.copy(self)
        collecting.params = [copy.copy(param) for param in self.params]
        for param in collecting.params:
            if isinstance(param, click.Option) and not (
                param.multiple or param.is_flag or param.count
            ):
                # Under a name of its own, as several options may fill one argument.
                param.multiple, param.name = True, f"option {len(single)}"
                single.append(param)
        values, _, _ = collecting.make_parser(ctx).parse_args(list(args))
        for option in single:
            given = list(dict.fromkeys(values.get(option.name or "", ())))
            if len(given) > 1:
                typed = [flag for flag in option.opts if any(a.startswith(flag) for a in args)]
                raise UsageError(
                    f"{(typed or option.opts)[0]} takes one value, but was given"
                    f" {given[0]!r} and {given[1]!r}"
                )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {_OWN_SECTION: []}
        for param in self.get_params(ctx):
            row = param.get_help_record(ctx) if isinstance(param, click.Option) else None
            if row:
                flags, text = row
                title = getattr(param, "group", None) or _OWN_SECTION
                sections.setdefault(title, []).append((flags, re.sub(_RANGE, "", text)))
        # A plugin's own section goes before the clusters', which is the last.
        others = [title for title in sections if title not in (_OWN_SECTION, *GROUPS)]
        for title in (_OWN_SECTION, *GROUPS[:-1], *others, GROUPS[-1]):
            if sections.get(title):
                with formatter.section(title):
                    formatter.write_dl(sections[title])


class _Group(_Command, click.Group):
    """Makes a group follow the conventions, and each of its subcommands too."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, arguments = super().resolve_command(ctx, args)
        return name, command and conventional(command), arguments

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_options(ctx, formatter)
        write_commands(self, ctx, formatter)


def write_commands(group: click.Group, ctx: click.Context, formatter: click.HelpFormatter) -> None:
    """List a group's commands, each with its whole first sentence. Click would cut that short."""
    commands = ((name, group.get_command(ctx, name)) for name in group.list_commands(ctx))
    rows = [
        (name, command.get_short_help_str(_LONGEST_SUMMARY))
        for name, command in commands
        if command and not command.hidden
    ]
    if rows:
        with formatter.section("Commands"):
            formatter.write_dl(rows)
