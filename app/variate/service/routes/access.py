"""API keys."""

from hashlib import sha256
from hmac import compare_digest

from variate.service.problems import HttpError
from variate.service.settings import Settings


class Keys:
    def __init__(self, settings: Settings) -> None:
        # Digests all have one length, so a comparison's time does not reveal a key's length.
        self.digests = [
            sha256(key.get_secret_value().encode()).digest() for key in settings.api_keys
        ]

    def check(self, authorization: bytes) -> None:
        scheme, _, token = authorization.partition(b" ")
        offered = sha256(token.strip()).digest()
        matches = [compare_digest(offered, digest) for digest in self.digests]
        if scheme.lower() != b"bearer" or not any(matches):
            detail = "This needs an API key, in the header 'Authorization: Bearer KEY'"
            raise HttpError(401, detail, {"WWW-Authenticate": "Bearer"})
