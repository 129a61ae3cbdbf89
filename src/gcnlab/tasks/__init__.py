"""What is particular to a kind of prediction: its batches, loss and metrics."""
