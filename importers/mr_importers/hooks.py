"""The plugin's entry point."""

import mr_importers as formats
from mrcore import Importer, hookimpl


@hookimpl
def mr_importers() -> list[type[Importer]]:
    return [
        formats.ApacheCombined,
        formats.ApacheCommon,
        formats.ApacheVhostCombined,
        formats.Apache,
        formats.Nginx,
        formats.W3C,
        formats.AwsAlb,
        formats.Syslog,
        formats.JsonLines,
        formats.Csv,
        formats.Tsv,
        formats.Regex,
    ]
