"""A dataset's parts: the writer, the encodings, partitions, the time index and pruning."""
