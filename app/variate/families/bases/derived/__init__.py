"""Bases that derive from the density whichever formulas a family does not write.

`continuous.DerivedContinuous` and `discrete.DerivedDiscrete` are the two to inherit from.
"""
