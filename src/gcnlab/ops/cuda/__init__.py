"""The ops as Triton kernels. Importing any module here imports Triton; see docs/gpu.md."""
