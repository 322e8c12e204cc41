"""Shipping a job to its tasks: serializing the plan, and bundling the code that it needs."""
