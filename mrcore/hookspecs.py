"""The hooks of a plugin. They only announce components: none is called per record."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

from mrcore.components import Aggregator, Mapper, Reducer
from mrcore.importer import Importer

if TYPE_CHECKING:
    import click

GROUP = "mrtoolkit"

hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@_hookspec
def mr_mappers() -> Iterable[type[Mapper]] | None:
    """Return mapper classes, which go by their class names."""


@_hookspec
def mr_reducers() -> Iterable[type[Reducer]] | None:
    """Return reducer classes, which go by their class names."""


@_hookspec
def mr_aggregators() -> Iterable[type[Aggregator]] | None:
    """Return aggregator classes, which go by their class names."""


@_hookspec
def mr_importers() -> Iterable[type[Importer]] | None:
    """Return importer classes, which go by their `name`."""


@_hookspec
def mr_commands() -> "Iterable[click.Command] | None":
    """Return click commands, which become commands of `mr`."""
