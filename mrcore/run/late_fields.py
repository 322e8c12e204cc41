"""Fields that the first lines of a raw log do not show: a later key, or the wrapper's time."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import islice

from mrcore.errors import UsageError, WrongFormat
from mrcore.model.derived import FILE_DATE, TIME, WRAPPER_TIME
from mrcore.model.importer import Format
from mrcore.run.catalog import Catalog
from mrcore.run.detection import both_ends, list_files, peek
from mrcore.run.sources import Source
from mrcore.storage.splits import Split
from mrcore.streaming.plan import Layout
from mrcore.streaming.unwrapping import Unwrapper

# What a key can look like. Other names are pieces of a condition that was read in two ways.
_KEY = r"[\w@$#][\w@$#.:/-]*"
_LINES_SEARCHED_FOR_A_TIME = 100
# How many samples of a file are searched for the key of its time. Each is parsed on the client.
_SAMPLES_SEARCHED_FOR_A_TIME = 500
_LINES_OF_A_SAMPLE = 200


def may_have_late_fields(source: Source) -> bool:
    """Tell whether a source is a raw log that has a wrapper, or whose records bring their keys."""
    format = source.layout.format
    return format is not None and (format.wrapper is not None or format.build().reads_any_key)


def with_late_fields(
    sources: Sequence[Source],
    splits: Sequence[Split],
    named: Collection[str],
    catalog: Callable[[Source], Catalog],
    required: Callable[[list[Source]], Collection[str]],
    warn: Callable[[str], None],
) -> list[Source]:
    """Add columns to the sources, for the `named` fields that their later lines may have.

    `required` gives those of them that a job on these sources cannot do without. A mapper may
    also name a field only to see whether the input has it.
    """
    widened = []
    for number, source in enumerate(sources):
        own = [split for split in splits if split.source == number]
        format = source.layout.format
        if format and source.layout.named and format.wrapper:
            source = _with_wrapper_time(source, format, own, bool(named), catalog)
        if format and source.layout.named and format.build().reads_any_key:
            source = _with_late_time(source, format, own, named, catalog)
        widened.append(source)

    catalogs = [catalog(source) for source in widened]
    needed = cache(partial(required, list(widened)))
    for number, source in enumerate(widened):
        own = [split for split in splits if split.source == number]
        missing = _missing(source, named, catalogs[number])
        if not missing or not _has_unseen_keys(source, own):
            continue
        nowhere = [name for name in missing if all(c.resolve(name, {}) is None for c in catalogs)]
        missing = [name for name in missing if name not in nowhere or name in needed()]
        for name in missing:
            if name in nowhere:
                warn(_warning(name, own, catalogs[number]))
        if missing:
            widened[number] = _with_keys(source, missing, catalog)
    return widened


def _with_wrapper_time(
    source: Source,
    format: Format,
    splits: list[Split],
    is_question: bool,
    catalog: Callable[[Source], Catalog],
) -> Source:
    """Add the wrapper's time as a hidden column, if a record may have none of its own."""
    may_lack_time = is_question and format.build().reads_any_key
    if not may_lack_time and catalog(source).resolve(TIME, {}) is not None:
        return source
    if not any(_wrapper_times(format, both_ends(splits))):
        return source
    layout = source.layout
    hidden = sorted([*layout.hidden, WRAPPER_TIME], key=lambda name: name == FILE_DATE)
    return source._replace(layout=layout._replace(hidden=tuple(hidden)))


def _with_late_time(
    source: Source,
    format: Format,
    splits: list[Split],
    named: Collection[str],
    catalog: Callable[[Source], Catalog],
) -> Source:
    """Add the keys of the first records that have a time, if the job needs one and has none.

    They are looked for, and not taken on trust, so that a log with no time is still an error.
    """

    def lacks_time(source: Source) -> bool:
        try:
            return any(map(catalog(source).lacks_time_for, named))
        except UsageError:  # The format's `time_field` is not among the keys.
            return True

    if not lacks_time(source):
        return source
    layout = source.layout
    seen = set(layout.columns)
    for keys in _keys_of_samples(format, both_ends(splits)):
        if not seen.issuperset(keys):
            seen.update(keys)
            names = (*layout.names, *(key for key in keys if key not in layout.columns))
            widened = source._replace(layout=layout._replace(names=names))
            if not lacks_time(widened):
                return widened
    return source


def _keys_of_samples(format: Format, splits: list[Split]) -> Iterator[Sequence[str]]:
    """Yield the keys of one sample of records after another, from the start of each file."""
    for _, lines in peek(splits, Layout((), format=format)):
        # A sample may start within a record of several lines.
        with contextlib.suppress(WrongFormat):
            for _ in range(_SAMPLES_SEARCHED_FOR_A_TIME):
                sample = list(islice(lines, _LINES_OF_A_SAMPLE))
                if not sample:
                    break
                yield format.build().field_names(iter(sample))


def _wrapper_times(format: Format, splits: list[Split]) -> Iterator[str]:
    """Yield the wrapper's timestamps in the first lines of some files."""
    assert format.wrapper is not None
    for _, lines in peek(splits, Layout((), format=format._replace(wrapper=None))):
        unwrapper = Unwrapper(format.wrapper.build())
        for item in unwrapper.wrapper.read(islice(lines, _LINES_SEARCHED_FOR_A_TIME)):
            if isinstance(item, Sequence):
                yield unwrapper.time(item)


def _missing(source: Source, named: Collection[str], catalog: Catalog) -> list[str]:
    """Return the named fields that a source lacks, and that later keys could give it."""
    if not catalog.reads_any_key or not source.layout.named:
        return []
    # A wrapper's fields are dropped, and whoever names one should get the error.
    wrapper = source.layout.format and source.layout.format.wrapper
    dropped = set(wrapper.build().names) - {wrapper.importer.payload} if wrapper else set()
    return [
        name
        for name in sorted(set(named).difference(dropped))
        if re.fullmatch(_KEY, name)
        and not catalog.defines(name)
        and catalog.resolve(name, {}) is None
        and catalog.possible_needs(name)
    ]


def _has_unseen_keys(source: Source, splits: list[Split]) -> bool:
    """Tell whether the source has records beyond those that its fields were taken from."""
    format = source.layout.format
    assert format is not None
    # Where files are expensive to open, only those at both ends were.
    is_expensive = not all(split.store.seekable for split in splits)
    if is_expensive and len(both_ends(splits)) < sum(1 for split in splits if split.size):
        return True
    for _, lines in peek(splits, Layout((), format=format)):
        importer = format.build()
        importer.field_names(lines)
        if importer.has_unseen_keys:
            return True
    return False


def _with_keys(
    source: Source, missing: Sequence[str], catalog: Callable[[Source], Catalog]
) -> Source:
    """Add the missing fields as columns, and as hidden ones all that they can be derived from."""
    layout = source.layout
    # With no stored field to choose by, importers and plugins list every way to derive a field.
    every_way = catalog(source._replace(layout=layout._replace(names=(), hidden=())))
    needs = dict.fromkeys(need for name in missing for need in every_way.possible_needs(name))
    objects = {name.partition(".")[0] for name in layout.names}
    taken = {*layout.columns, *missing, *objects}
    hidden = [need for need in needs if need not in taken]
    layout = layout._replace(names=(*layout.names, *missing), hidden=(*hidden, *layout.hidden))
    return source._replace(layout=layout)


def _warning(name: str, splits: list[Split], catalog: Catalog) -> str:
    from difflib import get_close_matches

    files = list_files([split.label for split in splits])
    derived = [each for each in catalog.names() if not each.startswith("_")]
    close = get_close_matches(name, [*catalog.source.layout.names, *derived], n=1, cutoff=0.75)
    return (
        f"the first records of {files} have no {name!r}: it is read from later ones that have it,"
        " and is empty in the rest." + (f" Did you mean {close[0]!r}?" if close else "")
    )
