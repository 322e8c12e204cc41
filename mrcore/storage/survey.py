"""Survey a job's input: which files there are, and what their lines hold."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from mrcore import wire
from mrcore.components import Mapper
from mrcore.errors import MRError, WrongFormat, printable, user_traceback
from mrcore.importer import Format
from mrcore.records import checked_names
from mrcore.stages.binding import Feed
from mrcore.stages.plan import Layout
from mrcore.storage.files import Damaged, as_blocks
from mrcore.storage.inputs import HeadEnds, InputFile, Store

FindFormat = Callable[[dict[str, Any]], Format | None]


class Request(NamedTuple):
    """One entry of `indir`, with its format resolved."""

    path: str
    format: Format | None
    mapper: Mapper | type[Mapper] | None = None


class Survey(NamedTuple):
    feeds: list[Feed]
    # Each file in input order, with the number of the feed that reads it.
    files: list[tuple[int, InputFile]]
    warnings: list[str]
    # The first lines of input that has no format and no TABs, and may be a raw log.
    bare_lines: list[str]


def survey(
    requests: Sequence[Request],
    store: Store,
    find_format: FindFormat = lambda stored: None,
    *,
    separate: bool = False,
    raw_names: tuple[str, ...] | None = None,
) -> Survey:
    """`find_format` makes the importer that a dataset's schema names, for its derived fields.

    Unless `separate`, paths that are read alike are one input, in which a file counts once.
    `raw_names` fixes the fields of raw logs, which are otherwise the importer's to name.
    """
    inputs: list[tuple[Request, dict[str, InputFile]]] = []
    found = Survey([], [], [], [])
    order: list[tuple[int, str]] = []
    for request in requests:
        alike = (i for i, (first, _) in enumerate(inputs) if first[1:] == request[1:])
        if separate or (number := next(alike, -1)) < 0:
            number = len(inputs)
            inputs.append((request, {}))
        listed = store.find(request.path)
        found.warnings.extend(_doubts(request.path, listed))
        for file in listed:
            order.append((number, identity := store.identity(file)))
            inputs[number][1].setdefault(identity, file)
    if store.strays:
        more = f" (and {len(store.strays) - 1:,} more)" if store.strays[1:] else ""
        found.warnings.append(f"{store.strays[0]}{more} is no part of its dataset, and is not read")

    sourced: dict[tuple[int, str], tuple[int, InputFile]] = {}
    for number, (request, files) in enumerate(inputs):
        schemas = [file.schema if _is_dataset(file, request) else None for file in files.values()]
        feeds: dict[str, int] = {}
        for kind, schema in {repr(schema): schema for schema in schemas or [None]}.items():
            if schema:
                layout = Layout(schema.names)
            elif raw_names:
                layout = Layout(raw_names, format=request.format, raw=True)
            else:
                plain = [file for file in files.values() if not _is_dataset(file, request)]
                layout = _plain_layout(plain, request.format, store, found.bare_lines)
            origin = partial(find_format, schema.importer) if schema and schema.importer else None
            feeds[kind] = len(found.feeds)
            found.feeds.append(Feed(layout, request.mapper, number, origin))
        for (identity, file), schema in zip(files.items(), schemas, strict=True):
            sourced[number, identity] = feeds[repr(schema)], file
    found.files.extend(sourced[key] for key in dict.fromkeys(order))
    return found


def _doubts(path: str, files: Sequence[InputFile]) -> Iterator[str]:
    parts = [file for file in files if file.schema]
    if not files:
        yield f"there are no files in {path}"
    elif 0 < len(parts) < len(files):
        yield f"{path} holds the dataset {os.path.dirname(parts[0].path)} too, which is also read"


def _is_dataset(file: InputFile, request: Request) -> bool:
    if file.schema is None or request.format is None:
        return file.schema is not None
    # A dataset of one field may hold whole log lines, for another format to parse.
    parsed_by = (file.schema.importer or {}).get("name")
    return len(file.schema.names) > 1 or parsed_by == request.format.importer.name


def _plain_layout(
    files: list[InputFile], format: Format | None, store: Store, bare_lines: list[str]
) -> Layout:
    filled = [file for file in files if file.size or file.pipe]
    if format is None:
        nameless = Layout((), named=False)
        lines = (line for file in filled for line in _lines(file, nameless, store) if line)
        first = next(lines, None)
        width = 0 if first is None else first.count("\t") + 1
        if first and width == 1 and " " in first:
            bare_lines.append(first)
        return nameless._replace(names=tuple(f"field{i}" for i in range(width)))

    if store.peek_limit and len(filled) > store.peek_limit:
        # Columns change over time, so look at both ends.
        filled = filled[: store.peek_limit // 2] + filled[-store.peek_limit // 2 :]
    layout = Layout((), format=format, raw=True)
    names = dict.fromkeys(_field_names(format, iter(()), ""))
    for file in filled:
        names.update(dict.fromkeys(_field_names(format, _lines(file, layout, store), file.path)))
    return layout._replace(names=tuple(names), named=bool(names))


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


def _lines(file: InputFile, layout: Layout, store: Store) -> Iterator[str]:
    try:
        for block in as_blocks(store.peek(file), layout, file.path):
            yield from wire.split_lines(block)
    except (HeadEnds, Damaged):
        return  # Damage is for the task that reads the file to report.
    except wire.LineTooLong as error:
        raise MRError(f"{printable(file.path)}: {error}") from None
