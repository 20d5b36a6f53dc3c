"""Turns operations into jobs. These modules know the formulas' interface, and no family."""
