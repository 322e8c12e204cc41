"""Running a job: `Job`, its settings, the planner, the engine contract, the driver, the result."""
