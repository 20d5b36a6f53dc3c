"""The operations and their fields, and the request models and OpenAPI schema made from them."""
