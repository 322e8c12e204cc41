"""Combine the inputs, side files and output that a job declares with those of its settings."""

import os
from collections.abc import Sequence
from typing import Any

from mrcore.errors import MRError, UsageError
from mrcore.model.declaration import Input, JobSpec, as_path, as_tuple
from mrcore.run.settings import Settings


def inputs_of(job: JobSpec, settings: Settings) -> list[Input]:
    """Return the inputs of a run, each with its format if one was named."""
    declared = as_tuple(job.indir if settings.indir is None else settings.indir)
    if not declared:
        raise UsageError("the job has no input; set its `indir`, or use -i PATH")
    inputs = [entry if isinstance(entry, Input) else Input(entry) for entry in declared]
    own = as_tuple(job.indir)
    if as_tuple(settings.indir) and any(isinstance(e, Input) and any(e[1:]) for e in own):
        inputs = _with_new_paths(own, inputs)
    default: Any = settings.format or job.format
    inputs = [Input(as_path("an input", e.path), e.format or default, e.mapper) for e in inputs]
    if settings.encoding and not settings.detect and not all(entry.format for entry in inputs):
        raise UsageError("--encoding is for raw logs, and needs --format")
    return inputs


def _with_new_paths(own: Sequence[object], given: list[Input]) -> list[Input]:
    """Give the job's inputs the paths of -i, and keep their formats and mappers."""
    if any(any(entry[1:]) for entry in given):
        return given
    if len(own) == 1:
        own = [own[0]] * len(given)
    if len(own) != len(given):
        raise UsageError(
            f"the job has {len(own)} inputs with a format or mapper of their own;"
            " give -i once for each, in their order"
        )
    return [
        old._replace(path=new.path) if isinstance(old, Input) else new
        for old, new in zip(own, given, strict=True)
    ]


def side_files_of(own: Sequence[str], given: Sequence[str]) -> dict[str, str]:
    """Return the absolute path of each side file, by its path as listed and by its base name.

    A base name counts only where it is unique. A file that is given with --file takes the place of
    the job's own of that base name.
    """
    paths = {path: path for path in (*own, *given)}
    for path in set(own) - set(given):
        base = os.path.basename(path)
        rivals, peers = ([p for p in ps if os.path.basename(p) == base] for ps in (given, own))
        if rivals and len({*rivals, *peers}) > 2:
            raise UsageError(f"it is unclear which of the side files named {base} --file replaces")
        paths[path] = rivals[0] if rivals else path
    for path in paths.values():
        if not os.path.isfile(path):
            raise MRError(f"there is no side file {path} (in {os.getcwd()})")
    names = [os.path.basename(path) for path in set(paths.values())]
    short = {
        os.path.basename(p): p for p in paths.values() if names.count(os.path.basename(p)) == 1
    }
    return {name: os.path.abspath(path) for name, path in (short | paths).items()}


def output_directory(*choices: str | os.PathLike[str] | None) -> str | None:
    """Return the first of the choices that is given, or None if that is stdout."""
    outdir = next((as_path("outdir", choice) for choice in choices if choice is not None), "-")
    if not outdir:
        raise UsageError("the output directory is an empty text; name one, or - for stdout")
    return None if outdir == "-" else outdir
