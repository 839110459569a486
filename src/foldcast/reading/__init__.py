"""Turns files, folders, URLs and data frames into typed rows under a recipe's column names."""

from foldcast.reading.layout import BOOKKEEPING, FILE, ROW, UNREADABLE, Column, Layout, Table
from foldcast.reading.table import peek, read_rows, read_table

__all__ = [
    "BOOKKEEPING",
    "FILE",
    "ROW",
    "UNREADABLE",
    "Column",
    "Layout",
    "Table",
    "peek",
    "read_rows",
    "read_table",
]
