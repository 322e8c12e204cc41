"""The fields of a web request, from any input that has the web formats' names."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from mr_fields import urls
from mr_fields.durations import in_seconds, total, total_of_tries
from mrcore import Derived, Importer, Noted, hookimpl

_HELP = {
    "method": "The request's method: GET.",
    "path": "The path that was asked for, with no host or query: /docs/a.html.",
    "query": "What follows the path's question mark: q=1.",
    "protocol": "The request's protocol: HTTP/1.1.",
    "section": "The path's first directory: docs.",
    "request": "The request line, put together from its parts.",
    "duration": "The seconds that the request took.",
    "upstream_duration": "The seconds that the servers behind a proxy took, with retries added.",
    "status_class": "The kind of status: 2xx, 5xx.",
    "route": "The path, with each number, UUID or long hex segment as :id.",
    "extension": "The extension of the path's file, in lower case: css.",
    "asset": "true for a style, a script, an image or a font, and else false.",
    "referer_host": "The host that the referer names: news.example.net.",
}
# For the fields that have many sources, none of which is worth naming.
_REQUIRES = {
    "duration": (
        "a response time, which this input lacks. nginx logs one if its log_format has"
        " $request_time, and Apache if its LogFormat has %D; give the format the same log_format"
    ),
    "upstream_duration": (
        "the response time of an upstream server, which this input lacks. nginx logs one if its"
        " log_format has $upstream_response_time; give the format the same log_format"
    ),
}
# What nginx's $host$request_uri and $host$uri$is_args$args are stored as.
_HOST_AND_URI = ("host_uri", "host_uri_path_is_args_query_string")
_PHASES = ("request_processing_time", "target_processing_time", "response_processing_time")


@hookimpl
def mr_fields(stored: Sequence[str], importer: Importer | None) -> list[Derived]:
    # These are made only from what was logged. A request line that was put together from a method
    # and a path would pass for a source of the query and the protocol, and give empty ones.
    logged = set(stored)
    if importer:
        logged.update(field.name for field in importer.derived)
    first_hand = [f for f in _request_parts() if not stored or logged.issuperset(f.needs)]
    return [*first_hand, *_durations(), *_classes()]


def _field(name: str, needs: str, function: Callable[..., str | Noted]) -> Derived:
    """Make a field from `needs`, which are separated by spaces."""
    requires = _REQUIRES.get(name, "")
    return Derived(name, tuple(needs.split()), function, help=_HELP[name], requires=requires)


def _request_parts() -> Iterator[Derived]:
    """Yield each part of a request once for each of its sources, the best source first."""
    split = urls.split_request
    yield _field("method", "request", lambda request: split(request)[0])
    yield _field("protocol", "request", lambda request: split(request)[2])
    paths: dict[str, Callable[[str], str]] = {
        "request": urls.path_of_request,
        "uri": urls.path_of_uri,
        **dict.fromkeys(_HOST_AND_URI, _path_after_host),
        # The server has decoded this one, so a question mark is part of it.
        "uri_path": lambda text: text if text.startswith("/") else urls.path_of_uri(text),
    }
    for source, path in paths.items():
        yield _field("path", source, path)
        yield _field("section", source, partial(_section, path))
    yield _field("section", "path", partial(_section, urls.path_of_uri))
    yield _field("query", "request", lambda request: urls.query_of_target(split(request)[1]))
    yield _field("query", "uri query_string", lambda u, q: urls.query_of_target(u) or _query(q))
    yield _field("query", "uri", urls.query_of_target)
    yield from (_field("query", source, urls.query_of_target) for source in _HOST_AND_URI)
    yield _field("query", "query_string", _query)
    yield _field("request", "method uri protocol", urls.join_request)
    yield _field("request", "method uri", urls.join_request)
    yield _field("request", "method uri_path query_string protocol", _request)
    yield _field("request", "method uri_path query_string", _request)
    yield _field("request", "method uri_path protocol", urls.join_request)
    yield _field("request", "method uri_path", urls.join_request)


def _durations() -> Iterator[Derived]:
    for name in ("duration", "upstream_duration"):
        for unit, decimals in (("ns", 9), ("us", 6), ("ms", 3)):
            yield _field(name, f"{name}_{unit}", partial(in_seconds, decimals))
    yield _field("duration", "duration_s", total)
    yield _field("duration", " ".join(_PHASES), total)
    yield _field("upstream_duration", "target_processing_time", total)
    yield _field("upstream_duration", "upstream_response_time", total_of_tries)


def _classes() -> Iterator[Derived]:
    """Yield the fields that sort requests into kinds."""
    yield _field("status_class", "status", _status_class)
    yield _field("route", "path", urls.route_of_path)
    yield _field("extension", "path", urls.extension_of_path)
    yield _field("asset", "path", urls.is_asset)
    yield _field("referer_host", "referer", urls.host_of_url)


def _path_after_host(text: str) -> str:
    return urls.path_of_target("".join(text.partition("/")[1:]))


def _section(path: Callable[[str], str], text: str) -> str:
    return urls.section_of_path(path(text))


def _query(query_string: str) -> str:
    return "" if query_string == "-" else query_string.removeprefix("?")


def _request(method: str, path: str, query_string: str, protocol: str = "") -> str:
    query = _query(query_string)
    return urls.join_request(method, f"{path}?{query}" if query else path, protocol)


def _status_class(status: str) -> str:
    # Proxies log 0 or 000 when they sent no answer.
    is_status = len(status) == 3 and status.isascii() and status.isdecimal() and status[0] != "0"
    return f"{status[0]}xx" if is_status else ""
