"""The settings of a run, which are the options of `mr run` and the arguments of `Job.run`.

Each is declared once, as an attrs field: in `Settings`, or in the class of the plugin that uses it.
Its flag, its help and its checks follow from the field's type, default and metadata.
"""

import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

import attrs

from mrcore.errors import UsageError
from mrcore.model.declaration import Input, check_count, check_options
from mrcore.model.derived import Derived, Option

if TYPE_CHECKING:
    from datetime import date

    from mrcore.model.conditions import Condition
    from mrcore.model.importer import Importer
    from mrcore.registry.loading import Registry

PathLike = str | os.PathLike[str]
Configured = TypeVar("Configured")

# The sections of --help, in their order. They follow the options of the command itself.
GROUPS = INPUT, OUTPUT, RUNNING, CLUSTERS = ("Input", "Output", "Running", "Clusters")
# The kinds of plugin class whose attrs fields are settings, and the section that lists those.
CONFIGURABLE = {"engine": CLUSTERS}

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}


class Setting(NamedTuple):
    """The declaration of one setting. An attrs field gives all but the first three as metadata."""

    name: str
    type: Any = str
    default: Any = None
    help: str | None = None
    metavar: str | None = None
    # The section of --help.
    group: str | None = None
    # Its flags, where they are not just --NAME.
    flags: tuple[str, ...] = ()
    # Makes it a whole number, which may be no smaller than this.
    least: int | None = None
    is_path: bool = False
    # Whether the flag may be given several times, for a tuple of values.
    repeats: bool = False
    # The kind of component whose names the shell offers as its values.
    completes: str | None = None

    @classmethod
    def of_field(cls, field: "attrs.Attribute[Any]", group: str | None = None) -> "Setting":
        declared = cls(field.alias or field.name, field.type, field.default, group=group)
        if field.default == () and not field.converter:
            declared = declared._replace(repeats=True)
        known = {key: field.metadata[key] for key in cls._fields[3:] if key in field.metadata}
        return declared._replace(**known)

    @classmethod
    def of_option(cls, option: Option) -> "Setting":
        """Return the setting that gives a derived field its `Option`."""
        metavar = "FILE" if option.is_file else "TEXT"
        return cls(option.name, help=option.help, metavar=metavar, group=INPUT)

    @property
    def flag(self) -> str:
        return self.flags[-1] if self.flags else "--" + self.name.replace("_", "-")

    def check(self, value: object) -> None:
        if self.least is not None and value is not None:
            check_count(self.name, value, self.least)


def settings_of(cls: Any, group: str | None = None) -> list[Setting]:
    """Return the settings that an attrs class declares."""
    return [Setting.of_field(field, group) for field in attrs.fields(cls) if field.init]


def _flag(group: str, metavar: str | None, help: str, **more: Any) -> dict[str, Any]:
    """Return the metadata of a setting that has a flag. `more` are fields of `Setting`."""
    return {"group": group, "metavar": metavar, "help": help, **more}


def _one_or_several(names: str | Sequence[str] | None) -> str | Sequence[str] | None:
    """Return a lone name in place of a list of one, and None for a list of none."""
    if isinstance(names, list | tuple) and len(names) < 2:
        return names[0] if names else None
    return names


@attrs.frozen(kw_only=True, slots=False, eq=False)
class Settings:
    """How to run a job. These replace the job's own, but `files` and `properties` add to them."""

    indir: "PathLike | Input | Sequence[PathLike | Input] | None" = attrs.field(
        default=None,
        metadata=_flag(
            INPUT, None, "Read this file, directory or glob. May repeat.",
            flags=("-i", "--input"), is_path=True, repeats=True,
        ),
    )  # fmt: skip
    format: "str | Importer | type[Importer] | None" = attrs.field(
        default=None,
        metadata=_flag(INPUT, "SPEC", "Read raw logs in this format.", completes="importer"),
    )
    encoding: str | None = attrs.field(
        default=None,
        metadata=_flag(INPUT, None, "Decode raw logs with this encoding.  [default: utf-8]"),
    )
    # True detects the format if the job needs a field that plain TSV lacks. "always" also detects
    # it for a job that names no field, unless the input is plain TSV or no format reads it.
    detect: bool | Literal["always"] = False
    skip_unknown: bool = attrs.field(
        default=False, metadata=_flag(INPUT, None, "Skip files whose format is not detected.")
    )
    # Fields to compute from those of the input, after the job's own.
    derived: Sequence[Derived] = attrs.field(default=())
    let: str | Sequence[str] = attrs.field(
        default=(),
        metadata=_flag(INPUT, "NAME=EXPR", "Add a field, such as kb=result_size/1024. May repeat."),
    )
    where: "str | Condition | Sequence[str | Condition]" = attrs.field(
        default=(),
        metadata=_flag(
            INPUT, "CONDITION",
            "Keep the records that meet this, such as status>=500, path~^/api or"
            " 'ip not in 10.0.0.0/8 and bot=false'. May repeat; all must hold.",
        ),
    )  # fmt: skip
    since: "str | date | None" = attrs.field(
        default=None,
        metadata=_flag(
            INPUT, "TIME", "Keep the records from then on: 2024-03-01, 7d, 'yesterday 14:00'."
        ),
    )
    until: "str | date | None" = attrs.field(
        default=None, metadata=_flag(INPUT, "TIME", "Keep the records before then.")
    )
    tz: str | None = attrs.field(
        default=None,
        metadata=_flag(
            INPUT,
            "ZONE",
            "Read and print times in this zone.  [default: MR_TZ, or UTC]",
        ),
    )
    files: PathLike | Sequence[PathLike] | None = attrs.field(
        default=None,
        metadata=_flag(
            INPUT,
            None,
            "Make this file available to the tasks. May repeat.",
            flags=("--file",),
            is_path=True,
            repeats=True,
        ),
    )
    max_bad: int | None = attrs.field(
        default=None,
        metadata=_flag(INPUT, "N", "Allow up to N bad records or unparsable lines.", least=0),
    )

    outdir: PathLike | None = attrs.field(
        default=None,
        metadata=_flag(
            OUTPUT, "DIR", "Write a dataset here, or to stdout with -.",
            flags=("-o", "--output"), is_path=True,
        ),
    )  # fmt: skip
    parts: str | None = attrs.field(
        default=None,
        metadata=_flag(
            OUTPUT, "NAME", "Store the parts as tsv, gzip, zstd or parquet.  [default: tsv]"
        ),
    )
    partition_by: str | Sequence[str] | None = attrs.field(
        default=None,
        converter=_one_or_several,
        metadata=_flag(
            OUTPUT, "FIELD", "Write a directory for each value. May repeat, to nest.", repeats=True
        ),
    )
    replace_partitions: bool = attrs.field(
        default=False,
        metadata=_flag(OUTPUT, None, "Keep the partitions that this run does not write."),
    )
    reducers: int | None = attrs.field(
        default=None, metadata=_flag(RUNNING, "N", "Reduce into N part files.", least=1)
    )
    force: bool = attrs.field(
        default=False,
        metadata=_flag(OUTPUT, None, "Overwrite an imported dataset, or files that no job wrote."),
    )
    fail_if_empty: bool = attrs.field(
        default=False,
        metadata=_flag(
            OUTPUT,
            None,
            "If an input gives no records, keep the old output and exit with status 3.",
        ),
    )
    keep_stages: bool = attrs.field(
        default=False, metadata=_flag(OUTPUT, None, "Keep each stage's output, in DIR/_stages.")
    )
    stats: PathLike | None = attrs.field(
        default=None,
        metadata=_flag(RUNNING, "FILE", "Write the totals, or the error, as JSON.", is_path=True),
    )
    quiet: bool = attrs.field(
        default=False, metadata=_flag(RUNNING, None, "Print only warnings and errors.")
    )

    workers: int | None = attrs.field(
        default=None,
        metadata=_flag(RUNNING, "N", "Use N local processes.  [default: one per CPU]", least=1),
    )
    memory: int | str = attrs.field(
        default="512M",
        metadata=_flag(RUNNING, "SIZE", "Share this much memory among the local processes."),
    )
    dry_run: bool = attrs.field(
        default=False, metadata=_flag(RUNNING, None, "Print the plan and run nothing.")
    )
    limit: int | None = attrs.field(
        default=None,
        metadata=_flag(
            RUNNING,
            "N",
            "Try the job locally on the first N records, and print its output.",
            least=1,
        ),
    )
    debug: bool = attrs.field(
        default=False, metadata=_flag(RUNNING, None, "Run in one process, for breakpoint().")
    )

    engine: str = attrs.field(
        default="local",
        metadata=_flag(
            CLUSTERS, "NAME", "Run on this engine; see `mr list-engines`.", completes="engine"
        ),
    )
    properties: Mapping[str, object] = attrs.field(
        default={},
        alias="hadoop_options",
        metadata=_flag(
            CLUSTERS, "KEY=VALUE", "Set a property of the engine or store. May repeat.",
            flags=("-D",), repeats=True,
        ),
    )  # fmt: skip

    # The values of the settings that plugins declare, by name.
    options: Mapping[str, Any] = {}

    @classmethod
    def checked(cls, **given: Any) -> "Settings":
        """Make settings from keyword arguments. None stands for the default."""
        given.setdefault("hadoop_options", given.pop("properties", None))
        own: dict[str, Any] = {}
        options = dict(given.pop("options", None) or {})
        for name, value in given.items():
            if value is None:
                continue
            if name in CORE_SETTINGS:
                CORE_SETTINGS[name].check(value)
                own[name] = value
            elif value not in ((), []):
                options[name] = value
        settings = cls(**own, options=options)
        check_options(settings.properties)
        if settings.engine != "local" and (settings.debug or settings.limit):
            raise UsageError("--debug and --limit are local trials; leave out --engine")
        if settings.memory_bytes < 1024:
            raise UsageError(f"--memory {settings.memory} is too little; write a size such as 512M")
        return settings

    def _replace(self, **changes: Any) -> "Settings":
        return attrs.evolve(self, **changes)

    def option(self, name: str) -> str | None:
        """Return the value of a derived field's `Option`: as given, or from the environment."""
        value = self.tz if name == "tz" else self.options.get(name)
        return str(value or os.environ.get(f"MR_{name.upper()}") or "") or None

    def configured(self, cls: type[Configured]) -> Configured:
        """Make an instance of a plugin's attrs class, with the values given for its settings."""
        values = {}
        for setting in settings_of(cls):
            if setting.name in self.options:
                setting.check(self.options[setting.name])
                values[setting.name] = self.options[setting.name]
        return cls(**values)

    @property
    def memory_bytes(self) -> int:
        size = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([KMGT]?)(?:I?B)?", str(self.memory).upper())
        if not size:
            raise UsageError(f"--memory takes a size such as 512M or 2G, not {self.memory!r}")
        return int(float(size[1]) * _UNITS[size[2]])


CORE_SETTINGS = {each.name: each for each in settings_of(Settings) if each.name != "options"}


class PluginSetting(NamedTuple):
    """A setting, and the kind and name of the component that declares it."""

    setting: Setting
    kind: str
    owner: str


def plugin_settings(registry: "Registry") -> list[PluginSetting]:
    """Return the settings that plugins declare. This loads every plugin."""
    found = [
        PluginSetting(setting, kind, entry.name)
        for kind, group in CONFIGURABLE.items()
        for entry in registry.entries(kind)
        if attrs.has(entry.component)
        for setting in settings_of(entry.component, group)
    ]
    for option in registry.field_options():
        if option.name not in CORE_SETTINGS:
            found.append(PluginSetting(Setting.of_option(option), "field", ""))
    return found
