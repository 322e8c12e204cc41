"""Programs are written against these names, arguments and flags, so none may go or change.

After adding an exported name, a setting or a flag, run this file as a script to rewrite
`public_api.txt`. A hook, a member of a class and an argument in `mrcore.seams` are internal until
you add them to that file by hand.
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
from support import ROOT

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


def everything():
    return [*python_names(), *flags(cli, click.Context(cli, obj=Console()), "mr")]


def signatures(lines):
    return dict(line.partition("(")[::2] for line in lines)


def needs_pinning(name):
    """Tell whether a name is a hook or a member of a class."""
    return name.startswith("hook ") or (" " not in name and name.rpartition(".")[0] not in MODULES)


def current():
    """Return the lines of `everything`, without the internal names and arguments."""
    pinned = signatures(PINNED.read_text().splitlines())
    lines = []
    for line in everything():
        name = line.partition("(")[0]
        if needs_pinning(name) and name not in pinned:
            continue
        if name.startswith("mrcore.seams.") and pinned.get(name):
            public = re.findall(r"\w+", pinned[name])
            for optional in set(re.findall(r"(\w+)=", line)).difference(public):
                line = re.sub(rf", {optional}=(\w*\(\)|[^,)]*)", "", line)
        lines.append(line)
    return lines


def parameters(signature):
    """The positional ones in order and the keyword ones by name, each with its default."""
    given = ast.parse(f"def f({re.sub('<.*>', '...', signature)}: pass").body[0].args
    named = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(named) - len(given.defaults)) + given.defaults
    pairs = [
        *zip(named, defaults, strict=True),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    written = [(argument.arg, default and ast.unparse(default)) for argument, default in pairs]
    return written[: len(named)], dict(written[len(named) :]), bool(given.vararg), bool(given.kwarg)


def test_the_public_names_and_signatures_are_those_pinned():
    assert current() == PINNED.read_text().splitlines()


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_all_that_was_released_is_kept_and_gains_only_optional_arguments(released):
    pinned, actual = signatures(current()), signatures(everything())
    for name, signature in signatures(released.read_text().splitlines()).items():
        assert name in pinned
        if signature:
            (before, keywords, *stars), (after, now, *kept) = map(
                parameters, (signature, actual[name])
            )
            assert after[: len(before)] == before, name
            added = dict(after[len(before) :]) | now
            assert keywords.items() <= added.items(), name
            assert all(default for key, default in added.items() if key not in keywords), name
            assert all(new >= old for old, new in zip(stars, kept, strict=True)), name


def test_the_manual_explains_every_new_name():
    released = signatures(line for path in RELEASED for line in path.read_text().splitlines())
    pages = [page for page in ROOT.glob("docs/*/*.md") if page.name != "api.md"]
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    code = re.findall(r"```.*?```|`.*?`", manual, re.DOTALL)
    words = set(re.findall(r"\w+", " ".join(code)))
    new = [name for name in signatures(current()) if name not in released]
    in_python = [name for name in new if not name.startswith("mr ")]
    assert [name for name in in_python if re.split(r"[. ]", name)[-1] not in words] == []


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in current()))
