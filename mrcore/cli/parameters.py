"""A job's parameters: those of its constructor, filled from `-p NAME=VALUE`."""

import contextlib
import enum
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import click

from mrcore.errors import UsageError, unknown
from mrcore.model.field_types import Json, reader_of

_EMPTY = inspect.Parameter.empty
_SEVERAL = (list, tuple, set, frozenset, Sequence)


class Parameter(NamedTuple):
    """A parameter of a job's constructor, with the type that its text is converted to."""

    name: str
    type: Any
    default: Any

    def row(self) -> tuple[str, str]:
        """Return its line in the help."""
        shown = repr(self.default) if isinstance(self.default, str) else self.default
        default = "required" if self.default is _EMPTY else f"default: {shown}"
        return f"-p {self.name}={_metavar(self.type)}", f"[{default}]"


def parameters_of(job: type) -> Iterator[Parameter]:
    """Yield a job's parameters. One with no annotation has the type of its default."""
    owner = next(cls for cls in job.__mro__ if "__init__" in vars(cls))
    for name, declared in inspect.signature(job).parameters.items():
        kind, default = declared.annotation, declared.default
        if isinstance(kind, str):
            # Each by itself, since another may name what is imported only for type checkers.
            with contextlib.suppress(NameError):
                kind = eval(kind, vars(sys.modules[owner.__module__]))
        kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
        if kind in (_EMPTY, Any) or isinstance(kind, str):
            kind = str if default is _EMPTY or default is None else type(default)
        if kind in _SEVERAL and isinstance(default, _SEVERAL) and default:
            kind = kind[reduce(or_, map(type, default))]
        if declared.kind in (declared.POSITIONAL_OR_KEYWORD, declared.KEYWORD_ONLY):
            yield Parameter(name, kind, default)


def arguments_for(job: type, given: Mapping[str, str]) -> dict[str, Any]:
    """Convert the texts of -p to the arguments of a job's constructor."""
    known = {each.name: each for each in parameters_of(job)}
    arguments = {}
    rows = "".join("\n  {}  {}".format(*each.row()) for each in known.values())
    listing = f"\n{job.__name__} takes:{rows}" if rows else ""
    for name, text in given.items():
        if name not in known:
            raise UsageError(unknown("parameter", name, known) + listing)
        try:
            arguments[name] = _converted(known[name].type, text)
        except Exception as error:
            raise UsageError(f"the parameter {name} cannot be {text!r}: {error}{listing}") from None
    if missing := [name for name in known if known[name].default is _EMPTY and name not in given]:
        raise UsageError(f"give the parameter {' and '.join(missing)}{listing}")
    return arguments


def _parts(kind: Any) -> tuple[Any, list[Any], dict[str, Any]]:
    """Return a type's origin, its arguments, and its choices if it has any."""
    origin, inner = (
        get_origin(kind) or kind,
        [a for a in get_args(kind) if a not in (NoneType, ...)],
    )
    if isinstance(kind, enum.EnumMeta):
        members: Mapping[str, enum.Enum] = kind.__members__
        return origin, inner, {**members} | {str(each.value): each for each in members.values()}
    return origin, inner, {str(choice): choice for choice in inner if origin is Literal}


def _metavar(kind: Any) -> str:
    """Return how the help shows a type, such as `int,...` or `daily|weekly`."""
    origin, inner, choices = _parts(kind)
    if choices or origin in (Union, UnionType):
        return "|".join(choices or map(_metavar, inner))
    name = str(getattr(origin, "__name__", origin)).lower()
    return f"{_metavar(inner[0]) if inner else 'str'},..." if origin in _SEVERAL else name


def _converted(kind: Any, text: str) -> Any:
    """Convert a text to a value of a type."""
    origin, inner, choices = _parts(kind)
    if choices:
        return choices[click.Choice(list(choices)).convert(text, None, None)]
    if origin in (Union, UnionType):
        for each in inner[:-1]:
            with contextlib.suppress(Exception):
                return _converted(each, text)
        return _converted(inner[-1], text)
    if origin in _SEVERAL:
        texts = text.split(",") if text else []
        kinds = inner if inner[1:] else (inner or [str]) * len(texts)
        items = [_converted(*pair) for pair in zip(kinds, texts, strict=True)]
        return items if origin is Sequence else origin(items)
    if origin in (dict, Mapping):
        keys = inner[0] if inner and inner[0] is not Any else str
        return {_converted(keys, key): value for key, value in Json(text).items()}
    if origin is bool:
        return click.BOOL.convert(text, None, None)
    return reader_of(origin)(text)
