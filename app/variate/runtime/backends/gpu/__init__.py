"""Runs jobs on an NVIDIA GPU. Only this package imports CuPy, and only once a GPU is wanted."""
