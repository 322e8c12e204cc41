"""The local engine: worker processes over splits of the input, and a sort that spills to disk."""
