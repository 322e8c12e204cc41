"""What applications write: JSON, key=value pairs, and lines of any shape."""

from mrcore import Importer


def formats() -> list[type[Importer]]:
    from mr_importers.apps.app import App
    from mr_importers.apps.json_array import Json
    from mr_importers.apps.jsonl import JsonLines
    from mr_importers.apps.logfmt import Logfmt
    from mr_importers.apps.otlp import Otlp
    from mr_importers.apps.regex import Regex
    from mr_importers.apps.text import Text

    return [JsonLines, Json, Logfmt, Otlp, App, Regex, Text]
