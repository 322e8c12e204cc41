"""Programs are written against these names, arguments and flags, so none may go or change.

After adding one, run this file as a script to rewrite `public_api.txt`.
"""

import ast
import importlib
import inspect
import re
from pathlib import Path

import attrs
import click
import pytest

from mrcore import Job
from mrcore.cli.app import cli
from mrcore.cli.terminal import Console
from mrcore.registry import hookspecs
from mrcore.registry.specs import call_signature
from mrcore.run.settings import CORE_SETTINGS

PINNED = Path(__file__).with_name("public_api.txt")
RELEASED = sorted(Path(__file__).parent.glob("released/public_api_*.txt"))
CORE = ["mrcore", "mrcore.cli", "mrcore.testing"]
MODULES = [*CORE, "mrcore.seams", "mr_predefined", "mr_importers", "mr_explore"]


def python_names():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            plain = inspect.isclass(value) and issubclass(value, Exception)
            described = (inspect.isclass(value) or inspect.isfunction(value)) and not plain
            signature = (
                re.sub(r"<function [^>]*>+( at \w+>)?", "...", call_signature(value))
                if described
                else ""
            )
            yield f"{module.__name__}.{name}{signature}"
            if module.__name__ in ("mrcore", "mrcore.seams") and inspect.isclass(value):
                yield from members(module.__name__, value)
    yield from (f"hook {name}" for name in vars(hookspecs) if name.startswith("mr_"))
    engines = (entry.component for entry in Console().registry.entries("engine"))
    options = [field.alias for engine in engines for field in attrs.fields(engine)]
    settings = list(CORE_SETTINGS)
    yield from (f"{Job.__name__}.run setting {name}" for name in dict.fromkeys(settings + options))


def members(module, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith(("mrcore", "mr_"))]
    for name in sorted({name for base in ours for name in vars(base) if name[0] != "_"}):
        member = getattr(cls, name)
        arguments = call_signature(member) if inspect.isfunction(member) else ""
        yield re.sub(r"<function .* at \w+>", "...", f"{module}.{cls.__name__}.{name}{arguments}")


def flags(command, context, words):
    yield from (f"{words} {flag}" for p in command.params for flag in p.opts if flag[0] == "-")
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from flags(command.get_command(context, name), context, f"{words} {name}")


def current():
    return [*python_names(), *flags(cli, click.Context(cli, obj=Console()), "mr")]


def parameters(signature):
    """The positional ones in order and the keyword ones by name, each with its default."""
    given = ast.parse(f"def f({re.sub('<.*>', '...', signature)}: pass").body[0].args
    named = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(named) - len(given.defaults)) + given.defaults
    pairs = [
        *zip(named, defaults, strict=True),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    spelt = [(argument.arg, default and ast.unparse(default)) for argument, default in pairs]
    return spelt[: len(named)], dict(spelt[len(named) :]), bool(given.vararg), bool(given.kwarg)


def test_the_public_names_and_signatures_are_those_pinned():
    assert current() == PINNED.read_text().splitlines()


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_all_that_was_released_is_kept_and_gains_only_optional_arguments(released):
    pinned = dict(line.partition("(")[::2] for line in current())
    for name, _, signature in (line.partition("(") for line in released.read_text().splitlines()):
        assert name in pinned
        if signature:
            (before, keywords, *stars), (after, now, *kept) = map(
                parameters, (signature, pinned[name])
            )
            assert after[: len(before)] == before, name
            added = dict(after[len(before) :]) | now
            assert keywords.items() <= added.items(), name
            assert all(default for key, default in added.items() if key not in keywords), name
            assert all(new >= old for old, new in zip(stars, kept, strict=True)), name


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in current()))
