"""The local engine, and the task runner in `work` and `sorting`, which Spark shares."""
