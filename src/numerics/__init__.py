"""The JIT policy, random numbers and the arithmetic that kernels share."""
