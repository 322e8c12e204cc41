"""Look at records and ask questions: `mr summarize`, `mr show`, `mr peek` and the exporters."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mr_explore.notebook import summarize

__all__ = ["summarize"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import `summarize` when it is first used, since every command loads this package."""
        if name != "summarize":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from mr_explore.notebook import summarize

        return summarize
