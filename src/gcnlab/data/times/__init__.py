"""Reading the times of nodes or edges."""
