"""Applies an analysis plan (`study_analysis`): inclusion criteria, group summaries and tests of predictions."""
