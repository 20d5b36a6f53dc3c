"""Distributions that are made of others: truncated, transformed and mixed."""
