"""Measures of the ratings from `rate` phases."""
