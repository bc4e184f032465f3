"""Errors and file readers and writers that every other package may import."""
