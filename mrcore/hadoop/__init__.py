"""The Hadoop engine: submit the streaming tasks through the `hadoop` command."""
