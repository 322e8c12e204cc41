"""What applications write: JSON, key=value pairs, and lines of any shape."""
