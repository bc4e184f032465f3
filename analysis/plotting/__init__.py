"""Matplotlib figures, each drawn from a tidy table."""
