"""Reads users' tables (item lists, trial lists, ratings) from CSV, TSV, text or xlsx. Every cell stays text."""

from wuglab.common.tables.reader import read_table
from wuglab.common.tables.table import Cell, Table, describe_cell_origin, normalise_decimal_separator

__all__ = ["Cell", "Table", "describe_cell_origin", "normalise_decimal_separator", "read_table"]
