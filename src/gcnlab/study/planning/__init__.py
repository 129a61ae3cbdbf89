"""From a plan to the rows of its table, and to what each run needs."""
