"""Trial generation: items, their order, and the objects of each trial."""
