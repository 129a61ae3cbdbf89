"""The CPU back end: Numba loops, and the autograd functions that feed them."""
