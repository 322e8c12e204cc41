"""Names on a user's class that would be ignored: misspelt ones, and those of other toolkits."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mrcore.errors import UsageError
from mrcore.model.components import Mapper, Reducer

# Ruby's and mrjob's names, and what does their work here.
_FOREIGN = {
    "process_begin|(mapper|reducer|combiner)_init": "begin() of the mapper or reducer",
    "process_end|(mapper|reducer|combiner)_final": "end() of the mapper or reducer",
    "process_(init|each|term)|reduce|reducer": "a Reducer's reduce(self, key, records)",
    "process|mapper|mapper_raw": "a Mapper's process(self, input, output)",
    "combiner": "a Reducer's start, add, merge and finish",
    "declare|fields|emits": "`fields` and `emits` of the mapper or reducer",
    "field_separator|INPUT_PROTOCOL": "the job's `format`",
    "emit_separator|OUTPUT_PROTOCOL": "mr show --as csv or jsonl, as output is always TSV",
    "catch_errors": "--max-bad N",
    "job|steps|stage[0-9]+": "`mapper` and `reducer`, or `stages`",
    "extra|FILES": "the job's `files`",
    "(map|reduce)_opt|jobconf|JOBCONF": "the job's `hadoop_options`",
    "configure_args": "the constructor's parameters",
    "(mapper|reducer)_cmd|(mapper|reducer)_pre_filter": "CommandMap or CommandReduce",
}
_PATHS = (str, os.PathLike, list, tuple)
# What else a setting of a job may be called, and the values that would fit it.
_SETTINGS: dict[str, tuple[str, Any]] = {
    "indir": ("in(put)?s?(_?(dir|directory|file|path)s?)?", _PATHS),
    "outdir": ("out(put)?(_?(dir|directory|file|path)s?)?", _PATHS),
    "format": ("(in|input|log)_?format", object),
    "files": ("side_?files?", _PATHS),
    "mapper": ("map|map(per)?_class", (Mapper, Callable)),
    "reducer": ("reducer?(_class)?", (Reducer, Callable)),
    "reducers": ("(n|num)_?reduce(r?s|_tasks)", int),
    "stages": ("steps", (list, tuple)),
    "hadoop_options": (r"hadoop_?(opt|conf|prop)\w*", Mapping),
    "parts": ("parts?_format", str),
    "partition_by": ("partition(ed_by)?", str),
}


def _unused(declared: type, base: type) -> Iterator[tuple[str, list[str]]]:
    """Each name that neither we nor the class's code would read, and our names that are unset."""
    members = [vars(cls) for cls in declared.__mro__ if cls not in base.__mro__]
    functions = (getattr(v, "fget", v) for each in members for v in each.values())
    codes = [function.__code__ for function in functions if hasattr(function, "__code__")]
    for code in codes:
        codes += [inner for inner in code.co_consts if hasattr(inner, "co_names")]
    own = {name for each in members for name in each}
    unset = [name for name in dir(base) if name[0] != "_" and name not in own and len(name) > 3]
    used = {*dir(base), *(name for code in codes for name in code.co_names)}
    return ((name, unset) for name in sorted(own - used) if name[0] != "_")


def refuse_misspelt(declared: type, base: type) -> None:
    """Refuse an attribute of a component that looks like one that is left unset."""
    for name, unset in _unused(declared, base):
        # One `field` is a likely argument; a collection of them is a misspelt `fields`.
        if name != "field" or isinstance(getattr(declared, name), tuple | list | dict):
            for meant in (known for known in unset if _is_slip(name, known)):
                raise UsageError(_asking(declared, name, meant))


def lint_warnings(declared: type, base: type) -> Iterator[str]:
    """Warnings about a class. A name very like a job's setting is refused."""
    for name, unset in _unused(declared, base):
        settings = [known for known in _SETTINGS if known in unset and hasattr(base, "indir")]
        meant = next((s for s in settings if _may_mean(name, getattr(declared, name), s)), None)
        if meant in ("parts", "partition_by") or (meant and not _is_near(name, settings)):
            yield _asking(declared, name, meant)
        elif meant and name != "fields":
            raise UsageError(_asking(declared, name, meant))
        else:
            ours = (ours for theirs, ours in _FOREIGN.items() if re.fullmatch(theirs, name))
            yield from (f"{declared.__name__}.{name} is ignored; use {our}" for our in ours)


def _asking(declared: type, name: str, meant: str) -> str:
    return f"{declared.__name__} defines {name!r}. Did you mean {meant!r}? If not, name it _{name}."


def _likeness(name: str, known: str) -> float:
    import difflib

    # Upper case is for the user's own constants.
    return name.islower() * difflib.SequenceMatcher(None, name, known).ratio()


def _may_mean(name: str, value: Any, setting: str) -> bool:
    alias, fitting = _SETTINGS[setting]
    alike = abs(len(name) - len(setting)) < 2 and _likeness(name, setting) >= 0.8
    if setting == "stages":
        return bool(alike or name == alias) and "Stage(" in repr(value)
    method = hasattr(value, "__code__") and setting not in ("mapper", "reducer")
    return bool(alike or re.fullmatch(alias, name)) and isinstance(value, fitting) and not method


def _is_near(name: str, settings: list[str]) -> bool:
    """Jobs with any other name have always run, and must go on running."""
    older = set(settings) - {"parts", "partition_by"}
    return name in ("input", "output") or any(_likeness(name, known) >= 0.66 for known in older)


def _is_slip(name: str, known: str) -> bool:
    # Only a dropped, doubled or swapped letter: `border` or `find` may well be the user's own.
    slips = {known + "s", known.replace("_", "")}
    for i in range(len(known)):
        slips.add(known[:i] + known[i + 1 :])
        slips.add(known[: i + 1] + known[i:])
        slips.add(known[:i] + known[i : i + 2][::-1] + known[i + 2 :])
    return len(name) > 3 and name in slips
