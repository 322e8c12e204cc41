"""Write the parts of the reference that come from the code: `python docs/generate.py`.

A page of docs/reference marks each such part with `<!-- generated: NAME -->` and
`<!-- end generated -->`, where NAME is a key of `SECTIONS`. To change the text between the marks,
change the help or the docstring in the code.
"""

import importlib
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import click

from mrcore.cli.app import cli
from mrcore.cli.conventions import conventional
from mrcore.cli.flags import add_plugin_options, option_for
from mrcore.cli.listing import FILE_FIELD
from mrcore.cli.terminal import Console
from mrcore.model.derived import FRACTION, TIME, TZ, Derived, Option
from mrcore.model.importer import SHARED_OPTIONS
from mrcore.registry import hookspecs
from mrcore.registry.loading import Entry, Registry
from mrcore.registry.specs import call_signature
from mrcore.run.settings import GROUPS

REFERENCE = Path(__file__).with_name("reference")
MODULES = ("mrcore", "mr_explore", "mrcore.testing", "mrcore.cli")
MARKED = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end generated -->)", re.DOTALL)
COMMON_FORMAT_OPTIONS = ("encoding", *SHARED_OPTIONS)
CODE = re.compile(r"(`[^`]*`)")
REGISTRY = Registry(print)
PINNED = Path(__file__).parents[1] / "tests/public_api.txt"
PUBLIC = {line.partition("(")[0] for line in PINNED.read_text().splitlines()}


def built_in(kind: str) -> list[Entry]:
    """Return MRToolkit's own components of a kind, whatever else is installed."""
    return [entry for entry in REGISTRY.entries(kind) if entry.plugin.distribution == "mrtoolkit"]


def markdown(text: str) -> str:
    """Return plain text as one line of Markdown. What is in backticks stays code."""
    pieces = CODE.split(" ".join(text.split()))
    pieces[::2] = [re.sub(r"[\\*<~$]|(?<!\w)_", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def description(value: Any) -> str:
    """Return a docstring without its example, as one line. An inherited one does not count."""
    return markdown((value.__doc__ or "").partition("Example:")[0])


def summary(value: Any) -> str:
    """Return the first paragraph of a docstring."""
    return markdown(inspect.cleandoc(value.__doc__ or "").partition("\n\n")[0])


def option_usage(option: click.Option) -> str:
    """Return an option's flags and the name of its value, such as `-o, --output DIR`."""
    flags = ", ".join([*option.opts, *option.secondary_opts])
    if option.is_flag:
        return f"`{flags}`"
    return f"`{flags} {option.metavar or option.type.name.split()[0].upper()}`"


def option_help(option: click.Option) -> str:
    text = option.help or ""
    if option.show_default:
        text += f" [default: {option.default}]"
    if option.required:
        text += " Required."
    return markdown(re.sub(r"\[default: (.*)\]", r"Default: \1.", text))


def all_commands() -> Iterator[tuple[str, click.Command, click.Context]]:
    """Yield each command of `mr` with its name and a context. It has its plugins' options."""
    root = click.Context(cli, obj=Console())
    announced = {entry.name for entry in REGISTRY.entries("command")}
    foreign = announced - {entry.name for entry in built_in("command")}
    for name in cli.list_commands(root):
        if name not in foreign:
            command = conventional(cli.get_command(root, name))
            add_plugin_options(command, ["--help"], REGISTRY)
            yield name, command, click.Context(command, root)


def options_of(command: click.Command, context: click.Context) -> list[click.Option]:
    """Return a command's options. Those of `mr import` are the ones that every format has."""
    if isinstance(command, click.Group):
        command = command.get_command(context, "text")
        add_plugin_options(command, ["--help"], REGISTRY)
    options = [param for param in command.params if isinstance(param, click.Option)]
    return [each for each in options if not each.hidden and not each.name.startswith("importer_")]


def options_of_run() -> dict[str, click.Option]:
    """Return the options that `mr run` shares with `Job.run` and other commands, by usage."""
    (options,) = (options_of(*rest) for name, *rest in all_commands() if name == "run")
    return {option_usage(each): each for each in options if getattr(each, "group", None) in GROUPS}


def help_paragraphs(command: click.Command) -> Iterator[str]:
    """Yield the paragraphs of a command's help. Those that click does not wrap become code."""
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        if paragraph.startswith("\b"):
            lines = paragraph.removeprefix("\b\n")
            yield f"```text\n{lines}\n```"
        else:
            yield markdown(paragraph)


def commands() -> str:
    shared = {usage: option.help for usage, option in options_of_run().items()}
    blocks, listings = [], []
    for name, command, context in all_commands():
        if name.startswith("list-"):
            listings.append(f"mr {name}")
            continue
        own, common = [], []
        for option in options_of(command, context):
            if shared.get(option_usage(option)) == option.help:
                common.append(option.opts[-1])
            else:
                own.append((option_usage(option), option_help(option)))
        usage = " ".join(command.collect_usage_pieces(context))
        blocks += [f"## `mr {name}`", f"`mr {name} {usage}`", *help_paragraphs(command)]
        if own:
            blocks.append(table(("Option", "Meaning"), own))
        if len(common) == len(shared):
            blocks.append("It takes all the [shared options](#shared-options).")
        elif common:
            blocks.append(f"It takes these [shared options](#shared-options): {code(common)}.")
    blocks += [
        "## Listings",
        f"These list what is installed, as a table or with `--json`: {code(listings)}.",
    ]
    return "\n\n".join(blocks)


def shared_options() -> str:
    options = options_of_run().values()
    blocks = []
    for group in GROUPS:
        rows = [
            (option_usage(option), f"`{option.name}`", option_help(option))
            for option in options
            if option.group == group
        ]
        blocks += [f"### {group}", table(("Option", "In `Job.run()`", "Meaning"), rows)]
    return "\n\n".join(blocks)


def components(kind: str) -> str:
    rows = [
        (f"`{entry.name}{call_signature(entry.component)}`", description(entry.component))
        for entry in built_in(kind)
    ]
    return table((kind.capitalize(), "Description"), rows)


def own_options(importer: type) -> list[click.Option]:
    """Return the options of a format, without those that every format has."""
    fields = [field for field in attrs.fields(importer) if field.init]
    return [option_for(field) for field in fields if field.name not in COMMON_FORMAT_OPTIONS]


def formats() -> str:
    rows = [(f"`{entry.name}`", summary(entry.component)) for entry in built_in("importer")]
    return table(("Format", "Reads"), rows)


def format_options() -> str:
    owners: dict[tuple[str, str], list[str]] = {}
    for entry in built_in("importer"):
        for option in own_options(entry.component):
            owners.setdefault((option_usage(option), option_help(option)), []).append(entry.name)
    rows = [(usage, code(names), text) for (usage, text), names in sorted(owners.items())]
    declared = attrs.fields_dict(REGISTRY.find("text", "importer").component)
    common = [option_for(declared[name]) for name in COMMON_FORMAT_OPTIONS]
    common.sort(key=option_usage)
    first = [(option_usage(option), "all", option_help(option)) for option in common]
    return table(("Option", "Formats", "Meaning"), [*first, *rows])


def needs_of(field: Derived) -> Iterator[str]:
    """Yield what a derived field is computed from, as a user knows it."""
    for need in field.needs:
        if need == TIME:
            yield "the timestamp"
        elif isinstance(need, Option):
            if need != TZ:
                yield f"`--{need.name}`"
        elif need != FRACTION:
            yield f"`{need}`"


def fields() -> str:
    definitions: dict[str, list[Derived]] = {FILE_FIELD.name: [FILE_FIELD]}
    for entry in built_in("field"):
        if not entry.name.startswith("_"):
            definitions.setdefault(entry.name, []).append(entry.component)
    rows = []
    for name, variants in sorted(definitions.items()):
        needs = dict.fromkeys(need for field in variants for need in needs_of(field))
        rows.append((f"`{name}`", markdown(variants[0].help), ", ".join(needs)))
    return table(("Field", "Value", "Its possible sources"), rows)


def hooks() -> str:
    rows = [
        (f"`{name}{call_signature(hook)}`", description(hook))
        for name, hook in vars(hookspecs).items()
        if f"hook {name}" in PUBLIC
    ]
    return table(("Hook", "Description"), rows)


def is_documented(value: Any) -> bool:
    """Tell whether a value is our own class or function, with a docstring that someone wrote."""
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return False
    return value.__module__.startswith(("mrcore", "mr_")) and bool(value.__doc__)


def api_row(name: str, value: Any) -> tuple[str, str]:
    if inspect.isfunction(value):
        # A default such as a function has no text that is the same in every run.
        arguments = re.sub(r"=<.*?>(?=[,)])", "=...", call_signature(value))
        name += re.sub(r"^\(self(, /)?(, )?", "(", arguments)
    return f"`{name}`", summary(value)


def methods(name: str, cls: type) -> Iterator[tuple[str, str]]:
    """Yield a row for each public method and property that a class defines and documents."""
    for member_name, member in vars(cls).items():
        if f"mrcore.{name}.{member_name}" not in PUBLIC:
            continue
        if isinstance(member, property) and member.__doc__:
            yield f"`{name}.{member_name}`", summary(member)
        elif is_documented(member):
            yield api_row(f"{name}.{member_name}", member)


def api() -> str:
    blocks = []
    for module in map(importlib.import_module, MODULES):
        rows, others = [], []
        for name in sorted(module.__all__):
            value = getattr(module, name)
            if not is_documented(value):
                others.append(name)
                continue
            rows.append(api_row(name, value))
            if inspect.isclass(value):
                rows.extend(methods(name, value))
        blocks += [f"## `{module.__name__}`", table(("Name", "Description"), rows)]
        if others:
            blocks.append(f"It also exports {code(others)}.")
    return "\n\n".join(blocks)


SECTIONS: dict[str, Callable[[], str]] = {
    "commands": commands,
    "shared-options": shared_options,
    "mappers": lambda: components("mapper"),
    "reducers": lambda: components("reducer"),
    "aggregators": lambda: components("aggregator"),
    "formats": formats,
    "format-options": format_options,
    "fields": fields,
    "hooks": hooks,
    "api": api,
}


def regenerated(page: str) -> str:
    """Return the text of a page with each of its generated parts up to date."""
    return MARKED.sub(lambda part: f"{part[1]}\n{SECTIONS[part[2]]()}\n\n{part[3]}", page)


if __name__ == "__main__":
    for path in REFERENCE.glob("*.md"):
        path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")
