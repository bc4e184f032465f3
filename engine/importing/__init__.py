"""Turns tables of responses that were collected elsewhere into a run."""
