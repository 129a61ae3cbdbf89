"""From node columns, arrays and degrees to a feature matrix."""
