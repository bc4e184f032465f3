"""Read access to a run's log: subjects, blocks and trials as tables, and the equivalent SQL."""
