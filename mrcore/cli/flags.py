"""The command-line options of settings. Each is made from the setting's declaration."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import attrs
import click

from mrcore.cli.terminal import Console
from mrcore.registry.loading import Registry, core_engines
from mrcore.run.settings import CLUSTERS, CORE_SETTINGS, Setting, plugin_settings, settings_of

Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(allow_dash=True, readable=False)

# A command's function gets these settings as arguments, and reads all others with `settings()`.
# The list is closed, so that a new setting cannot break a function that does not expect it.
_ARGUMENTS = frozenset({
    "indir", "outdir", "format", "encoding", "files", "engine", "reducers", "workers", "memory",
    "max_bad", "force", "dry_run", "limit", "debug", "keep_stages", "hadoop_options",
})  # fmt: skip
_REMEMBERED = "mrcore.settings"
_NUMBERS: dict[object, type] = {int: int, "int": int, float: float, "float": float}


class GroupedOption(click.Option):
    """An option that knows which section of --help lists it."""

    def __init__(self, *arguments: Any, group: str | None = None, **details: Any) -> None:
        super().__init__(*arguments, **details)
        self.group = group


def option_in(group: str, *flags: str, **details: Any) -> Callable[[Command], Command]:
    """Do as `click.option`, and list the option in this section of --help."""
    return click.option(*flags, cls=GroupedOption, group=group, **details)


class SettingOption(GroupedOption):
    """The option of a setting."""

    # Whether an engine declares the setting.
    of_engine = False


def completing(*kinds: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Return a shell completer for the names of components of these kinds."""

    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        registry = ctx.ensure_object(Console).registry
        names = {entry.name for kind in kinds for entry in registry.entries(kind)}
        return sorted(name for name in names if name.startswith(incomplete))

    return complete


def key_values(
    ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    """Read the values of a repeated KEY=VALUE option into a dict."""
    values: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"write KEY=VALUE, not {pair!r}")
        if values.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given twice, as {values[key]!r} and {value!r}")
    return values


def options(*names: str) -> Callable[[Command], Command]:
    """Give a click command some of the options of `mr run`, by their names in `Job.run`."""
    return lambda command: _attach(command, [_core_option(CORE_SETTINGS[name]) for name in names])


def job_options(command: Command) -> Command:
    """Give a click command the options of `mr run`, to pass on to `execute`."""
    names = [name for name, setting in CORE_SETTINGS.items() if setting.help]
    return options(*names)(engine_options(command))


def engine_options(command: Command) -> Command:
    """Give a click command the options of the engines.

    Only those of the core's own engines are added now. `add_plugin_options` adds the others.
    """
    added = []
    for engine in core_engines():
        for setting in settings_of(engine, CLUSTERS):
            option = _option(setting)
            option.of_engine = True
            added.append(option)
    return _attach(command, added)


def settings(**given: Any) -> dict[str, Any]:
    """Return a command's keyword arguments, with the settings that do not arrive as arguments."""
    context = click.get_current_context(silent=True)
    remembered = context.meta.get(_REMEMBERED, {}) if context else {}
    return {**remembered, **given}


def option_for(field: "attrs.Attribute[Any]", prefix: str = "", **more: Any) -> click.Option:
    """Make the option of an attrs field. If it is left out, its value is None.

    `prefix` goes before the name of the argument that the command's function gets.
    """
    setting = Setting.of_field(field)
    if prefix:
        setting = setting._replace(repeats=False)
    return _option(setting, prefix, **more)


def add_plugin_options(command: click.Command, words: Sequence[str], registry: Registry) -> None:
    """Give a command that takes --engine the options of the settings that plugins declare.

    Loading the plugins takes time, so it is done only if `words` have an unknown flag or --help.
    """
    if not any(param.name == "engine" for param in command.params):
        return
    # An option that the command declares itself replaces a setting's with the same flag.
    own = {flag for param in command.params if param.expose_value for flag in param.opts}
    command.params = [p for p in command.params if p.expose_value or own.isdisjoint(p.opts)]

    taken = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
    used = {word.partition("=")[0] for word in words if word.startswith(("--", "-h"))}
    if used <= taken - {"-h", "--help"}:
        return
    runs_tasks = any(isinstance(p, SettingOption) and p.of_engine for p in command.params)
    for setting, kind, _ in plugin_settings(registry):
        if setting.flag not in taken and (runs_tasks or kind != "engine"):
            command.params.append(_remembered_option(setting))
            taken.add(setting.flag)


def _attach(command: Command, added: Sequence[click.Option]) -> Command:
    """Add options to a command, or to its function as click's decorators do."""
    if isinstance(command, click.Command):
        command.params.extend(added)
    else:
        earlier = getattr(command, "__click_params__", [])
        command.__click_params__ = [*earlier, *reversed(added)]  # type: ignore[attr-defined]
    return command


def _core_option(setting: Setting) -> click.Option:
    if setting.name not in _ARGUMENTS:
        return _remembered_option(setting)
    if isinstance(setting.default, dict):
        return _option(setting, callback=key_values)
    if setting.default is False:
        return _option(setting, default=False)
    return _option(setting)


def _remembered_option(setting: Setting) -> click.Option:
    """Make an option whose value goes to `settings()`, and not to the command's function."""
    return _option(setting, expose_value=False, callback=_remember)


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    if value not in (None, ()):
        ctx.meta.setdefault(_REMEMBERED, {})[param.name] = value


def _option(setting: Setting, prefix: str = "", **more: Any) -> SettingOption:
    flags, default = setting.flags or (setting.flag,), setting.default
    details: dict[str, Any] = {"help": setting.help}
    if isinstance(default, bool):
        details.update(is_flag=True, default=None)
        if default:
            flags = (f"{setting.flag}/--no-{setting.flag[2:]}",)
    else:
        details.update(type=_click_type(setting), metavar=setting.metavar, multiple=setting.repeats)
        details["required"] = default is attrs.NOTHING and not more
        if isinstance(default, str | int | float) and default != "":
            shown = default if str(default).isalnum() else repr(default)
            details["help"] = f"{setting.help or ''}  [default: {shown}]"
        if setting.completes:
            details["shell_complete"] = completing(setting.completes)
    return SettingOption([*flags, prefix + setting.name], group=setting.group, **(details | more))


def _click_type(setting: Setting) -> Any:
    if setting.least is not None:
        return click.IntRange(setting.least)
    return PATH if setting.is_path else _NUMBERS.get(setting.type, str)
