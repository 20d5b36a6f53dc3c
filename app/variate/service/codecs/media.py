"""Which encoding a request is in, and which its reply should be in."""

from functools import lru_cache

from variate.service.problems import HttpError

JSON = "application/json"
ARROW_STREAM = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"


@lru_cache(maxsize=64)
def encodings(content_type: bytes, content_encoding: bytes, accept: bytes) -> tuple[str, str]:
    """The media types of the request and of its reply. `ARROW_STREAM` stands for any table."""
    if content_encoding.lower() not in (b"", b"identity"):
        detail = (
            "Content-Encoding is not supported: send the body as it is, or compress within Arrow"
        )
        raise HttpError(415, detail, {"Accept-Encoding": "identity"})
    sent = content_type.decode("latin-1").partition(";")[0].strip().lower() or JSON
    if sent not in (JSON, ARROW_STREAM, ARROW_FILE):
        raise HttpError(415, f"Content-Type must be {JSON}, {ARROW_STREAM} or {ARROW_FILE}")
    own, other = (JSON, ARROW_STREAM) if sent == JSON else (ARROW_STREAM, JSON)

    qualities = _qualities(accept.decode("latin-1").strip() or "*/*")
    reply = max((own, other), key=lambda media: _preference(media, qualities))
    if _preference(reply, qualities)[0] <= 0:
        raise HttpError(406, f"Accept must allow {JSON} or {ARROW_STREAM}")
    return own, reply


def _qualities(accept: str) -> dict[str, float]:
    qualities = {}
    for entry in accept.lower().replace(" ", "").split(","):
        media, *options = entry.split(";")
        quality = next((option[2:] for option in options if option.startswith("q=")), "1")
        qualities[media] = float(quality) if quality.replace(".", "", 1).isdecimal() else 1.0
    return qualities


def _preference(media: str, qualities: dict[str, float]) -> tuple[float, int]:
    """The quality that the most specific match gives `media`, and how specific that match is."""
    for wildcards, pattern in enumerate((media, "application/*", "*/*")):
        if pattern in qualities:
            return qualities[pattern], -wildcards
    return 0.0, 0
