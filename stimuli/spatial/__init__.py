"""Spatial templates, the phrase grammar and images of grid cells."""
