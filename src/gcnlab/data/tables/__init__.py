"""Reading node and edge tables, and writing tables of results."""
