"""A reply with no numbers can still have millions of lists."""

import json

import numpy as np
import pytest

from tests.servers import LAPLACE
from variate.service.codecs import json_reply

COLUMN, ROW = [[[0]]] * 500, [[1]] * 400
WIDE = LAPLACE | {"loc": COLUMN, "scale": ROW}
REQUESTS = [
    ("sample", {"distribution": LAPLACE, "sample_shape": [200_000, 0]}),
    ("sample", {"distribution": LAPLACE, "sample_shape": [30_000, 1, 1, 1, 1, 1, 1, 0]}),
    ("sample", {"distribution": LAPLACE, "sample_shape": [30_000, 1, 1, 1, 1, 1, 1, 1]}),
    ("sample", {"distribution": LAPLACE, "sample_shape": [2, 100_000, 0, 9]}),
    ("cdf/gradient", {"distribution": WIDE, "value": []}),
    ("log_likelihood", {"distribution": WIDE, "value": []}),
]


@pytest.mark.parametrize(("operation", "request_"), REQUESTS)
def test_lists_are_written_in_pieces_as_numbers_are(client, monkeypatch, operation, request_):
    text, lengths = json_reply._text, []

    def measured(values, missing):
        lengths.append((piece := text(values, missing)).count(b"["))
        return piece

    monkeypatch.setattr(json_reply, "_text", measured)
    reply = client.post(f"/v1/{operation}", json=request_)
    document = json.loads(reply.content)
    assert np.shape(document["result"]) == np.shape(np.empty(document["shape"]).tolist())
    assert reply.headers["transfer-encoding"] == "chunked"
    assert max(lengths) <= json_reply.PIECE_SIZE + 1
