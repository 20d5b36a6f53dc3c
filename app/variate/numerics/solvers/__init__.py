"""Roots, integrals, sums and integer searches, element by element."""
