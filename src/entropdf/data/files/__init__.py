"""Tables in files, read as people save them."""

from entropdf.data.files.options import ReadOptions
from entropdf.data.files.table_file import TableFile, open_table

__all__ = ["ReadOptions", "TableFile", "open_table"]
