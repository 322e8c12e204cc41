"""Survey a job's input: which files there are, and what their lines hold."""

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
    for request in requests:
        alike = (files for first, files in inputs if first[1:] == request[1:])
        if separate or (files := next(alike, None)) is None:
            inputs.append((request, files := {}))
        for file in store.find(request.path):
            files.setdefault(store.identity(file), file)

    found = Survey([], [])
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
                layout = _plain_layout(plain, request.format, store)
            origin = partial(find_format, schema.importer) if schema and schema.importer else None
            feeds[kind] = len(found.feeds)
            found.feeds.append(Feed(layout, request.mapper, number, origin))
        sources = (feeds[repr(schema)] for schema in schemas)
        found.files.extend(zip(sources, files.values(), strict=True))
    return found


def _is_dataset(file: InputFile, request: Request) -> bool:
    # A dataset of one field may hold whole log lines, for a format to parse.
    return file.schema is not None and (request.format is None or len(file.schema.names) > 1)


def _plain_layout(files: list[InputFile], format: Format | None, store: Store) -> Layout:
    filled = [file for file in files if file.size or file.pipe]
    if format is None:
        nameless = Layout((), named=False)
        lines = (line for file in filled for line in _lines(file, nameless, store) if line)
        width = next((line.count("\t") + 1 for line in lines), 0)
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
