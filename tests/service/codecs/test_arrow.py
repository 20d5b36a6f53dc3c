"""Arrow bodies that are cut, damaged, or far larger than they look."""

import contextlib
import struct

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from tests.servers import arrow_bytes
from variate.runtime.errors import TooLarge, Unreadable
from variate.service.codecs.arrow_table import Table
from variate.service.settings import Limits

TABLE = {"x": [1.5, None, 3.0, 4.0], "tag": pa.array(list("abab")).dictionary_encode()}
LAYOUTS = [
    {"file": file, "compression": codec} for file in (False, True) for codec in (None, "zstd")
]


def read(body, **limits):
    table = Table(body, Limits(**limits))
    return table.read(table.names)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_a_body_cut_anywhere_is_refused(layout):
    body = arrow_bytes(TABLE, batch_rows=2, **layout)
    assert read(body).equals(pa.table(TABLE))
    for damaged in [*(body[:length] for length in range(len(body))), body + b"\0"]:
        with pytest.raises(Unreadable):
            read(damaged)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_a_body_with_any_byte_changed_is_refused_or_valid(layout):
    body = arrow_bytes(TABLE, **layout)
    for position in range(len(body)):
        for byte in (0x7F, 0xFF):
            with contextlib.suppress(Unreadable, TooLarge):
                read(body[:position] + bytes([byte]) + body[position + 1 :]).validate(full=True)


@pytest.mark.parametrize("file", [False, True])
@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_the_size_once_decompressed_is_limited(file, compression):
    body = arrow_bytes({"x": np.zeros(10**6)}, file=file, compression=compression)
    assert len(body) < 10**5
    with pytest.raises(TooLarge, match="decompressed size"):
        read(body, max_arrow_bytes=10**6)


def test_rows_that_take_no_bytes_are_limited():
    body = arrow_bytes({"x": pa.nulls(77)}).replace(
        struct.pack("<q", 77), struct.pack("<q", 10**10)
    )
    with pytest.raises(TooLarge, match="rows"):
        read(body)


def test_the_count_of_batches_is_limited():
    with pytest.raises(TooLarge, match="MAX_ARROW_CHUNKS"):
        read(arrow_bytes({"x": np.zeros(99)}, batch_rows=1), max_arrow_chunks=50)


def test_a_plain_body_is_not_copied():
    body = arrow_bytes({"x": np.arange(1000.0)})
    assert np.shares_memory(read(body)["x"].chunk(0).to_numpy(), np.frombuffer(body, np.uint8))


@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream"])
def test_a_damaged_table_with_128_bit_integers_is_refused_or_valid(write):
    frame = pl.DataFrame({"x": pl.Series([[1], [2]], dtype=pl.List(pl.Int128))})
    body = getattr(frame, write)(None).getvalue()
    assert read(body).num_rows == 2
    for position in range(len(body)):
        for byte in (0, 0x7F, 0xFF):
            with contextlib.suppress(Unreadable, TooLarge):
                read(body[:position] + bytes([byte]) + body[position + 1 :]).validate(full=True)
