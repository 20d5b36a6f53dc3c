"""Variate: probability distributions as a library and as an HTTP service."""

__version__ = "0.1.0"
