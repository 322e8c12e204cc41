"""Find names on a user's class that would be ignored: typos, and the names of other toolkits."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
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
# Jobs older than these settings may use names like theirs, so those get only a warning.
_LATER_SETTINGS = {"parts", "partition_by"}


def check_spelling(declared: type, base: type) -> None:
    """Raise UsageError if a component has an attribute that is a typo for one it leaves unset."""
    unset = _unset_names(declared, base)
    for name in _unused_names(declared, base):
        # One `field` is a likely argument; a collection of them is a misspelled `fields`.
        if name == "field" and not isinstance(getattr(declared, name), tuple | list | dict):
            continue
        for known in unset:
            if _is_typo(name, known):
                raise UsageError(_did_you_mean(declared, name, known))


def lint_warnings(declared: type, base: type) -> Iterator[str]:
    """Yield warnings about the ignored names of a job's or a component's class.

    A name that is very like an unset setting of a job raises UsageError instead.
    """
    is_job = hasattr(base, "indir")
    unset = _unset_names(declared, base)
    settings = [setting for setting in _SETTINGS if is_job and setting in unset]
    for name in _unused_names(declared, base):
        value = getattr(declared, name)
        meant = next((setting for setting in settings if _may_mean(name, value, setting)), None)
        if meant and (meant in _LATER_SETTINGS or not _is_close(name, settings)):
            yield _did_you_mean(declared, name, meant)
        elif meant and name != "fields":
            raise UsageError(_did_you_mean(declared, name, meant))
        else:
            for pattern, ours in _FOREIGN.items():
                if re.fullmatch(pattern, name):
                    yield f"{declared.__name__}.{name} is ignored; use {ours}"


def _own_members(declared: type, base: type) -> list[tuple[str, Any]]:
    """Return the names and values that the user's classes define."""
    classes = [cls for cls in declared.__mro__ if cls not in base.__mro__]
    return [member for cls in classes for member in vars(cls).items()]


def _unset_names(declared: type, base: type) -> list[str]:
    """Return the public names of our base class that the user's class leaves alone."""
    own = {name for name, _ in _own_members(declared, base)}
    return [name for name in dir(base) if name[0] != "_" and name not in own and len(name) > 3]


def _unused_names(declared: type, base: type) -> list[str]:
    """Return the public names of a user's class that neither we nor its own methods read."""
    members = _own_members(declared, base)
    used = set(dir(base))
    for _, member in members:
        function = getattr(member, "fget", member)  # That of a property.
        if hasattr(function, "__code__"):
            used.update(_names_in(function.__code__))
    return sorted({name for name, _ in members if name not in used and name[0] != "_"})


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _did_you_mean(declared: type, name: str, meant: str) -> str:
    return f"{declared.__name__} defines {name!r}. Did you mean {meant!r}? If not, name it _{name}."


def _similarity(name: str, known: str) -> float:
    import difflib

    if not name.islower():
        return 0  # Upper case is for the user's own constants.
    return difflib.SequenceMatcher(None, name, known).ratio()


def _may_mean(name: str, value: Any, setting: str) -> bool:
    """Return whether both an attribute's name and its value suggest a setting of a job."""
    other_names, fitting_types = _SETTINGS[setting]
    is_similar = abs(len(name) - len(setting)) < 2 and _similarity(name, setting) >= 0.8
    if not is_similar and not re.fullmatch(other_names, name):
        return False
    if setting == "stages":
        return "Stage(" in repr(value)
    is_method = hasattr(value, "__code__") and setting not in ("mapper", "reducer")
    return isinstance(value, fitting_types) and not is_method


def _is_close(name: str, settings: list[str]) -> bool:
    """Return whether a name is close enough to a setting to be refused, and not just warned of.

    Jobs with any other name have always run, and must go on running.
    """
    if name in ("input", "output"):
        return True
    return any(_similarity(name, known) >= 0.66 for known in set(settings) - _LATER_SETTINGS)


def _is_typo(name: str, known: str) -> bool:
    """Return whether a name is a known one with a letter dropped, doubled or swapped.

    A looser test would refuse names such as `border` or `find`, which may well be the user's own.
    """
    typos = {known + "s", known.replace("_", "")}
    for i in range(len(known)):
        typos.add(known[:i] + known[i + 1 :])
        typos.add(known[: i + 1] + known[i:])
        typos.add(known[:i] + known[i : i + 2][::-1] + known[i + 2 :])
    return len(name) > 3 and name in typos
