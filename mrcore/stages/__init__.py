"""From a job's declaration to a plan that any engine can run."""
