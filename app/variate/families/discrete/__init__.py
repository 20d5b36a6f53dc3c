"""Families that have all their mass on the integers."""
