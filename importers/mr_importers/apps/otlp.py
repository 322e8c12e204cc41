"""OpenTelemetry's logs, as its file exporter writes them."""

from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple

from mr_importers.apps.json_values import decode
from mr_importers.apps.objects import SAMPLE_RECORDS, Objects
from mr_importers.sampling import first_lines
from mrcore import Unparsable, WrongFormat
from mrcore.model import wire
from mrcore.model.block_parsing import Entries, EntryParser, entries_of

_NOT_OTLP = "expected OTLP's JSON on each line, with resourceLogs"
# What is raised for a line that is not JSON, or has not the shape of OTLP.
_MALFORMED = (ValueError, RecursionError, AttributeError, KeyError, TypeError)


class _Group(NamedTuple):
    """The records of one scope, with its name and the attributes of its resource."""

    records: list[dict[str, Any]]
    scope: str
    resource: dict[str, Any]


class Otlp(Objects):
    """OpenTelemetry's logs in OTLP's JSON, with a batch of records on each line.

    The fields are timestamp, level, severity_number, message, trace_id, span_id and scope, and
    then the attributes of the records and of their resources, such as service.name.

    Example: mr import otlp logs.jsonl -o logs
    """

    name = "otlp"
    looks_ahead = False
    # More specific than json, which would take each resource for a record.
    certainty = 3

    def read(self, lines: Iterator[str]) -> Iterator[Sequence[str] | Unparsable | None]:
        for line in lines:
            try:
                rows = self._rows(_records(line), line) if line else []
            except Unparsable as reason:
                yield reason
                continue
            self.inside_record = True
            yield from rows[:-1]
            self.inside_record = False
            yield rows[-1] if rows else None

    def entry_parser(self, wanted: Sequence[int]) -> EntryParser:
        """Return a parser of the blocks in which `read` would reject, skip and note nothing."""

        def parse_entries(block: bytes) -> Entries | None:
            if not self.names or b"\\ud" in block or b"\\uD" in block:
                return None
            try:
                texts, groups = _groups_in(block)
                return entries_of(texts, self._columns(groups), wanted)
            except _MALFORMED:
                return None

        return parse_entries

    def _columns(self, groups: list[_Group]) -> list[list[str]]:
        """Return a column for each field, or raise one of `_MALFORMED` for an unusual record."""
        own = _own_columns(groups)
        attributes = _attributes_of_each(groups)
        keys = set().union(*attributes)
        if not keys.isdisjoint(own):
            raise ValueError("an attribute needs a prefix")
        if self.fields:
            if not all(name in each for name in self._known - own.keys() for each in attributes):
                raise ValueError("a chosen key may be absent")
        elif not self._known.issuperset([*own, *keys]):
            raise ValueError("a key may be dropped")
        return [own[name] if name in own else self._column(attributes, name) for name in self.names]

    def _sample(self, lines: Iterator[str]) -> Iterator[dict[str, Any]]:
        sample = [line for line in first_lines(lines, SAMPLE_RECORDS) if line.strip()]
        self.has_unseen_keys = next(lines, None) is not None
        rejected = 0
        for line in sample:
            try:
                records = _records(line)
            except Unparsable:
                rejected += 1
                continue
            self.has_unseen_keys |= len(records) > SAMPLE_RECORDS
            yield from islice(records, SAMPLE_RECORDS)
        if sample and rejected == len(sample):
            raise WrongFormat(_NOT_OTLP, sample)


def _records(line: str) -> list[dict[str, Any]]:
    """Return the records of a batch, each with the attributes of its resource."""
    try:
        return [
            _flattened(record, scope, resource)
            for records, scope, resource in _groups(line)
            for record in records
        ]
    except _MALFORMED:
        raise Unparsable(_NOT_OTLP) from None


def _groups(line: str) -> Iterator[_Group]:
    for resource_logs in decode(line, keep_arrays_as_text=False)["resourceLogs"]:
        resource = _attributes(resource_logs.get("resource", {}).get("attributes"))
        for scope_logs in resource_logs.get("scopeLogs") or ():
            scope = scope_logs.get("scope", {}).get("name", "")
            yield _Group(scope_logs.get("logRecords") or [], scope, resource)


def _groups_in(block: bytes) -> tuple[list[bytes], list[_Group]]:
    """Return the text of each record of a block, as `Entries` has them, and the records."""
    texts: list[bytes] = []
    groups: list[_Group] = []
    for line in block.split(b"\n")[:-1]:
        found = list(_groups(wire.decode(line)))
        size = sum(len(group.records) for group in found)
        if not size:
            raise ValueError("a line has no records")
        texts += [line, *repeat(b"", size - 1)]
        groups += found
    return texts, groups


def _own_columns(groups: list[_Group]) -> dict[str, list[str]]:
    """Return the fields that `_flattened` gives every record. Raise unless they are texts."""
    records = [record for group in groups for record in group.records]

    def values(key: str, default: str | None = "") -> list[Any]:
        return list(map(dict.get, records, repeat(key), repeat(default)))

    times = values("timeUnixNano", "0")
    columns = {
        "timestamp": list(map(_time, records)) if "0" in times else times,
        "level": values("severityText"),
        "severity_number": values("severityNumber"),
        "message": list(map(_value, values("body", None))),
        "trace_id": values("traceId"),
        "span_id": values("spanId"),
        "scope": [group.scope for group in groups for _ in group.records],
    }
    for name, column in columns.items():
        if set(map(type, column)) != {str}:
            # This makes a plain text of a number, and refuses any other value.
            columns[name] = list(map(str.__str__, column))
    return columns


def _attributes_of_each(groups: list[_Group]) -> list[dict[str, Any]]:
    """Return each record's attributes and its resource's. Raise if they share a key."""
    merged = []
    for records, _, resource in groups:
        for record in records:
            pairs = record.get("attributes")
            merged.append(dict(**_attributes(pairs), **resource) if pairs else resource)
    return merged


def _flattened(record: dict[str, Any], scope: str, resource: dict[str, Any]) -> dict[str, Any]:
    """Return a record's fields. An attribute whose name is taken gets a prefix."""
    fields = {
        "timestamp": _time(record),
        "level": record.get("severityText", ""),
        "severity_number": record.get("severityNumber", ""),
        "message": _value(record.get("body")),
        "trace_id": record.get("traceId", ""),
        "span_id": record.get("spanId", ""),
        "scope": scope,
    }
    if own := record.get("attributes"):
        _add(fields, _attributes(own), "attributes")
    _add(fields, resource, "resource")
    return fields


def _time(record: dict[str, Any]) -> Any:
    # A record whose own time is unknown has 0 there.
    time = record.get("timeUnixNano")
    if time is None or time == "0":
        time = record.get("observedTimeUnixNano")
    return "" if time is None or time == "0" else time


def _add(fields: dict[str, Any], attributes: dict[str, Any], prefix: str) -> None:
    if fields.keys().isdisjoint(attributes.keys()):
        fields.update(attributes)
        return
    for key, value in attributes.items():
        fields[f"{prefix}.{key}" if key in fields else key] = value


def _attributes(pairs: list[dict[str, Any]] | None) -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value")) for pair in pairs or ()}


def _value(tagged: dict[str, Any] | None) -> Any:
    """Return the plain value of an AnyValue, such as {"intValue": "7"}."""
    if not tagged:
        return ""
    if len(tagged) == 1 and "stringValue" in tagged:
        return tagged["stringValue"]
    kind, value = next(iter(tagged.items()))
    if kind == "kvlistValue":
        return _attributes(value.get("values"))
    if kind == "arrayValue":
        return [_value(item) for item in value.get("values") or ()]
    return value
