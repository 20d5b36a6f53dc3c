"""Arithmetic on batches of vectors and matrices, each operation with its backward pass."""
