"""The hooks of a plugin. They only announce components: none is called per record."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pluggy

from mrcore.model.components import Aggregator, Mapper, Reducer
from mrcore.model.derived import Derived
from mrcore.model.exporter import Exporter
from mrcore.model.importer import Importer

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint
    from os import PathLike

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
def mr_importers() -> "Iterable[type[Importer] | PathLike[str] | EntryPoint] | None":
    """Return importer classes, which go by their `name`, and the paths of format files."""


@_hookspec
def mr_commands() -> "Iterable[click.Command | EntryPoint] | None":
    """Return click commands, which become commands of `mr`."""


@_hookspec
def mr_fields(stored: tuple[str, ...], importer: Importer | None) -> Iterable[Derived] | None:
    """Return derived fields. Take the input's names and its importer only if they matter."""


@_hookspec
def mr_exporters() -> Iterable[type[Exporter]] | None:
    """Return exporter classes, which go by their `name`."""


@_hookspec
def mr_engines() -> Iterable[type[Any]] | None:
    """Return subclasses of `mrcore.seams.Engine`, which go by their `name`."""


@_hookspec
def mr_job_loaders() -> Iterable[type[Any]] | None:
    """Return subclasses of `mrcore.seams.JobLoader`, which load job files of other kinds."""


@_hookspec
def mr_stores() -> Iterable[type[Any]] | None:
    """Return subclasses of `mrcore.seams.Store`, whose `name` is a URL scheme."""


@_hookspec
def mr_shortcuts() -> Iterable[type[Any]] | None:
    """Return subclasses of `mrcore.seams.Shortcut`, which go by their `name`."""


@_hookspec
def mr_part_formats() -> Iterable[type[Any]] | None:
    """Return subclasses of `mrcore.seams.PartFormat`, which go by their `name`."""


@_hookspec
def mr_part_writers() -> Iterable[type[Any]] | None:
    """Internal. Return subclasses of `PartWriter`. The one named "parts" writes every output."""


@_hookspec
def mr_pruners() -> Iterable[type[Any]] | None:
    """Internal. Return subclasses of `Pruner`, each of which may leave out input."""
