"""Which derived fields a source has on offer, and how a task is to compute each."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from mrcore.model.derived import FILE, TIME, Derived, Option
from mrcore.model.importer import Format
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.run import formats
from mrcore.run.settings import Settings
from mrcore.run.sources import Source
from mrcore.storage import hive
from mrcore.streaming.plan import Argument, Derivation, Key, hook_fields, own_fields


class _Candidate(NamedTuple):
    field: Derived
    offer: Callable[[], Sequence[Derived]]
    position: int


class Catalog:
    """Nothing is looked up until a field is asked for that is not stored."""

    def __init__(
        self,
        source: Source,
        first: bool,
        registry: Registry | None = None,
        settings: Settings | None = None,
    ) -> None:
        """Only the `first` stage knows the file that a record came from."""
        self.source, self.first = source, first
        self.registry, self.settings = registry or Registry(Reporter().say), settings or Settings()
        self._stored = {name: position for position, name in enumerate(source.layout.columns)}

    @cached_property
    def _candidates(self) -> dict[str, list[_Candidate]]:
        """For each name, the importer's own first."""
        layout, stored = self.source.layout, self.source.importer
        format: Format | None = (
            formats.from_schema(self.registry, stored) if stored else layout.format
        )
        offers: list[Any] = [partial(own_fields, format, layout.columns)] if format else []
        found = [(offer, offer()) for offer in offers]
        for plugin, hook in self.registry.field_hooks() if layout.named else ():
            with self.registry.isolated(plugin, usage_errors=False):
                offer = partial(hook_fields, hook.function, hook.argnames, format, layout.columns)
                found.append((offer, offer()))
        found.append((offer := partial(hive.key_fields, self.source.keys), offer()))
        candidates: dict[str, list[_Candidate]] = {}
        for offer, fields in found:
            for position, field in enumerate(fields):
                candidates.setdefault(field.name, []).append(_Candidate(field, offer, position))
        return candidates

    def names(self) -> list[str]:
        named = dict.fromkeys([*self.source.layout.hidden, *self._candidates, FILE])
        stored = set(self.source.layout.names)
        return [name for name in named if name not in stored and self.resolve(name, {}) is not None]

    def derived_from(self, name: str) -> list[Derived]:
        """Return the derived fields that are computed from this field alone."""
        fields = (each.field for candidates in self._candidates.values() for each in candidates)
        return [field for field in fields if tuple(field.needs) == (name,)]

    def resolve(
        self, name: str, into: dict[str, Derivation], path: tuple[str, ...] = ()
    ) -> Key | None:
        """The key of a field, if it is on offer. What computes it is added to `into`."""
        stored = self._stored.get(name)
        # A stored `_time`, as Splunk writes it, is a stamp that has yet to be read.
        if name in path or (stored is not None and name != TIME):
            return stored
        if name in into:
            return name
        for field, offer, position in self._candidates.get(name, ()):
            found = dict(into)
            needs: list[Any] = [self._need(need, found, (*path, name)) for need in field.needs]
            if None not in needs:
                into.update(found)
                into[name] = Derivation(offer, position, tuple(needs), field.packages)
                return name
        return FILE if name == FILE and self.first else stored

    def _need(
        self, need: str | Option, into: dict[str, Derivation], path: tuple[str, ...]
    ) -> Key | Argument | None:
        if isinstance(need, str):
            return self.resolve(need, into, path)
        value = self.settings.option(need.name) or need.default
        return None if value is None else Argument(value, need.is_file)

    def lacking(self, name: str) -> str:
        """Why a derived field that is installed is not on offer."""
        for candidate in self._candidates.get(name, ())[-1:]:
            for need in candidate.field.needs:
                if self._need(need, {}, (name,)) is not None:
                    continue
                if isinstance(need, Option):
                    return f"\n{name} needs --{need.name.replace('_', '-')}. {need.help}"
                stamp = "a time stamp; name its field with the format's option time_field"
                return f"\n{name} needs {stamp if need == TIME else f'the field {need}'}."
        return ""
