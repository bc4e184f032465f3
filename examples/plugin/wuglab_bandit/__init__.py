"""An example wuglab plug-in: the task `bandit`, the measure `best_arm` and the subject `win-stay`."""
