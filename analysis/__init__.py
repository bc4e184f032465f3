"""From a run's log to measures, statistical tests, verdicts and the report."""
