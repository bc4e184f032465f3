"""Checks of balance, leaks and completeness, computed from the log alone."""
