"""What the CPU kernels are made with: vector instructions, cached compilation and threads."""
