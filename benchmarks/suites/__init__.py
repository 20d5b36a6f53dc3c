"""Each suite yields the rows of one line of the report."""
