"""The public functions and `Study`, which `gcnlab` re-exports."""
