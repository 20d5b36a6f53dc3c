"""The routes, and a request's way from its body to its reply."""
