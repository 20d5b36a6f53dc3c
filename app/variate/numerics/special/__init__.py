"""Special functions, with their derivatives and their inverses."""
