"""Runs a formula over broadcast tensors, block by block, on all cores."""
