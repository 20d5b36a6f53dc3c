"""Moves a request's bytes: the connection, the body and the reply."""
