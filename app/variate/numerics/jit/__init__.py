"""Turns formulas into vector machine code, with the very results that NumPy gives them."""
