"""Derived fields of time, requests and clients.

The names here are for importers, to read timestamps and the escapes of web servers.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mr_fields.escapes import unescape
    from mr_fields.log_keys import fields_with_synonyms, vendor_fields
    from mr_fields.time_field import record_time
    from mr_fields.time_format import TimeFormat
    from mr_fields.timestamps import (
        CLF_TIMESTAMP,
        ISO_TIMESTAMP,
        MONTHS,
        WallClock,
        clock_seconds,
        epoch_seconds,
        iso_seconds,
        month_number,
        timestamp_seconds,
    )

__all__ = [
    "CLF_TIMESTAMP",
    "ISO_TIMESTAMP",
    "MONTHS",
    "TimeFormat",
    "WallClock",
    "clock_seconds",
    "epoch_seconds",
    "fields_with_synonyms",
    "iso_seconds",
    "month_number",
    "record_time",
    "timestamp_seconds",
    "unescape",
    "vendor_fields",
]

_MODULES = dict.fromkeys(__all__, "timestamps") | {
    "TimeFormat": "time_format",
    "fields_with_synonyms": "log_keys",
    "record_time": "time_field",
    "unescape": "escapes",
    "vendor_fields": "log_keys",
}
_RELEASED_NAMES = {
    "CLF_STAMP": "CLF_TIMESTAMP",
    "ISO_STAMP": "ISO_TIMESTAMP",
    "StampFormat": "TimeFormat",
    "clf_seconds": "timestamp_seconds",
    "stamp_seconds": "timestamp_seconds",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a name when it is first used, since every command loads this package."""
        name = _RELEASED_NAMES.get(name, name)
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
