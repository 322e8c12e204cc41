"""OpenTelemetry's logs, as its file exporter writes them."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from mr_importers.apps.json_values import decode
from mr_importers.apps.objects import SAMPLE_RECORDS, Objects
from mr_importers.sampling import first_lines
from mrcore import Unparsable, WrongFormat

_NOT_OTLP = "expected OTLP's JSON on each line, with resourceLogs"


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
            if not rows:
                yield None
            yield from rows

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
    records = []
    try:
        for resource_logs in decode(line, keep_arrays_as_text=False)["resourceLogs"]:
            resource = _attributes(resource_logs.get("resource", {}).get("attributes"))
            for scope_logs in resource_logs.get("scopeLogs") or ():
                scope = scope_logs.get("scope", {}).get("name", "")
                for record in scope_logs.get("logRecords") or ():
                    records.append(_flattened(record, scope, resource))
    except (json.JSONDecodeError, RecursionError, AttributeError, KeyError, TypeError):
        raise Unparsable(_NOT_OTLP) from None
    return records


def _flattened(record: dict[str, Any], scope: str, resource: dict[str, Any]) -> dict[str, Any]:
    """Return a record's fields. An attribute whose name is taken gets a prefix."""
    # A record whose own time is unknown has 0 there.
    time = record.get("timeUnixNano")
    if time is None or time == "0":
        time = record.get("observedTimeUnixNano")
    fields = {
        "timestamp": "" if time is None or time == "0" else time,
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
