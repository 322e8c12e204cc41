"""System logs, and the wrappers that containers put around lines."""
