"""Decides when a request may run, and on which thread."""
