"""Measures, which compute one value for each subject and cell from the log."""
