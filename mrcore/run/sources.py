"""Resolve a job's input: group its splits into sources, each with one layout and one mapper."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import attrs

from mrcore.errors import MRError, WrongFormat, printable, user_traceback
from mrcore.model.components import Mapper, overrides
from mrcore.model.derived import HIDDEN
from mrcore.model.importer import Format, Importer
from mrcore.model.records import checked_names
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.run import formats
from mrcore.run.detection import Detector, FormatGroup, both_ends, map_files, peek
from mrcore.storage.manifest import Manifest, split_hidden, unpacked_name
from mrcore.storage.splits import Split
from mrcore.streaming.plan import Layout

# How to read files that were given no format: as plain TSV, in the format that is detected if
# there is one, or in a format that must be detected.
Unformatted = Literal["plain", "detect_or_plain", "detect"]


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
    # Its files, whose paths may hold fields as in `day=1/`. Listed partitions are left out.
    paths: tuple[str, ...] = ()
    # Its files or datasets, for messages, by the stored fields that they were seen to have.
    files: Mapping[tuple[str, ...], Sequence[str]] = {}
    # Whether it is matched with the input's other sources by field name, as under detection.
    # A field that only they have is then empty.
    union_by_name: bool = False

    def sparse_fields(self) -> list[str]:
        """Return the stored fields that some files lack, or that some records name differently."""
        layout = self.layout
        if not layout.format:
            return list((self.importer or {}).get("sparse") or ())
        keys = [name for name in layout.columns if not name.startswith(HIDDEN)]
        everywhere = set(keys).intersection(*self.files)
        renamed = getattr(layout.format.build(layout.columns), "keys_with_synonyms", ())
        return [name for name in keys if name not in everywhere or name in renamed]


def resolve_sources(
    inputs: Sequence[Listed],
    detector: Detector,
    unformatted: Unformatted = "plain",
    separate: bool = False,
    raw_names: tuple[str, ...] = (),
) -> tuple[list[Source], list[Split]]:
    """Return the sources, and the splits in input order, each with the number of its source.

    Unless `separate`, paths that are read alike are one input, in which a file counts once.
    `raw_names` fixes the fields of raw logs, which are otherwise the importer's to name.
    """
    merged, order = _merged(inputs, separate)
    sources: list[Source] = []
    numbered: list[tuple[int, Split]] = []
    for number, listed in enumerate(merged):
        for source, splits in _sources_of(listed, detector, unformatted, raw_names):
            # A dataset's own partitions are named by a field that it stores.
            paths = tuple(s.file.path for s in splits if not (s.part and s.part.key is not None))
            for split in splits:
                position = order[_identity(number, split)]
                numbered.append((position, attrs.evolve(split, source=len(sources), rank=position)))
            sources.append(source._replace(mapper=listed.mapper, input=number, paths=paths))
    return sources, [split for _, split in sorted(numbered, key=lambda each: each[0])]


def _identity(input: int, split: Split) -> tuple[int, str]:
    # A part that lies there compressed too is still one part.
    path = split.store.qualify(split.file.path)
    return input, unpacked_name(path) if split.manifest else path


def _merged(
    inputs: Sequence[Listed], separate: bool
) -> tuple[list[Listed], dict[tuple[int, str], int]]:
    """Join the inputs that are read alike. Also return each file's position in the whole input."""
    merged: list[Listed] = []
    order: dict[tuple[int, str], int] = {}
    for listed in inputs:
        alike = [(each.format, each.mapper) == (listed.format, listed.mapper) for each in merged]
        if any(alike) and not separate:
            number = alike.index(True)
        else:
            number = len(merged)
            merged.append(listed._replace(splits=[]))
        for split in listed.splits:
            identity = _identity(number, split)
            if identity not in order:
                order[identity] = len(order)
                merged[number].splits.append(split)
    return merged, order


def _sources_of(
    listed: Listed, detector: Detector, unformatted: Unformatted, raw_names: tuple[str, ...]
) -> list[tuple[Source, list[Split]]]:
    """Return a source for each dataset of one input, and for each format among its other files."""
    # By the text of their manifest. Other files have "".
    kinds: dict[str, list[Split]] = {} if listed.splits else {"": []}
    for split in listed.splits:
        kind = repr(split.manifest) if _is_dataset(split, listed.format) else ""
        kinds.setdefault(kind, []).append(split)

    found: list[tuple[Source, list[Split]]] = []
    detected = False
    for kind, splits in kinds.items():
        if kind:
            found.append(_dataset(splits, listed.format, detector))
            continue
        groups: list[FormatGroup] = []
        if listed.format or unformatted == "detect":
            groups = detector.groups(splits, listed.format)
        elif unformatted == "detect_or_plain":
            groups = detector.groups_unless_plain(splits)
        found += [(_raw(group, raw_names, detector.reporter), group.splits) for group in groups]
        if not groups:
            found.append((_plain(splits), splits))
        detected = any(group.format != listed.format for group in groups)
    union = detected and len(found) > 1
    return [(source._replace(union_by_name=union), splits) for source, splits in found]


def _is_dataset(split: Split, format: Format | None) -> bool:
    if split.manifest and split.manifest.whole_lines:
        return False
    if split.manifest is None or format is None:
        return split.manifest is not None
    # A dataset of one field may hold whole log lines, for another format to parse.
    parsed_by = (split.manifest.importer or {}).get("name")
    as_lines = len(split.manifest.columns) == 1 and split.manifest.part_format == "tsv"
    return not as_lines or parsed_by == format.importer.name


def _dataset(
    splits: list[Split], format: Format | None, detector: Detector
) -> tuple[Source, list[Split]]:
    """Return the source of a dataset, read with those options of `format` that can still apply."""
    manifest = splits[0].manifest
    assert manifest is not None
    name, importer = _directory_of(splits[0]), manifest.importer
    if format:
        importer, ignored = formats.apply_options(format, importer)
        if ignored:
            detector.reporter.warn(
                f"{printable(name)} is a dataset, whose lines were parsed when it was written, so"
                f" this has no effect on it: {', '.join(ignored)}"
            )
    if importer != manifest.importer:
        splits = [_without_index(split) for split in splits]
    return _stored(manifest, name, detector.registry)._replace(importer=importer), splits


def _stored(manifest: Manifest, name: str, registry: Registry) -> Source:
    names, hidden = split_hidden(manifest.columns)
    encoded = manifest.part_format != "tsv"
    parts = registry.part_format(manifest.part_format) if encoded else None
    layout = Layout(names, hidden=hidden, parts=parts)
    return Source(layout, types=manifest.types, files={names: [name]})


def _directory_of(split: Split) -> str:
    """Return the directory of the dataset that a part belongs to."""
    path = split.file.path
    if split.part and path.endswith(f"/{split.part.name}"):
        return path.removesuffix(f"/{split.part.name}")
    return path.rpartition("/")[0] or path


def _without_index(split: Split) -> Split:
    """Drop a part's times and partitioning, which hold only under the options that wrote it."""
    if not (split.part and split.manifest):
        return split
    spans = split.part.spans and [span[:2] for span in split.part.spans]
    part = split.part._replace(times=None, spans=spans)
    return attrs.evolve(split, part=part, manifest=split.manifest._replace(partition=None))


def _plain(splits: list[Split]) -> Source:
    """Return the source of plain TSV, which is as wide as its first line."""
    nameless = Layout((), named=False)
    first = next((line for _, lines in peek(splits, nameless) for line in lines if line), None)
    width = 0 if first is None else first.count("\t") + 1
    layout = nameless._replace(names=tuple(f"field{i}" for i in range(width)))
    return Source(layout, bare_line=first if width == 1 else None)


def _raw(group: FormatGroup, fixed: tuple[str, ...], reporter: Reporter) -> Source:
    """Return the source of raw files of one format. It has the fields of all of them."""
    format, splits = group
    found = dict.fromkeys(fixed or _field_names(format, iter(()), ""))
    files: dict[tuple[str, ...], list[str]] = {}
    if not fixed and overrides(format.build(), Importer, "field_names"):
        few = splits if all(split.store.seekable for split in splits) else both_ends(splits)
        headers = map_files(lambda split: _fields_in(split, format), few, reporter, "find fields")
        for file, own in headers:
            if own:
                found.update(dict.fromkeys(own))
                files.setdefault(own, []).append(file)
    else:
        files[tuple(found)] = [split.label for split in splits if split.size or split.is_pipe]
    if found and not fixed:
        found.update(dict.fromkeys(format.file_fields))
        files = {(*own, *format.file_fields): paths for own, paths in files.items()}
    names, hidden = split_hidden(sorted(found, key=lambda name: name.startswith(HIDDEN)))
    return Source(Layout(names, bool(names), format, hidden), files=files)


def _fields_in(split: Split, format: Format) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the name and the fields of a file, or of each member of an archive."""
    for file, lines in peek([split], Layout((), format=format)):
        yield file, _field_names(format, lines, file)


def _field_names(format: Format, lines: Iterator[str], path: str) -> tuple[str, ...]:
    """Ask a new importer for the fields in a file's lines, and name the file in any error."""
    owner = format.importer.__name__
    try:
        return checked_names(format.build().field_names(lines), f"{owner}.fields")
    except WrongFormat as error:
        raise WrongFormat(f"{printable(path)}: {error}", error.lines) from None
    except MRError:
        raise
    except Exception as error:
        raise MRError(f"{owner} failed on {printable(path)}:\n{user_traceback(error)}") from error
