"""Find plugins through entry points, and look their components up by name."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from mrcore.errors import UsageError, headline, unknown
from mrcore.model.derived import Option
from mrcore.model.wire import decode
from mrcore.reporter import Level, Message, printing_to_stderr

if TYPE_CHECKING:
    import pluggy

# The kinds that a SPEC can name.
COMPONENTS = ("mapper", "reducer", "aggregator", "importer")
COMMAND, FIELD = "command", "field"
# Each kind of class, and where its base is. Like entry points, these load only when asked for.
BASES = {
    **{kind: f"mrcore:{kind.capitalize()}" for kind in (*COMPONENTS, "exporter")},
    "engine": "mrcore.run.engine:Engine",
    "job_loader": "mrcore.run.job_loader:JobLoader",
    "store": "mrcore.storage.stores:Store",
    "part_format": "mrcore.streaming.reading:PartFormat",
    "part_writer": "mrcore.storage.writing:PartWriter",
    "pruner": "mrcore.run.pruning:Pruner",
    "shortcut": "mrcore.streaming.reading:Shortcut",
}
# The core's own are found without loading any plugin, which would take longer than a small job.
_IN_CORE = {
    ("engine", "hadoop"): "mrcore.hadoop.engine:HadoopEngine",
    ("store", "file"): "mrcore.storage.local_files:LocalStore",
    ("store", "hdfs"): "mrcore.hadoop.store:HadoopStore",
    ("part_format", "tsv"): "mrcore.streaming.reading:Tsv",
}


def _load(reference: str) -> Any:
    """Import what `module:name` refers to."""
    module, _, name = reference.partition(":")
    return getattr(import_module(module), name)


class Plugin(NamedTuple):
    """One entry point of an installed distribution."""

    distribution: str
    version: str
    entry_point: str

    @property
    def name(self) -> str:
        return f"{self.distribution}:{self.entry_point}"


class Entry(NamedTuple):
    """A component, under the kind and name that its plugin announces."""

    kind: str
    name: str
    component: Any
    plugin: Plugin

    @property
    def is_format_file(self) -> bool:
        from mrcore.registry.format_files import FormatFile

        return self.kind == "importer" and issubclass(self.component, FormatFile)


CORE = Plugin("mrtoolkit", "", "core")
# Stands for the user's own format files.
OWN_FORMATS = Plugin("MR_FORMATS", "-", "files")


def normalized(distribution: str) -> str:
    """Return the one spelling of a distribution's name, as pip compares it."""
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _entry_point_files(prefix: str = "") -> Iterator[str]:
    """Yield the text of the entry points of each installed distribution whose name has `prefix`.

    To import and ask `importlib.metadata` would take a quarter of a small job's time.
    """
    for directory in sys.path:
        with contextlib.suppress(OSError):
            for name in os.listdir(directory or "."):
                if name.startswith(prefix) and name.endswith((".dist-info", ".egg-info")):
                    path = os.path.join(directory, name, "entry_points.txt")
                    with contextlib.suppress(OSError), open(path, "rb") as file:
                        yield decode(file.read())


@cache
def _own_entry_points(group: str) -> dict[str, str]:
    """Return the entry points of the core's own distribution in a group, by name."""
    text = next(_entry_point_files(f"{CORE.distribution}-"), "")
    section = text.partition(f"[{group}]")[2].partition("\n[")[0]
    return dict(re.findall(r"(\S+) *= *(\S+)", section))


@cache
def built_in_packages() -> frozenset[str]:
    """Return the core's package, and those of the plugins that are distributed with it."""
    modules = [__name__, *_own_entry_points("mrtoolkit").values()]
    return frozenset(module.partition(".")[0] for module in modules)


def core_engines() -> list[Any]:
    """Return the engine classes that are part of the core, without loading any plugin."""
    return [_load(reference) for (kind, _), reference in _IN_CORE.items() if kind == "engine"]


def _find_quickly(name: str, kind: str) -> Entry | None:
    """Find one of the core's own classes, or one that its distribution lists under its kind.

    Every run needs some of these, and they take precedence, so no plugin has to be loaded.
    """
    reference = _IN_CORE.get((kind, name)) or _own_entry_points(f"mrtoolkit.{kind}s").get(name)
    return Entry(kind, name, _load(reference), CORE) if reference else None


class Registry:
    """The components of all plugins, by kind and name.

    It loads nothing until it is asked, and calls only the hooks of the kinds asked for.
    """

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self._plugins: list[Plugin] = []
        self._entries: dict[str, list[Entry]] = {}
        self._entries_named: dict[tuple[str, str], list[Entry]] = {}
        self.failures: dict[Plugin, str] = {}
        self.own_packages = built_in_packages()

    @contextlib.contextmanager
    def isolated(self, plugin: Plugin, usage_errors: bool = True) -> Iterator[None]:
        """Turn an error of a plugin into a warning, and leave that plugin out from then on.

        Without `usage_errors`, a `UsageError` is the user's and not the plugin's, and is raised.
        """
        try:
            with printing_to_stderr():
                yield
        except (Exception, SystemExit) as error:
            if isinstance(error, UsageError) and not usage_errors:
                raise
            self.failures[plugin] = reason = " ".join(headline(error).split())
            warning = f"the plugin {plugin.name} failed to load: {reason}"
            self.say(str(Message(Level.WARNING, warning)))

    @cached_property
    def _manager(self) -> "pluggy.PluginManager":
        """Load every plugin, and return the manager that they are registered with."""
        from importlib.metadata import entry_points

        import pluggy

        from mrcore.registry import hookspecs

        manager = pluggy.PluginManager(hookspecs.GROUP)
        manager.add_hookspecs(hookspecs)
        # Reading it takes a millisecond, and one distribution has many entry points.
        metadata_of = cache(attrgetter("metadata"))
        found = {}
        for point in entry_points(group=hookspecs.GROUP):
            assert point.dist is not None
            metadata = metadata_of(point.dist)
            found[Plugin(metadata["Name"], metadata["Version"], point.name)] = point
        for plugin in sorted(found):
            self._plugins.append(plugin)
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
        """Return all the components of a kind, sorted by name."""
        if kind not in self._entries:
            self._entries[kind] = self._collect(kind, None)
            if kind == "importer" and os.environ.get(OWN_FORMATS.distribution):
                self._add_own_formats()
        return sorted(self._entries[kind], key=lambda entry: entry.name)

    def components(self, kind: str) -> list[Any]:
        """Return the classes of a kind, sorted by name.

        If pyproject.toml lists the kind, it must list all the built-in ones. Then no hook is
        called, unless another distribution has a plugin.
        """
        own = _own_entry_points(f"mrtoolkit.{kind}s")
        if own and sum("[mrtoolkit]" in text for text in _entry_point_files()) == 1:
            return [_load(own[name]) for name in sorted(own)]
        return [entry.component for entry in self.entries(kind)]

    def named(self, kind: str, name: str) -> list[Entry]:
        """Return the components of a kind that have a name, without loading all the others."""
        if kind == "importer" and os.environ.get(OWN_FORMATS.distribution):
            self.entries(kind)
        if kind not in self._entries and (kind, name) not in self._entries_named:
            self._entries_named[kind, name] = self._collect(kind, name)
        entries = self._entries.get(kind) or self._entries_named.get((kind, name), [])
        return [entry for entry in entries if entry.name == name]

    def _collect(self, kind: str, wanted: str | None) -> list[Entry]:
        """Ask every working plugin for its components of a kind."""
        entries = [self.find(name, kind) for own, name in _IN_CORE if own == kind]
        for plugin in self.plugins:
            if plugin not in self.failures:
                with self.isolated(plugin):
                    entries += list(self._announced(plugin, kind, wanted))
        return entries

    def _add_own_formats(self) -> None:
        """List the files of `MR_FORMATS`, and warn of any that detection could not try."""
        from mrcore.registry.format_files import own_format_files

        try:
            own = [self._format_file(path, OWN_FORMATS) for path in own_format_files()]
        except UsageError as error:
            self.say(str(Message(Level.WARNING, str(error))))
            return
        self._entries["importer"] += own
        for entry in own:
            try:
                entry.component()
            except UsageError as error:
                self.say(str(Message(Level.WARNING, f"a format is left out: {error}")))

    def _format_file(self, path: "str | os.PathLike[str]", plugin: Plugin) -> Entry:
        from mrcore.registry.format_files import Installed, format_class

        def find_installed(name: str) -> Any:
            entries = [entry for entry in self.entries("importer") if entry.plugin != OWN_FORMATS]
            return self._only(name, entries, "format").component

        def derive_fields(stored: tuple[str, ...], importer: Any) -> object:
            return self._manager.hook.mr_fields(stored=stored, importer=importer)

        installed = Installed(find_installed, derive_fields)
        component = format_class(path, installed, is_own=plugin == OWN_FORMATS)
        return Entry("importer", component.name, component, plugin)

    def _announced(self, plugin: Plugin, kind: str, wanted: str | None) -> Iterator[Entry]:
        """Call one plugin's hook for a kind, and check what it returns.

        A hook may return entry points. If a name is `wanted`, those of other names are not loaded.
        """
        from importlib.metadata import EntryPoint

        others = self._manager.get_plugins() - {self._manager.get_plugin(plugin.name)}
        arguments = {"stored": (), "importer": None} if kind == FIELD else {}
        for announced in self._manager.subset_hook_caller(f"mr_{kind}s", others)(**arguments):
            for component in dict.fromkeys(announced):
                if isinstance(component, EntryPoint):
                    if wanted not in (None, component.name):
                        continue
                    component = component.load()
                if kind == "importer" and isinstance(component, os.PathLike):
                    yield self._format_file(component, plugin)
                    continue
                if kind in BASES and not (
                    isinstance(component, type) and issubclass(component, _load(BASES[kind]))
                ):
                    raise TypeError(f"mr_{kind}s() gave {component!r}, which is no {kind} class")
                name = component.__name__ if kind in COMPONENTS[:3] else component.name
                yield Entry(kind, name, component, plugin)

    def find(self, name: str, *kinds: str) -> Entry:
        """Return the one component of these kinds that has a name, or `distribution:Name`."""
        if len(kinds) == 1 and (found := _find_quickly(name, kinds[0])):
            return found
        if "importer" in kinds and name.lower().endswith(".toml"):
            return self._format_file(os.path.expanduser(name), OWN_FORMATS)
        entries = [entry for kind in kinds for entry in self.named(kind, name.rpartition(":")[2])]
        # The others are needed only to suggest one.
        entries = entries or [entry for kind in kinds for entry in self.entries(kind)]
        # The user's own file keeps its name, even if a later release has such a format.
        own = [entry for entry in entries if entry.plugin == OWN_FORMATS and entry.name == name]
        what = kinds[0].replace("_", " ") if len(kinds) == 1 else "component"
        return self._only(name, own or entries, what)

    def _only(self, name: str, entries: list[Entry], what: str) -> Entry:
        """Return the one entry that has a name, or raise an error that says why there is none."""
        distribution, _, bare = name.rpartition(":")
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
        failed = "".join(f"\n{p.name} failed to load: {why}" for p, why in self.failures.items())
        raise UsageError(unknown(what, name, qualified or [e.name for e in entries]) + failed)

    def find_store(self, scheme: str) -> Any:
        """Return the store class that is named for a URL scheme, or else one that also takes it."""
        if ("store", scheme) not in _IN_CORE:
            stores = self.entries("store")
            if all(entry.name != scheme for entry in stores):
                for entry in stores:
                    if scheme in entry.component.other_schemes:
                        return entry.component
        return self.find(scheme, "store").component

    def part_format(self, name: str) -> Any:
        return self.find(name, "part_format").component()

    def field_hooks(self) -> "list[tuple[Plugin, pluggy.HookImpl]]":
        """Return the `mr_fields` hook of each working plugin that has one."""
        hooks = {hook.plugin_name: hook for hook in self._manager.hook.mr_fields.get_hookimpls()}
        working = (plugin for plugin in self.plugins if plugin not in self.failures)
        return [(plugin, hooks[plugin.name]) for plugin in working if plugin.name in hooks]

    def field_options(self) -> list[Option]:
        """Return the options that derived fields take, one for each name."""
        needs = (need for entry in self.entries(FIELD) for need in entry.component.needs)
        return list({need.name: need for need in needs if isinstance(need, Option)}.values())
