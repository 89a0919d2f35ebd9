"""Table input and output: CSV, TSV and xlsx files, DataFrames and mappings of columns."""

from standoff.tables.reader import TableLike, convert_to_table, read_table
from standoff.tables.table import Table
from standoff.tables.units import normalize_column_name
from standoff.tables.writer import write_table

__all__ = ["Table", "TableLike", "convert_to_table", "normalize_column_name", "read_table", "write_table"]
