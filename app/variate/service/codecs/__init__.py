"""Bytes to tensors and back: JSON and Arrow."""
