"""The `point` and `navigate` tasks."""
