"""The routes, and the steps from a request's body to its reply."""
