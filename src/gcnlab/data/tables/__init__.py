"""Node and edge tables in, result tables out."""

from gcnlab.data.tables.graph import read_graph_tables
from gcnlab.data.tables.ids import id_order, id_text
from gcnlab.data.tables.sources import read_table
from gcnlab.data.tables.write import write_table

__all__ = ["id_order", "id_text", "read_graph_tables", "read_table", "write_table"]
