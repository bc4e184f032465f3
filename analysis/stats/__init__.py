"""Estimates, intervals and tests across subjects."""
