"""What the kinds of problem with times share."""
