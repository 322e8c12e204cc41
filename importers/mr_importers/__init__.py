"""The log formats that come with MRToolkit."""

from mr_importers.apache import Apache, ApacheCombined, ApacheCommon, ApacheVhostCombined
from mr_importers.escapes import unescape

__all__ = ["Apache", "ApacheCombined", "ApacheCommon", "ApacheVhostCombined", "unescape"]
