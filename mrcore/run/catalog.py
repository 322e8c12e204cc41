"""Resolve the name of a field of one source, and work out how a task is to compute the field.

A name means, in this order: a field that the job defines, a stored field, or a derived field of the
importer, of a plugin or of the partition directories.
"""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from mrcore.model.derived import FILE, FRACTION, ORIGINAL, TIME, Derived, Option, coalesce
from mrcore.model.importer import Format
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.run import formats
from mrcore.run.absent_fields import ABSENT
from mrcore.run.settings import Setting, Settings
from mrcore.run.sources import Source
from mrcore.streaming.plan import POSITION, Argument, Derivation, Key, hook_fields, own_fields
from mrcore.wording import format_option

# Returns some derived fields. A task calls it again, since their functions may not pickle.
FieldSource = Callable[[], Sequence[Derived]]
Derivations = dict[str, Derivation]


class _Candidate(NamedTuple):
    """A derived field, and where a task finds it again."""

    field: Derived
    source: FieldSource
    position: int


def _candidates_from(source: FieldSource) -> list[_Candidate]:
    return [_Candidate(field, source, position) for position, field in enumerate(source())]


def _coalescing_field() -> list[Derived]:
    return [Derived("", (), coalesce)]


class Catalog:
    """The fields of one source. No plugin is loaded until a name is not that of a stored field.

    A job's field sees the job's earlier fields, and hides any other field of its name. Other
    derived fields use a job's field only for what the input lacks, so that a job which defines
    `time` does not change `day`. In the methods here, `scope` is how many job fields are in sight.

    A field's key is its name only if the input alone decides its value. Pruning relies on that.

    One file or record may have `msg` and another `message`, also in a dataset, or a column may be
    for a key that never comes. A field is then the first of its sources that has a value.
    """

    def __init__(
        self,
        source: Source,
        first: bool,
        registry: Registry | None = None,
        settings: Settings | None = None,
        job_fields: Sequence[FieldSource] = (),
        named: Callable[[], Collection[str]] = tuple,
    ) -> None:
        """Only the `first` stage has the job's fields, and knows the file of each record.

        `named` gives the fields that the job asks for by name.
        """
        self._named = named
        self.source = source
        self.first = first
        self.registry = registry or Registry(Reporter().say)
        self.settings = settings or Settings()
        self._stored = {name: position for position, name in enumerate(source.layout.columns)}
        self._job_fields: list[_Candidate] = []
        if first:
            self._job_fields = [each for fields in job_fields for each in _candidates_from(fields)]
        self._candidates_by_scope: dict[int, dict[str, list[_Candidate]]] = {}
        # The catalogs of the other sources that are read with this one as one table.
        self.peers: Sequence[Catalog] = ()

    def defines(self, name: str) -> bool:
        """Tell whether the job defines a field of this name."""
        return self._job_index(name, len(self._job_fields)) is not None

    @cached_property
    def reads_any_key(self) -> bool:
        """Whether the source is a raw log whose records bring their own keys."""
        format = self.source.layout.format
        return format is not None and format.build().reads_any_key

    def fills_in(self, name: str) -> bool:
        """Tell whether a stored field that the job names may come from elsewhere in some files."""
        return name in self._sparse and name in self._named()

    def possible_needs(self, name: str) -> list[str]:
        """Return a name and all the fields that it can be derived from, at any remove.

        Return none if it is known to need more than fields: a time, or an option that is not set.
        """
        found = self._all_needs(name)
        return [] if TIME in found else found

    def lacks_time_for(self, name: str) -> bool:
        """Tell whether a field cannot be computed, and may be derived from a record's time."""
        return self.resolve(name, {}) is None and TIME in self._all_needs(name)

    def _all_needs(self, name: str) -> list[str]:
        found = [name]
        for each in found:
            for candidate in self._candidates(0).get(each, ()):
                for need in candidate.field.needs:
                    if isinstance(need, Option):
                        if self._argument(need) is None:
                            return []
                    elif need not in found:
                        found.append(need)
        return found

    def names(self) -> list[str]:
        """Return the names of all the fields that are not stored and that can be computed."""
        layout = self.source.layout
        own = [each.field.name for each in self._job_fields]
        named = [
            *layout.hidden,
            *self._candidates(0),
            *self._candidates(len(own)),
            FILE,
            POSITION,
            ORIGINAL,
            *own,
        ]
        return [
            name
            for name in dict.fromkeys(named)
            if name not in layout.names and (name in own or self.resolve(name, {}) is not None)
        ]

    def derived_from(self, name: str) -> list[Derived]:
        """Return the derived fields that are computed from this field alone."""
        fields = (each.field for candidates in self._candidates(0).values() for each in candidates)
        return [field for field in fields if tuple(field.needs) == (name,)]

    def resolve(self, name: str, into: Derivations) -> Key | None:
        """Return the key of a field, or None if there is none. What computes it goes `into`."""
        return self._resolve(name, into, len(self._job_fields))

    def missing_need(self, name: str) -> tuple[str, str | Option]:
        """Return the field and the missing need that keep a job's field from being computed."""
        index = self._job_index(name, len(self._job_fields))
        while True:
            assert index is not None
            field, scope = self._job_fields[index].field, index
            need = next(need for need in field.needs if self._job_need(need, {}, scope) is None)
            index = None if isinstance(need, Option) else self._job_index(need, scope)
            if index is None:
                return field.name, need

    def lacking(self, name: str) -> str:
        """Say why an installed derived field cannot be computed. For other names, say nothing."""
        scope = len(self._job_fields)
        candidates = self._candidates(scope).get(name, [])
        for field, _, _ in candidates:
            if field.requires:
                return f"{name} needs {field.requires.removesuffix('.')}."
        if not candidates:
            return ""
        for need in candidates[-1].field.needs:
            if self._input_need(need, {}, scope, (name,)) is None:
                return f"{name} needs {self.described(need)}"
        return ""

    def described(self, need: str | Option) -> str:
        """Return the end of the sentence "NAME needs ...", with how to supply the need."""
        if isinstance(need, Option):
            return f"{Setting.of_option(need).flag}. {need.help}"
        if need != TIME:
            return f"the field {need}."
        name = self._format.importer.name if self._format else None
        return f"a timestamp; name its field with {format_option(name, time_field=...)}."

    def _resolve(self, name: str, into: Derivations, scope: int) -> Key | None:
        index = self._job_index(name, scope)
        if index is not None:
            return self._of_job(index, into)
        key = self._of_input(name, into, 0, ())
        if key is None and scope:
            return self._of_input(name, into, scope, ())
        return key

    def _job_index(self, name: str, scope: int) -> int | None:
        """Return the position of the last of the job's fields in sight that has this name."""
        for index in reversed(range(scope)):
            if self._job_fields[index].field.name == name:
                return index
        return None

    def _of_job(self, index: int, into: Derivations) -> Key | None:
        candidate = self._job_fields[index]
        key = f"{candidate.field.name} (job field {index})"
        if key in into or _add(key, candidate, into, partial(self._job_need, scope=index)):
            return key
        return None

    def _job_need(self, need: str | Option, into: Derivations, scope: int) -> Key | Argument | None:
        if isinstance(need, Option):
            return self._argument(need)
        key = self._resolve(need, into, scope)
        numbered = re.fullmatch("field([0-9]+)", need)
        if key is None and numbered and not self.source.layout.named:
            return int(numbered[1])  # Later lines may be wider than the first.
        is_absent = key is None and self._job_index(need, scope) is None
        if is_absent and any(peer._of_input(need, {}, 0, ()) is not None for peer in self.peers):
            into[need] = ABSENT
            return need
        return key

    def _of_input(
        self, name: str, into: Derivations, scope: int, path: tuple[str, ...]
    ) -> Key | None:
        """Resolve a name that is not a job's field. `path` has the fields that wait for it."""
        stored = self._stored.get(name)
        # A stored `_time`, as Splunk writes it, is a timestamp that has yet to be parsed. Only the
        # fields that parse it get its text.
        unparsed = name == TIME and path[-1:] != (FRACTION,)
        if name in path or (stored is not None and not unparsed and name not in self._sparse):
            return stored
        key = f"{name} (with {scope} job fields)" if scope else name
        # A field that fills in for another sees only the stored values of that one.
        if filled := [each for each in path if each in self._sparse]:
            key = f"{key} (for {', '.join(filled)})"
        if key in into:
            return key
        resolve_need = partial(self._input_need, scope=scope, path=(*path, name))
        candidates = self._candidates(scope).get(name, ())
        if self._sparse and name not in (TIME, FRACTION):
            ways: list[Key] = [] if stored is None else [stored]
            for number, candidate in enumerate(candidates):
                if _add(f"{key} (way {number})", candidate, into, resolve_need):
                    ways.append(f"{key} (way {number})")
            if len(ways) > 1:
                into[key] = Derivation(_coalescing_field, 0, tuple(ways), ())
                return key
            if ways and stored is None:
                into[key] = into.pop(str(ways[0]))
                return key
        else:
            for candidate in candidates:
                if _add(key, candidate, into, resolve_need):
                    return key
        if name in (POSITION, ORIGINAL) or (name == FILE and self.first):
            return name
        return stored

    def _input_need(
        self, need: str | Option, into: Derivations, scope: int, path: tuple[str, ...]
    ) -> Key | Argument | None:
        if isinstance(need, Option):
            return self._argument(need)
        key = self._of_input(need, into, 0, path)
        if key is not None or not scope:
            return key
        index = self._job_index(need, scope)
        if index is not None:
            return self._of_job(index, into)
        return self._of_input(need, into, scope, path)

    def _argument(self, option: Option) -> Argument | None:
        value = self.settings.option(option.name) or option.default
        return None if value is None else Argument(value, option.is_file)

    @cached_property
    def _sparse(self) -> frozenset[str]:
        return frozenset(self.source.sparse_fields())

    @cached_property
    def _format(self) -> Format | None:
        """The format that reads the source, or that a dataset was imported with."""
        if self.source.importer:
            return formats.from_schema(self.registry, self.source.importer)
        return self.source.layout.format

    def _candidates(self, scope: int) -> dict[str, list[_Candidate]]:
        """Return the derived fields that the job does not define, by name: the importer's first."""
        if scope not in self._candidates_by_scope:
            by_name: dict[str, list[_Candidate]] = {}
            for candidate in self._find_candidates(scope):
                by_name.setdefault(candidate.field.name, []).append(candidate)
            self._candidates_by_scope[scope] = by_name
        return self._candidates_by_scope[scope]

    def _find_candidates(self, scope: int) -> list[_Candidate]:
        layout, format = self.source.layout, self._format
        found = _candidates_from(partial(own_fields, format, layout.columns)) if format else []
        if layout.named or scope:
            # Plugins choose what to derive by the names that they see, so they see the job's too.
            defined = [each.field.name for each in self._job_fields[:scope]]
            seen = tuple(dict.fromkeys([*layout.columns, *defined])) if scope else layout.columns
            for plugin, hook in self.registry.field_hooks():
                with self.registry.isolated(plugin, usage_errors=False):
                    fields = partial(hook_fields, hook.function, hook.argnames, format, seen)
                    found += _candidates_from(fields)
        for pruner in self.registry.components("pruner"):
            found += _candidates_from(pruner().path_fields(self.source.paths))
        return found


def _add(
    key: str,
    candidate: _Candidate,
    into: Derivations,
    resolve_need: Callable[[str | Option, Derivations], Key | Argument | None],
) -> bool:
    """Add a field's derivation and those of its needs. If a need is missing, add none."""
    field, found = candidate.field, dict(into)
    needs: list[Any] = [resolve_need(need, found) for need in field.needs]
    if None in needs:
        return False
    into.update(found)
    into[key] = Derivation(candidate.source, candidate.position, tuple(needs), field.packages)
    return True
