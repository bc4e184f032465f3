"""People as subjects: the `spec` and its `settings`, the `presenter`, and the desktop `subject` and `window`."""
