"""Families that have a density on an interval."""
