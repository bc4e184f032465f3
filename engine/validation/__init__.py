"""Validation, summary and preview of a study before any subject runs."""
