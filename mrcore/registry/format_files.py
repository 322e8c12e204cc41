"""Format files: TOML that saves a format with its options and aliases.

A file makes an instance of the importer that it names, so tasks and datasets never need the file.
"""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import attrs

from mrcore.errors import MRError, UsageError, printable, unknown
from mrcore.model.derived import FILE_DATE
from mrcore.model.importer import Importer, Preset, apply_preset

SUFFIX = ".toml"
DIRECTORY_VARIABLE = "MR_FORMATS"

_KINDS = {bool: "true or false", int: "a whole number", str: "text in quotes"}


class Installed(NamedTuple):
    """What a format file asks of the plugins."""

    # Returns the class of a format, by name.
    find: Callable[[str], type[Importer]]
    # Makes the derived fields of an importer's stored ones, which checks its time options.
    derive: Callable[[tuple[str, ...], Importer], object]


class _Description:
    """The docstring of a format file's class, which is read only if it is asked for."""

    def __get__(self, instance: object, owner: "type[FormatFile]") -> str:
        return str(owner.content().get("description") or f"The format file {owner.path}.")


class FormatFile(Importer):
    """Stands for a file among the importer classes. Calling it makes the importer that it saves."""

    path: ClassVar[str]
    # Whether it is the user's own, and not a plugin's.
    is_own: ClassVar[bool]
    installed: ClassVar[Installed]
    _content: ClassVar[dict[str, Any] | None] = None

    def __new__(cls, **given: Any) -> Any:
        options = {key.replace("-", "_"): value for key, value in cls.content().items()}
        options.pop("description", None)
        aliases = options.pop("aliases", {})
        if not isinstance(aliases, dict):
            raise cls.mistake("aliases", 'it must be a table: [aliases], with lines new = "old"')
        kind = cls._kind(options.pop("format", None))
        if not issubclass(kind, FormatFile):
            cls._check_options(kind, options | given)
        try:
            importer = kind(**(options | given))
        except (MRError, ValueError, TypeError) as error:
            key = next((key for key in options if key in str(error)), "format")
            raise cls.mistake(key, str(error)) from None
        aliases = Preset.of(importer).aliases | aliases
        cls._check_fields(importer, aliases)
        if cls.is_own:
            cls._check_with_plugins(importer)
        apply_preset(importer, Preset(cls.name, aliases, cls.is_own))
        return importer

    @classmethod
    def content(cls) -> dict[str, Any]:
        """Return the file's keys and values, which are read once."""
        if cls._content is None:
            cls._content = _read(cls.path)
        return cls._content

    @classmethod
    def mistake(cls, key: str, reason: str) -> UsageError:
        """Return the error for one key of the file."""
        return UsageError(f"{printable(cls.path)}, key {printable(key)}: {reason}")

    @classmethod
    def _kind(cls, name: object) -> type[Importer]:
        """Return the class that the key `format` names."""
        if not isinstance(name, str):
            raise cls.mistake("format", 'it must name a format, as in format = "regex"')
        try:
            kind = cls.installed.find(name)
        except UsageError as error:
            raise cls.mistake("format", str(error)) from None
        if kind is cls or kind.choose is not Importer.choose:
            raise cls.mistake("format", f"it must name the format that reads the lines, not {name}")
        return kind

    @classmethod
    def _check_options(cls, kind: type[Importer], options: Mapping[str, Any]) -> None:
        """Refuse an option that is unknown, missing, or of the wrong type."""
        declared = {field.alias: field for field in attrs.fields(kind) if field.init}
        for key, value in options.items():
            if key not in declared:
                raise cls.mistake(key, unknown("key", key, [*declared, "aliases", "description"]))
            field = declared[key]
            wanted: Any = field.type
            # A converter takes the number of `year = 2024` for text.
            is_converted = field.converter and type(value) in (int, str)
            if wanted in _KINDS and type(value) is not wanted and not is_converted:
                raise cls.mistake(key, f"it must be {_KINDS[wanted]}, not {value!r}")
            if callable(field.converter) and not isinstance(field.converter, attrs.Converter):
                try:
                    field.converter(value)
                except (MRError, ValueError, TypeError) as error:
                    raise cls.mistake(key, str(error)) from None
        for key, field in declared.items():
            if field.default is attrs.NOTHING and key not in options:
                raise cls.mistake(key, f"it is missing, and the format {kind.name} needs it")

    @classmethod
    def _check_fields(cls, importer: Importer, aliases: Mapping[str, object]) -> None:
        """Refuse an alias that cannot work. Fields that depend on the input are not known yet."""
        stored: Sequence[str] = importer.fields
        for name, source in aliases.items():
            key = f"aliases.{name}"
            if not isinstance(source, str):
                hint = "; options belong above [aliases]"
                raise cls.mistake(key, f"it must be a field's name in quotes, not {source!r}{hint}")
            if name in stored:
                raise cls.mistake(key, 'the format has that field already; write new = "old"')
            known = (*stored, *aliases, *(field.name for field in importer.derived))
            if stored and source not in known:
                raise cls.mistake(key, unknown("field", source, stored))
        for name in filter(None, map(str.strip, importer.time_field.split(","))):
            if stored and name.lower() not in map(str.lower, (*stored, *aliases)):
                raise cls.mistake("time_field", unknown("field", name, stored))

    @classmethod
    def _check_with_plugins(cls, importer: Importer) -> None:
        """Refuse a wrapper or a time format that no plugin can read."""
        key = "unwrap"
        try:
            if importer.unwrap and not cls.installed.find(importer.unwrap).payload:
                raise UsageError(f"{importer.unwrap} is no wrapper")
            key = "time_format"
            if importer.time_format:
                probe = Importer(time_format=importer.time_format)
                cls.installed.derive(("timestamp", FILE_DATE), probe)
        except UsageError as error:
            raise cls.mistake(key, str(error)) from None


def format_class(
    path: "str | os.PathLike[str]", installed: Installed, is_own: bool
) -> type[FormatFile]:
    """Return the class that stands for a format file, without reading the file."""
    name = Path(path).stem
    members = {"name": name, "path": os.fspath(path), "installed": installed, "is_own": is_own}
    return type(name, (FormatFile,), {**members, "__doc__": _Description()})


def own_format_files() -> list[Path]:
    """Return the format files in the directory that `MR_FORMATS` names."""
    directory = Path(os.path.expanduser(os.environ[DIRECTORY_VARIABLE]))
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        place = printable(str(directory))
        raise UsageError(f"cannot list {DIRECTORY_VARIABLE}, {place}: {error.strerror}") from None
    return [path for path in paths if path.suffix.lower() == SUFFIX and path.name[0] != "."]


def _read(path: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        reason = error.strerror
        raise UsageError(f"cannot read the format file {printable(path)}: {reason}") from None
    except UnicodeError:
        raise UsageError(f"{printable(path)} must be saved as UTF-8") from None
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{printable(path)} is not TOML: {error}{_line(text, error)}") from None


def _line(text: str, error: Exception) -> str:
    """Quote the line that a syntax error is in, which shows its key."""
    number = str(error).partition("at line ")[2].partition(",")[0]
    if not number.isdecimal():
        return ""
    line = text.split("\n")[int(number) - 1]
    hint = "\nPut a pattern in single quotes, which keep backslashes." if "\\" in line else ""
    return f"\n  {printable(line, 200)}{hint}"
