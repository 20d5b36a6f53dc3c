"""The kinds of number that formulas run on, and the elementary functions of them."""
