"""Lets a JSON tensor of flags have true and false for 1 and 0."""

from typing import Any

from variate.service.codecs.json_document import TensorText


def as_numbers(sent: Any) -> Any:
    if isinstance(sent, TensorText):
        # The spaces keep a word that touches a number from becoming part of it.
        text = sent.body[sent.start : sent.stop].replace(b"true", b" 1 ").replace(b"false", b" 0 ")
        return TensorText(text, 0, len(text))
    if type(sent) is list:
        return list(map(as_numbers, sent))
    return int(sent) if type(sent) is bool else sent
