"""Builds a report's text and tables (`builder`, `run_comparison`) and writes them as HTML, JSON and CSV (`writer`)."""
