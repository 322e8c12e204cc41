"""Find plugins through entry points, and look their components up by name."""

import contextlib
import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from mrcore.errors import UsageError, headline, unknown
from mrcore.model.derived import Option
from mrcore.reporter import printing_to_stderr

if TYPE_CHECKING:
    import pluggy

# The kinds that a SPEC can name.
COMPONENTS = ("mapper", "reducer", "aggregator", "importer")
COMMAND, FIELD = "command", "field"
# Each kind of class, and where its base is. Like entry points, these load only when asked for.
BASES = {
    **{kind: f"mrcore:{kind.capitalize()}" for kind in (*COMPONENTS, "exporter")},
    "engine": "mrcore.run.engine:Engine",
    "store": "mrcore.storage.stores:Store",
    "part_format": "mrcore.streaming.reading:PartFormat",
    "part_writer": "mrcore.storage.writing:PartWriter",
    "pruner": "mrcore.run.pruning:Pruner",
    "shortcut": "mrcore.streaming.reading:Shortcut",
}
# The core's own are found without loading any plugin, which would take longer than a small job.
_BUILT_IN = {
    ("engine", "local"): "mr_local.engine:LocalEngine",
    ("engine", "hadoop"): "mrcore.hadoop.engine:HadoopEngine",
    ("store", "file"): "mrcore.storage.local_files:LocalStore",
    ("store", "hdfs"): "mrcore.hadoop.store:HadoopStore",
    ("part_format", "tsv"): "mrcore.streaming.reading:Tsv",
}


def _load(reference: str) -> Any:
    module, _, name = reference.partition(":")
    return getattr(import_module(module), name)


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


CORE = Plugin("mrtoolkit", "", "core")


def normalized(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


class Registry:
    """Loads nothing until it is asked, and calls only the hooks of the kinds asked for."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self._plugins: list[Plugin] = []
        self._entries: dict[str, list[Entry]] = {}
        self.failures: dict[Plugin, str] = {}
        # Those of the loaded plugins that come with the core.
        self.own_packages: set[str] = set()

    @contextlib.contextmanager
    def isolated(self, plugin: Plugin, usage_errors: bool = True) -> Iterator[None]:
        try:
            with printing_to_stderr():
                yield
        except (Exception, SystemExit) as error:
            if isinstance(error, UsageError) and not usage_errors:
                raise
            self.failures[plugin] = reason = " ".join(headline(error).split())
            self.say(f"warning: the plugin {plugin.name} failed to load: {reason}")

    @cached_property
    def _manager(self) -> "pluggy.PluginManager":
        from importlib.metadata import entry_points

        import pluggy

        from mrcore.registry import hookspecs

        manager = pluggy.PluginManager(hookspecs.GROUP)
        manager.add_hookspecs(hookspecs)
        # Reading it takes a millisecond, and one distribution has many entry points.
        found, metadata_of = {}, cache(attrgetter("metadata"))
        for point in entry_points(group=hookspecs.GROUP):
            assert point.dist is not None
            metadata = metadata_of(point.dist)
            found[Plugin(metadata["Name"], metadata["Version"], point.name)] = point
        for plugin in sorted(found):
            self._plugins.append(plugin)
            if plugin.distribution == CORE.distribution:
                self.own_packages.add(found[plugin].value.partition(".")[0])
            with self.isolated(plugin):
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
            self._entries[kind] = [self.find(name, kind) for own, name in _BUILT_IN if own == kind]
            for plugin in self.plugins:
                if plugin not in self.failures:
                    with self.isolated(plugin):
                        self._entries[kind] += list(self._announced(plugin, kind))
        return sorted(self._entries[kind], key=lambda entry: entry.name)

    def _announced(self, plugin: Plugin, kind: str) -> Iterator[Entry]:
        others = self._manager.get_plugins() - {self._manager.get_plugin(plugin.name)}
        arguments = {"stored": (), "importer": None} if kind == FIELD else {}
        for announced in self._manager.subset_hook_caller(f"mr_{kind}s", others)(**arguments):
            for component in dict.fromkeys(announced):
                if kind in BASES and not (
                    isinstance(component, type) and issubclass(component, _load(BASES[kind]))
                ):
                    raise TypeError(f"mr_{kind}s() gave {component!r}, which is no {kind} class")
                name = component.__name__ if kind in COMPONENTS[:3] else component.name
                yield Entry(kind, name, component, plugin)

    def find(self, name: str, *kinds: str) -> Entry:
        """`name` may be `distribution:Name`."""
        if len(kinds) == 1 and (reference := _BUILT_IN.get((kinds[0], name))):
            return Entry(kinds[0], name, _load(reference), CORE)
        distribution, _, bare = name.rpartition(":")
        entries = [entry for kind in kinds for entry in self.entries(kind)]
        named = [entry for entry in entries if entry.name == bare]
        chosen = [
            entry
            for entry in named
            if normalized(distribution) in ("", normalized(entry.plugin.distribution))
        ]
        qualified = [f"{entry.plugin.distribution}:{bare}" for entry in named]
        if len({entry.component for entry in chosen if entry.kind != FIELD}) > 1:
            raise UsageError(f"several plugins claim {bare!r}; write {' or '.join(qualified)}")
        if chosen:
            return chosen[0]
        what = kinds[0].replace("_", " ") if len(kinds) == 1 else "component"
        failed = "".join(f"\n{p.name} failed to load: {why}" for p, why in self.failures.items())
        raise UsageError(unknown(what, name, qualified or [e.name for e in entries]) + failed)

    def find_store(self, scheme: str) -> Any:
        if ("store", scheme) not in _BUILT_IN and scheme not in (
            e.name for e in self.entries("store")
        ):
            for entry in self.entries("store"):
                if scheme in entry.component.other_schemes:
                    return entry.component
        return self.find(scheme, "store").component

    def part_format(self, name: str) -> Any:
        return self.find(name, "part_format").component()

    def field_hooks(self) -> "list[tuple[Plugin, pluggy.HookImpl]]":
        hooks = {hook.plugin_name: hook for hook in self._manager.hook.mr_fields.get_hookimpls()}
        working = (plugin for plugin in self.plugins if plugin not in self.failures)
        return [(plugin, hooks[plugin.name]) for plugin in working if plugin.name in hooks]

    def field_options(self) -> list[Option]:
        needs = (need for entry in self.entries(FIELD) for need in entry.component.needs)
        return list({need.name: need for need in needs if isinstance(need, Option)}.values())
