"""Find plugins through entry points, and look their components up by name."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from mrcore.components import Aggregator, Mapper, Reducer
from mrcore.errors import UsageError, headline, unknown
from mrcore.importer import Importer

if TYPE_CHECKING:
    import pluggy

BASES: dict[str, type] = {
    "mapper": Mapper,
    "reducer": Reducer,
    "aggregator": Aggregator,
    "importer": Importer,
}
COMMAND = "command"


class Plugin(NamedTuple):
    distribution: str
    version: str
    entry_point: str

    @property
    def name(self) -> str:
        return f"{self.distribution}:{self.entry_point}"


class Entry(NamedTuple):
    kind: str
    name: str
    component: Any
    plugin: Plugin


def normalized(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


class Registry:
    """Loads nothing until it is asked, and calls only the hooks of the kinds asked for."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._plugins: list[Plugin] = []
        self._entries: dict[str, list[Entry]] = {}
        self.failures: dict[Plugin, str] = {}

    @contextlib.contextmanager
    def _isolated(self, plugin: Plugin) -> Iterator[None]:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        except (Exception, SystemExit) as error:
            self.failures[plugin] = reason = " ".join(headline(error).split())
            self._warn(f"warning: the plugin {plugin.name} failed to load: {reason}")

    @cached_property
    def _manager(self) -> "pluggy.PluginManager":
        from importlib.metadata import entry_points

        import pluggy

        from mrcore import hookspecs

        manager = pluggy.PluginManager(hookspecs.GROUP)
        manager.add_hookspecs(hookspecs)
        found = {}
        for point in entry_points(group=hookspecs.GROUP):
            assert point.dist is not None
            metadata = point.dist.metadata
            found[Plugin(metadata["Name"], metadata["Version"], point.name)] = point
        for plugin in sorted(found):
            self._plugins.append(plugin)
            with self._isolated(plugin):
                manager.register(found[plugin].load(), plugin.name)
                manager.check_pending()
            if plugin in self.failures and manager.has_plugin(plugin.name):
                manager.unregister(name=plugin.name)
        return manager

    @property
    def plugins(self) -> list[Plugin]:
        _ = self._manager
        return self._plugins

    def entries(self, kind: str) -> list[Entry]:
        if kind not in self._entries:
            self._entries[kind] = []
            for plugin in self.plugins:
                if plugin not in self.failures:
                    with self._isolated(plugin):
                        self._entries[kind] += list(self._announced(plugin, kind))
        return sorted(self._entries[kind], key=lambda entry: entry.name)

    def _announced(self, plugin: Plugin, kind: str) -> Iterator[Entry]:
        others = self._manager.get_plugins() - {self._manager.get_plugin(plugin.name)}
        for announced in self._manager.subset_hook_caller(f"mr_{kind}s", others)():
            for component in dict.fromkeys(announced):
                if kind in BASES and not (
                    isinstance(component, type) and issubclass(component, BASES[kind])
                ):
                    raise TypeError(f"mr_{kind}s() gave {component!r}, which is no {kind} class")
                by_class_name = kind not in ("importer", COMMAND)
                name = component.__name__ if by_class_name else component.name
                yield Entry(kind, name, component, plugin)

    def find(self, name: str, *kinds: str) -> Entry:
        """`name` may be `distribution:Name`."""
        distribution, _, bare = name.rpartition(":")
        entries = [entry for kind in kinds for entry in self.entries(kind)]
        named = [entry for entry in entries if entry.name == bare]
        chosen = [
            entry
            for entry in named
            if normalized(distribution) in ("", normalized(entry.plugin.distribution))
        ]
        qualified = [f"{entry.plugin.distribution}:{bare}" for entry in named]
        if len({entry.component for entry in chosen}) > 1:
            raise UsageError(f"several plugins claim {bare!r}; write {' or '.join(qualified)}")
        if chosen:
            return chosen[0]
        what = kinds[0] if len(kinds) == 1 else "component"
        failed = "".join(f"\n{p.name} failed to load: {why}" for p, why in self.failures.items())
        raise UsageError(unknown(what, name, qualified or [e.name for e in entries]) + failed)
