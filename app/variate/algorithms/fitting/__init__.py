"""Maximum likelihood: from a family's own estimate where that is exact, and otherwise by search."""
