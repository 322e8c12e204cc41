"""HAProxy's log-format language, as its configuration manual defines it.

No field of open length can hold the character that ends it, so a line is read in linear time.
"""

import re
import shlex

from mr_importers.web.vocabulary import identifier
from mrcore import UsageError

# A number. -1 stands for a phase that was never reached, and + marks a count still growing.
N = r"(?:-1?|\+?(\d{1,20}))"
STAMP = r"\d\d/[A-Z][a-z][a-z]/\d{4}:\d\d:\d\d:\d\d(?:\.\d{3})?"

_NUMBERS = {
    "TR": "request_ms",
    "Tw": "queue_ms",
    "Tc": "connect_ms",
    "Tr": "upstream_duration_ms",
    "Ta": "duration_ms",
    "Tt": "total_ms",
    "Th": "handshake_ms",
    "Ti": "idle_ms",
    "Tq": "wait_ms",
    "Td": "transfer_ms",
    "Tu": "user_ms",
    "Ts": "epoch",
    "ms": "milliseconds",
    "ST": "status",
    "B": "result_size",
    "U": "bytes_received",
    "rc": "retries",
    "pid": "pid",
    "cp": "client_port",
    "fp": "port",
    "bp": "source_port",
    "sp": "upstream_port",
    "ac": "process_connections",
    "fc": "frontend_connections",
    "bc": "backend_connections",
    "sc": "server_connections",
    "sq": "server_queue",
    "bq": "backend_queue",
    "lc": "log_count",
    "rt": "request_count",
}
_ADDRESSES = {"ci": "ip", "fi": "server_ip", "bi": "source_ip", "si": "upstream_ip"}
_WORDS = {
    "f": "frontend",
    "ft": "frontend",
    "b": "backend",
    "s": "server",
    "H": "hostname",
    "HM": "method",
    "HU": "uri",
    "HP": "uri_path",
    "HPO": "uri_path",
    "HV": "protocol",
    "HQ": "query_string",
    "CC": "request_cookie",
    "CS": "response_cookie",
    "ID": "request_id",
    "sslc": "ssl_cipher",
    "sslv": "ssl_protocol",
}
_BRACED = {"hr": "request_headers", "hs": "response_headers"}
_STAMPS = ("t", "tr", "T", "Tl", "trg", "trl")
# HAProxy 2.7 and later define these.
_HTTP = (
    "%ci:%cp [%tr] %ft %b/%s %TR/%Tw/%Tc/%Tr/%Ta %ST %B %CC %CS %tsc "
    "%ac/%fc/%bc/%sc/%rc %sq/%bq %hr %hs %{+Q}r"
)
_BUILT_IN = {
    "HTTP": _HTTP,
    "HTTPS": f"{_HTTP} %[fc_err]/%[ssl_fc_err,hex]/%[ssl_c_err]/%[ssl_c_ca_err]/"
    "%[ssl_fc_is_resumed] %[ssl_fc_sni]/%sslv/%sslc",
    "TCP": "%ci:%cp [%t] %ft %b/%s %Tw/%Tc/%Tt %B %ts %ac/%fc/%bc/%sc/%rc %sq/%bq",
}
_VARIABLE = r"%(?:\{([^}]*)\})?(%|\[[^\]]*\]|[A-Za-z]+)"
_WAY_OUT = "the format regex reads such lines"


def read_log_format(pasted: str) -> tuple[list[str], str]:
    """Give the names of a log-format's fields, and a pattern with a group for each."""
    pattern, variables = _variables(_format_string(pasted))
    if not variables:
        raise UsageError(f"the log format {pasted!r} has no %variable")
    names = []
    for place, (variable, quoted, literal) in enumerate(variables, 1):
        is_last = place == len(variables)
        if not (literal or is_last):
            raise UsageError(f"nothing marks where %{variable} ends; {_WAY_OUT}")
        name, shape = _field(variable, quoted, literal[:1])
        names.append(name)
        if variable not in _BRACED:
            pattern += shape + re.escape(literal)
        elif pattern.endswith(r"\ ") and literal[:1] in " ":
            # With nothing captured, HAProxy writes nothing, and merges the spaces.
            pattern = pattern.removesuffix(r"\ ") + f"(?: {shape})?{re.escape(literal)}"
        else:
            pattern += f"(?:{shape})?{re.escape(literal)}"
    if "total_ms" in names and "duration_ms" not in names:
        names[names.index("total_ms")] = "duration_ms"
    return names, pattern


def _variables(format: str) -> tuple[str, list[tuple[str, bool, str]]]:
    """A pattern for the first text; then each variable, whether it has +Q, and the text after."""
    first, *pieces = re.split(_VARIABLE, format)
    literals, variables = [first], []
    by_default = False
    for flags, variable, literal in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        given = (flags or "").split(",")
        if unknown := set(given) - {"", "+Q", "-Q", "+E", "-E", "+M", "-X"}:
            raise UsageError(f"cannot read the flag {min(unknown)} of %{variable}; {_WAY_OUT}")
        quoted = "+Q" in given or (by_default and "-Q" not in given)
        if variable == "o":
            by_default = quoted
            literals[-1] += literal
        elif variable == "%":
            literals[-1] += f"%{literal}"
        else:
            variables.append((variable, quoted))
            literals.append(literal)
    first, *literals = (re.sub(" +", " ", literal) for literal in literals)
    return re.escape(first.lstrip(" ")), [(*v, t) for v, t in zip(variables, literals, strict=True)]


def _field(variable: str, quoted: bool, stop: str) -> tuple[str, str]:
    if variable in _NUMBERS:
        return _NUMBERS[variable], N
    if variable in _STAMPS:
        return "dt_tm", rf"(?:-|({STAMP}(?: [+-]\d{{4}})?))"
    if variable in ("ts", "tsc"):
        return "termination_state", r"([\w-]{2,4})"
    if variable in _BRACED:
        return _BRACED[variable], r'"?\{([^}]*)\}"?' if quoted else r"\{([^}]*)\}"
    if variable in _ADDRESSES:
        name, shape = _ADDRESSES[variable], r"[\w:.-]{1,45}"
    elif variable in _WORDS:
        name, shape = _WORDS[variable], f"[^ {re.escape(stop)}]*"
    elif variable == "r":
        name, shape = "request", r"<BADREQ>|[A-Z_-]{1,30} [^ ]+ HTTP/\d\.\d"
    elif variable.startswith("["):
        name, shape = identifier(variable), f"[^{re.escape(stop)}]*" if stop else ".*"
    else:
        raise UsageError(f"cannot read %{variable} in the log format; {_WAY_OUT}")
    return name, '"([^"]*)"' if quoted else f"({shape})"


def _format_string(pasted: str) -> str:
    """The format in a whole configuration line, a quoted string or bare text."""
    text = pasted.strip()
    if re.match(r"log-format\s", text) or re.fullmatch(r""""(?:[^"\\]|\\.)*"|'[^']*'""", text):
        try:
            # A NUL stands in for HAProxy's \t, which a shell does not know.
            text = shlex.split(text.replace("\\t", "\0"), comments=True)[-1]
        except ValueError as error:
            raise UsageError(f"cannot read the log format {pasted!r}: {error}") from None
    text = text.replace("\\ ", " ").replace("\\t", "\t").replace("\0", "\t")
    return re.sub(r"\$\{?HAPROXY_(\w+)_LOG_FMT\}?", _built_in_format, text)


def _built_in_format(variable: re.Match[str]) -> str:
    if variable[1] not in _BUILT_IN:
        raise UsageError(f"cannot read {variable[0]} in the log format; {_WAY_OUT}")
    return _BUILT_IN[variable[1]]
