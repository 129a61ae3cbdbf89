"""Planning runs, executing them, and judging their differences."""
