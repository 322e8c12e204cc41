"""Levels as programs write them, in the eight words of syslog."""

import re

SEVERITIES = ("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug")

_NAMES = {
    "emerg": "emergency emer panic",
    "alert": "",
    "crit": "critical fatal ftl fata crt dpanic c f",
    "err": "error erro eror severe fail exception e",
    "warning": "warn wrn w",
    "notice": "note system config n",
    "info": "information informational inf log http i",
    "debug": "dbg dbug debu trace trac trce trc verbose vrb silly fine finer finest d t v",
}
_BY_NAME = {name: word for word, names in _NAMES.items() for name in (word, *names.split())}
_PHP = {
    **dict.fromkeys(["Fatal error", "Parse error", "Recoverable fatal error"], "crit"),
    "Deprecated": "notice",
}
# Each scale has the lowest number of each severity, in falling order.
_PINO = ((60, "crit"), (50, "err"), (40, "warning"), (30, "info"), (10, "debug"))
_PYTHON = ((50, "crit"), (40, "err"), (30, "warning"), (20, "info"), (1, "debug"))
_OTLP = ((21, "crit"), (17, "err"), (13, "warning"), (9, "info"), (1, "debug"))


def of_level(level: str) -> str:
    """Return the severity of a name, of syslog's 0 to 7, or of pino's and Bunyan's 10 to 60."""
    level = level.removesuffix(".0")
    if re.fullmatch("[0-7]", level):
        return SEVERITIES[int(level)]
    if level in _PHP:
        return _PHP[level]
    # Some programs grade a level further: DEBUG2, D1, trace8, and slog's INFO+2.
    name = re.fullmatch(r"\W*([a-z]+)(?:[+-]?[0-9]+)?\W*", level.lower())
    return _BY_NAME.get(name[1], "") if name else _on_scale(level, _PINO)


def of_python_number(number: str) -> str:
    """Return the severity of a `levelno` of Python's logging."""
    return _on_scale(number, _PYTHON)


def of_otlp_number(number: str) -> str:
    """Return the severity of OpenTelemetry's 1 to 24, or of the name that protobuf gives one."""
    if number.startswith("SEVERITY_NUMBER_"):
        return of_level(number.removeprefix("SEVERITY_NUMBER_"))
    return _on_scale(number, _OTLP)


def _on_scale(number: str, scale: tuple[tuple[int, str], ...]) -> str:
    number = number.removesuffix(".0")
    if not re.fullmatch("[0-9]{1,2}", number):
        return ""
    return next((word for lowest, word in scale if int(number) >= lowest), "")
