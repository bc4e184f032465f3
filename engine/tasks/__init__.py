"""The `Task` interface (task.py), the `Block` interface (base.py), and the built-in tasks (room/ and spatial/)."""
