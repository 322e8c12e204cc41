"""What a user agent says of its client, by the rules of ua-parser and crawler-user-agents.

The libraries try some 2,800 patterns in turn. Here the same ones run, behind a prefilter.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

from mr_fields.escapes import unescape
from mr_fields.prefilter import Prefilter
from mrcore import MISSING, MRError

# Real agents are far shorter, and some rules are slow on long texts.
MOST_CHARACTERS = 1000
UNKNOWN = "Other"

_BROWSERS, _SYSTEMS, _DEVICES = range(3)
_TABLET = re.compile("iPad|Kindle|Tablet(?! PC)|Playbook")
_PHONE = re.compile("iPhone|iPod|Smartphone|Feature Phone")
_PHONE_SYSTEM = re.compile(
    "Android|iOS|BlackBerry|Symbian|Nokia|KaiOS|Firefox OS|Windows (Phone|Mobile)"
)
_DESKTOP_SYSTEMS = frozenset(["Windows", "Mac OS", "Mac OS X", "Chrome OS"])

# The four fields of one agent are asked for close together, and build on each other.
_shared = lru_cache(maxsize=2048)


def browser(logged: str) -> str:
    return "" if logged in MISSING else _family(_BROWSERS, _as_sent(logged))


def system(logged: str) -> str:
    return "" if logged in MISSING else _family(_SYSTEMS, _as_sent(logged))


def bot(logged: str) -> str:
    return "true" if logged not in MISSING and _is_bot(_as_sent(logged)) else "false"


def device(logged: str) -> str:
    """Return the kind of device, judged from the model and the system that ua-parser names."""
    if logged in MISSING:
        return ""
    agent = _as_sent(logged)
    if _is_bot(agent):
        return "bot"
    model, os = _family(_DEVICES, agent), _family(_SYSTEMS, agent)
    # Android's browsers say "Mobile" on phones alone; its apps say neither.
    if _TABLET.search(model) or (os == "Android" and "Safari" in agent and "Mobi" not in agent):
        return "tablet"
    if _PHONE_SYSTEM.match(os) or _PHONE.search(model):
        return "mobile"
    return "desktop" if os in _DESKTOP_SYSTEMS or "X11" in agent else "other"


def _as_sent(logged: str) -> str:
    """Return an agent as the client sent it, with the server's escapes decoded."""
    agent = unescape(logged[:MOST_CHARACTERS])
    if " " in agent:
        return agent
    # IIS writes a space as +. CloudFront writes it as %20, or encodes that again as %2520.
    once = unquote(agent.replace("+", " "))
    return unquote(once) if "%2520" in agent else once


@_shared
def _is_bot(agent: str) -> bool:
    return _crawler_test()(agent) or _family(_DEVICES, agent) == "Spider"


@_shared
def _family(domain: int, agent: str) -> str:
    """Return the browser, system or device that the first matching rule names."""
    rules, prefilter = _rules(domain)
    for number in prefilter.candidates(agent):
        if found := rules[number](agent):
            return str(found.family)
    return UNKNOWN


@cache
def _rules(domain: int) -> tuple[Sequence[Any], Prefilter]:
    from ua_parser import load_lazy_builtins

    rules = load_lazy_builtins()[domain]
    return rules, Prefilter(rule.regex for rule in rules)


@cache
def _crawler_test() -> Callable[[str], bool]:
    """Return a function that tells whether an agent is on the list of crawlers."""
    import json
    from importlib.util import find_spec
    from pathlib import Path

    # Importing the package would read its list in the locale's encoding, and fail in ASCII.
    package = find_spec("crawleruseragents")
    if not (package and package.origin):
        raise MRError("the fields bot and device need the package crawler-user-agents")
    listed = Path(package.origin).with_name("crawler-user-agents.json").read_bytes()
    patterns = [crawler["pattern"] for crawler in json.loads(listed)]
    candidates = Prefilter(patterns).candidates
    compiled = cache(re.compile)
    return lambda agent: any(compiled(patterns[n]).search(agent) for n in candidates(agent))
