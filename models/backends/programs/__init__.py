"""The cell compiler's front half: from a ``TreeCell`` to the program that the CPU and GPU kernels are made from."""
