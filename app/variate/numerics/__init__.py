"""Arithmetic that formulas are written in: values, derivatives and range alike."""
