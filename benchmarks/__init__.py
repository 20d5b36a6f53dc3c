"""Variate against what a user could run in its place. `make bench` runs it."""
