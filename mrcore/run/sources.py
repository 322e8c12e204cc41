"""Survey a job's input: group its splits into sources, each with one layout and one mapper."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import attrs

from mrcore.errors import MRError, WrongFormat, printable, user_traceback
from mrcore.model import wire
from mrcore.model.components import Mapper, overrides
from mrcore.model.derived import HIDDEN
from mrcore.model.importer import Format, Importer
from mrcore.model.records import checked_names
from mrcore.registry.loading import Registry
from mrcore.run import formats
from mrcore.storage import hive
from mrcore.storage.manifest import Manifest, split_hidden, unpacked_name
from mrcore.storage.splits import Split
from mrcore.streaming.parsing import Text
from mrcore.streaming.plan import Layout
from mrcore.streaming.reader import RecordReader

# Of files that are dear to open, and for detection. Columns change, so half are from each end.
_MOST_PEEKED = 4
_DETECTION_LINES = 200


class Listed(NamedTuple):
    """An `Input` with its format resolved and its files found."""

    splits: list[Split]
    format: Format | None
    mapper: Mapper | type[Mapper] | None = None


class Source(NamedTuple):
    """Input of one layout for the first stage, and the mapper that replaces the stage's, if any."""

    layout: Layout
    mapper: Mapper | type[Mapper] | None = None
    # Its position among the job's inputs.
    input: int = 0
    # What a dataset says of the importer that wrote it.
    importer: dict[str, Any] | None = None
    # The first line of input that has no format and no TABs, and may be a raw log.
    bare_line: str | None = None
    # The declared types of a dataset's fields.
    types: Mapping[str, str] = {}
    # The names in directories such as `day=1`.
    keys: tuple[str, ...] = ()


def resolve_sources(
    inputs: Sequence[Listed], registry: Registry, separate: bool, raw_names: tuple[str, ...] = ()
) -> tuple[list[Source], list[Split]]:
    """The sources, and the splits in input order, each with the number of its source.

    Unless `separate`, paths that are read alike are one input, in which a file counts once.
    `raw_names` fixes the fields of raw logs, which are otherwise the importer's to name.
    """
    merged: list[Listed] = []
    splits: dict[tuple[int, str], Split] = {}
    for listed in inputs:
        alike = (i for i, first in enumerate(merged) if first[1:] == listed[1:])
        if separate or (number := next(alike, -1)) < 0:
            number = len(merged)
            merged.append(listed._replace(splits=[]))
        for split in listed.splits:
            # A part that lies there compressed too is still one part.
            path = split.store.qualify(split.file.path)
            if (key := (number, unpacked_name(path) if split.manifest else path)) not in splits:
                merged[number].splits.append(splits.setdefault(key, attrs.evolve(split)))

    sources: list[Source] = []
    for number, (own, format, mapper) in enumerate(merged):
        kinds: dict[str, list[Split]] = {} if own else {"": []}
        for split in own:
            kinds.setdefault(repr(split.manifest) if _is_dataset(split, format) else "", []).append(
                split
            )
        for kind, group in kinds.items():
            if kind and (manifest := group[0].manifest):
                source = _dataset(manifest, registry)
            else:
                source = _raw(group, format, registry, raw_names) if format else _plain(group)
            keys = hive.key_names(
                s.file.path for s in group if not (s.part and s.part.key is not None)
            )
            for split in group:
                split.source = len(sources)
            sources.append(source._replace(mapper=mapper, input=number, keys=keys))
    return sources, list(splits.values())


def _is_dataset(split: Split, format: Format | None) -> bool:
    if split.manifest is None or format is None:
        return split.manifest is not None
    # A dataset of one field may hold whole log lines, for another format to parse.
    parsed_by = (split.manifest.importer or {}).get("name")
    as_lines = len(split.manifest.columns) == 1 and split.manifest.part_format == "tsv"
    return not as_lines or parsed_by == format.importer.name


def _dataset(manifest: Manifest, registry: Registry) -> Source:
    names, hidden = split_hidden(manifest.columns)
    encoded = manifest.part_format != "tsv"
    parts = registry.part_format(manifest.part_format) if encoded else None
    return Source(
        Layout(names, hidden=hidden, parts=parts), importer=manifest.importer, types=manifest.types
    )


def _plain(splits: list[Split]) -> Source:
    nameless = Layout((), named=False)
    first = next((line for _, lines in _peek(splits, nameless) for line in lines if line), None)
    width = 0 if first is None else first.count("\t") + 1
    layout = nameless._replace(names=tuple(f"field{i}" for i in range(width)))
    return Source(layout, bare_line=first if first and width == 1 and " " in first else None)


def _raw(splits: list[Split], format: Format, registry: Registry, fixed: tuple[str, ...]) -> Source:
    if overrides(format.build(), Importer, "choose"):
        format = _chosen(splits, format, registry)
    found = dict.fromkeys(fixed or _field_names(format, iter(()), ""))
    if not fixed and overrides(format.build(), Importer, "field_names"):
        few = splits if all(split.store.seekable for split in splits) else _both_ends(splits)
        for file, lines in _peek(few, Layout((), format=format)):
            found.update(dict.fromkeys(_field_names(format, lines, file)))
    if found and not fixed:
        found.update(dict.fromkeys(format.file_fields))
    names, hidden = split_hidden(sorted(found, key=lambda name: name.startswith(HIDDEN)))
    return Source(Layout(names, bool(names), format, hidden))


def _chosen(splits: list[Split], format: Format, registry: Registry) -> Format:
    peeked = _peek(_both_ends(splits), Layout((), format=format))
    samples = {
        file: list(islice(lines, _DETECTION_LINES)) for file, lines in islice(peeked, _MOST_PEEKED)
    }
    installed = [entry.component for entry in registry.entries("importer")]
    chosen = formats.resolve(format.build().choose(samples, installed), None, registry)
    if chosen != format:
        registry.say(f"format: {chosen}")
    return chosen


def _both_ends(splits: list[Split]) -> list[Split]:
    filled = [split for split in splits if split.size or split.is_pipe]
    half = _MOST_PEEKED // 2
    return filled[:half] + filled[half:][-half:]


def _field_names(format: Format, lines: Iterator[str], path: str) -> tuple[str, ...]:
    owner = format.importer.__name__
    try:
        return checked_names(format.build().field_names(lines), f"{owner}.fields")
    except WrongFormat as error:
        raise WrongFormat(f"{printable(path)}: {error}", error.lines) from None
    except MRError:
        raise
    except Exception as error:
        raise MRError(f"{owner} failed on {printable(path)}:\n{user_traceback(error)}") from error


def _peek(splits: Sequence[Split], layout: Layout) -> Iterator[tuple[str, Iterator[str]]]:
    """Each file's name and its lines, which come lazily."""
    for split in splits:
        for text in split.peek(layout) if split.size or split.is_pipe else ():
            yield text.file, _lines(text, layout)


def _lines(text: Text, layout: Layout) -> Iterator[str]:
    try:
        if layout.format and layout.format.wrapper:
            parser = RecordReader().parser(text, layout)
            yield from (line for _, line, _ in parser.lines())
        else:
            yield from chain.from_iterable(map(wire.split_lines, text.blocks))
    except wire.LineTooLong as error:
        raise MRError(f"{printable(text.file)}: {error}") from None
