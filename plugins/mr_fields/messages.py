"""The fields of an application's message, from any input that has one of the usual names."""

from collections.abc import Sequence

from mrcore import Derived, Importer, hookimpl
from mrcore.model.derived import Translated

_HELP = {
    "level": "The level, as it was logged: ERROR, warn, 50.",
    "severity": "The level in syslog's words, from emerg to debug: err.",
    "message": "The message, from a key such as msg or MESSAGE.",
    "pattern": "The message's first line, with numbers, ids, addresses and paths as *.",
}
_A_LEVEL = "a field such as level, lvl or PRIORITY, which this input lacks"
_A_MESSAGE = "a field such as message or msg, which this input lacks"
_REQUIRES = {"level": _A_LEVEL, "severity": _A_LEVEL, "message": _A_MESSAGE, "pattern": _A_MESSAGE}


@hookimpl
def mr_fields(stored: Sequence[str], importer: Importer | None) -> list[Derived]:
    from mr_fields.log_keys import Key, from_keys, keys_of
    from mr_fields.severities import of_level

    numbers = keys_of("severity", stored)
    # Elsewhere, a field of this name is likely a line's number.
    has_whole_lines = importer is not None and (importer.payload == "line" or importer.verbatim)
    sources = [
        ("level", keys_of("level", stored)),
        # Syslog derives its severity from the priority.
        ("level", [Key("severity")]),
        ("severity", [*numbers, Key("level", of_level)]),
        ("severity", numbers),
        ("message", keys_of("message", stored)),
        ("message", [Key("line")] if has_whole_lines else []),
    ]
    pattern = Derived(
        "pattern",
        ("message",),
        _pattern,
        help=_HELP["pattern"],
        requires=_REQUIRES["pattern"],
        vector=_patterns,
    )
    fields = [from_keys(name, keys, _HELP[name], _REQUIRES[name]) for name, keys in sources if keys]
    return [
        Translated(*each, help=each.help, requires=each.requires)
        if each.name == "severity"
        else each
        for each in [*fields, pattern]
    ]


def _pattern(message: str) -> str:
    """Load the patterns only when they are used, since compiling them takes a while."""
    from mr_fields.patterns import pattern_of

    return pattern_of(message)


def _patterns(messages: Sequence[str]) -> list[str]:
    from mr_fields.patterns import patterns_of

    return patterns_of(messages)
