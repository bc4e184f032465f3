"""The observation interface, and batches of room trials: their transitions, observations and stopping criterion."""
