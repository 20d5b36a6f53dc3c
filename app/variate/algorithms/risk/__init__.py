"""Tail risk: the mean payout of a layer, and the expected shortfall."""
