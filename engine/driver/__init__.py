"""Connects a session to a `Subject`: the session driver, the rollout loop and the asynchronous worker processes."""
