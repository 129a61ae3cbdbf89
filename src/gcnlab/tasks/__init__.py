"""What differs between tasks: batches, loss and metrics."""
