"""The `study` and `rate` tasks."""
