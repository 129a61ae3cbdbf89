"""From a column or an array to the target that a model learns."""
