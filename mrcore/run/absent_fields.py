"""Fields that some of an input's files lack. They are empty there, and one warning says so."""

from collections.abc import Collection, Iterator, Sequence

from mrcore.model.derived import EXACT_TIME, HIDDEN, TIME, Derived, Translated
from mrcore.reporter import Reporter
from mrcore.run.detection import list_files
from mrcore.run.sources import Source
from mrcore.streaming.plan import POSITION, Argument, BoundMapper, Derivation, Key, Step

_MOST_LISTED = 5


def _empty_field() -> list[Derived]:
    return [Derived("", (), str)]


# How a source computes a field that only the input's other sources have.
ABSENT = Derivation(_empty_field, 0, (), ())


def warn(step: Step, sources: Sequence[Source], named: Collection[str], reporter: Reporter) -> None:
    """Name the files that lack a field which the first step uses, if there are any.

    `named` has the fields that the job asks for by name.
    """
    files_by_field: dict[str, dict[str, None]] = {}
    for bound, source in zip(step.mappers, sources, strict=True):
        for field, files in _absent(bound, source, named):
            files_by_field.setdefault(field, {}).update(dict.fromkeys(files))
    fields_by_files: dict[str, list[str]] = {}
    for field, lacking in files_by_field.items():
        shown = "time" if field == TIME else field
        fields_by_files.setdefault(list_files(lacking), []).append(repr(shown))
    clauses = [f"{_joined(fields, ', ')} in {files}" for files, fields in fields_by_files.items()]
    if clauses:
        reporter.warn(f"a field is empty in a file that lacks it: {_joined(clauses, '; ')}")
    _warn_of_untranslated(step, sources, reporter)


def _warn_of_untranslated(step: Step, sources: Sequence[Source], reporter: Reporter) -> None:
    """Warn if some files store a field that is a `Translated` one in the other files."""
    derivations = (each for bound in step.mappers for each in bound.derivations.values())
    fields = (each.offer()[each.position] for each in derivations)
    for name in dict.fromkeys(field.name for field in fields if isinstance(field, Translated)):
        groups = (group for source in sources for group in source.files.items())
        storing = [file for names, files in groups if name in names for file in files]
        if storing:
            reporter.warn(
                f"{name!r} has the log's own words in {list_files(storing)}, and is translated in"
                " the other files. A condition on it must list both forms."
            )


def _absent(
    bound: BoundMapper, source: Source, named: Collection[str]
) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield each field that a mapper uses, with files of its source that lack it."""
    used = dict(zip(bound.fields, bound.keys, strict=True))
    # These were added for the reducer, and no one asked for them.
    used = {
        f: key for f, key in used.items() if f in named or not f.startswith((EXACT_TIME, POSITION))
    }
    # A count reads a record's first field only because it must read one.
    if len(used) == 1 and bound.fields[0] not in named:
        used = {}
    keys = [*used.values(), *(check.key for check in bound.checks)]
    format = source.layout.format
    reads_any_key = format is not None and format.build().reads_any_key
    # A key that no file was seen to have gets a warning of its own.
    unseen = set(source.layout.columns).difference(*source.files) if reads_any_key else set()
    for names, files in source.files.items():
        for key in keys:
            for field in dict.fromkeys(_lacking(key, bound, set(names))):
                if field not in unseen and not field.startswith(HIDDEN):
                    yield field, files


def _lacking(key: Key | Argument, bound: BoundMapper, present: set[str]) -> Iterator[str]:
    """Yield the missing fields that leave a field empty in a file that has only `present`."""
    if isinstance(key, str) and "(" in key and key in bound.derivations:
        # It is the job's own, and uses each of its needs.
        for need in bound.derivations[key].needs:
            yield from _lacking(need, bound, present)
    elif present.isdisjoint(_origins(key, bound)):
        # Any one will do, since each file may have the field under a different name.
        yield from _origins(key, bound)


def _origins(key: Key | Argument, bound: BoundMapper) -> Iterator[str]:
    """Yield the stored or absent fields that a field is computed from."""
    if isinstance(key, int):
        yield from bound.layout.columns[key : key + 1]
    elif isinstance(key, str) and key in bound.derivations:
        if bound.derivations[key] is ABSENT:
            yield key
        for need in bound.derivations[key].needs:
            yield from _origins(need, bound)


def _joined(items: Sequence[str], separator: str) -> str:
    more = len(items) - _MOST_LISTED
    return separator.join(items[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
