"""Messages in the user's terms: worded for the command that prints them.

A format's option is written in three ways: `--log-format X` under `mr import`,
`--format 'nginx(log_format="X")'` in other commands, and as a keyword argument in Python. A message
may be made in a task, which knows no command. So it has Python's form until it is printed.
"""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

Component = TypeVar("Component")

# Stands for the name of a format where that is not known.
_ANY_FORMAT = "FORMAT"
_ARGUMENT = r'(\w+)=("(?:\\.|[^"\\])*"|[\w.+-]+)'
_ADVICE = rf"\bformat='(?P<name>[\w.:-]+)\((?P<arguments>{_ARGUMENT}(?:, {_ARGUMENT})*)\)'"


class Command(NamedTuple):
    """The command that is running, such as `mr import` and `nginx`, and the flags that it has."""

    parent: str
    name: str
    flags: frozenset[str]
    # The options that every format has. A message may name one by its flag under `mr import`.
    format_options: frozenset[str] = frozenset()


_running: ContextVar[Command | None] = ContextVar("command", default=None)


def format_option(format: str | None = None, /, **options: object) -> str:
    """Return the words that give a format these options, for use in a message.

    A value of `...` is left for the user to fill in. With no format, the words fit any.
    """
    arguments = ", ".join(f"{name}={_literal(value)}" for name, value in options.items())
    return f"format='{format or _ANY_FORMAT}({arguments})'"


def has_option(flag: str) -> bool:
    """Tell whether the running command has a flag. Outside any command, every flag counts."""
    command = _running.get()
    return command is None or flag in command.flags


def unnamed(component: Component) -> Component:
    """Mark a component that a command made, whose class would mean nothing to the user."""
    marked: Any = component
    marked._mr_unnamed = True
    return component


def about(component: object, problem: object) -> str:
    """Return a problem with its component's class before it, if the user knows that name."""
    name = getattr(component, "display_name", None) or type(component).__name__
    if name.startswith("_") or getattr(component, "_mr_unnamed", False):
        return str(problem)
    return f"{name}: {problem}"


@contextlib.contextmanager
def worded_for(command: Command) -> Iterator[None]:
    """Make `command` the one that messages are worded for."""
    token = _running.set(command)
    try:
        yield
    finally:
        _running.reset(token)


def reworded(message: str) -> str:
    """Return a message with each `format_option` in it as the running command takes it."""
    command = _running.get()
    if command is None:
        return message
    # Later lines may quote the user's records.
    first, newline, rest = message.partition("\n")
    message = _without_format_flags(first, command) + newline + rest
    if "format='" not in message:
        return message
    return re.sub(_ADVICE, lambda advice: _for_command(advice, command), message)


def _without_format_flags(line: str, command: Command) -> str:
    """Replace flags of `mr import`, such as --timezone, by the options that they stand for."""
    if "--" not in line or "mr import" in line:
        return line
    for name in command.format_options:
        flag = "--" + name.replace("_", "-")
        if flag not in command.flags:
            # Before a quoted value, the flag is not advice: it names what the user gave.
            line = re.sub(rf"""(?<!\S){flag}(?= ['"])""", name, line)
            line = re.sub(rf"(?<!\S){flag}(?![\w-])", format_option(None, **{name: ...}), line)
    return line


def _literal(value: object) -> str:
    import json

    if isinstance(value, str):
        # A single quote would end the SPEC, in the shell and in Python.
        return json.dumps(value, ensure_ascii=False).replace("'", r"\u0027")
    return "..." if value is ... else repr(value)


def _for_command(advice: re.Match[str], command: Command) -> str:
    name, arguments = advice["name"], advice["arguments"]
    # Each format of `mr import` is a command, with a flag for each of the format's options.
    if not command.parent.endswith(" import"):
        spec = f"'{name}({arguments})'"
        return f"--format {spec}" if "--format" in command.flags else f"the format {spec}"
    flags = [_as_flag(*argument) for argument in re.findall(_ARGUMENT, arguments)]
    words = " ".join(word for flag in flags for word in flag)
    if name in (command.name, _ANY_FORMAT) and all(flag[0] in command.flags for flag in flags):
        return words
    return f"`mr import {name} {words}`"


def _as_flag(name: str, literal: str) -> list[str]:
    import json
    import shlex

    flag = name.replace("_", "-")
    if literal in ("True", "False"):
        return [f"--{flag}" if literal == "True" else f"--no-{flag}"]
    value: Any = literal
    with contextlib.suppress(ValueError):
        value = json.loads(literal)
    return [f"--{flag}", shlex.quote(str(value))]
