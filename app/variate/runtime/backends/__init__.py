"""The ways to compute a job's tiles: NumPy, compiled loops and a GPU."""
