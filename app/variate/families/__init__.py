"""One file for each family of distributions."""
