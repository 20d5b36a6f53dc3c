"""Large tensors are read by different code from small ones. Both must agree."""

import decimal
import json
import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from variate.runtime.errors import InvalidInput, TooLarge, Unreadable
from variate.runtime.tensors import Dense
from variate.service.codecs import json_numbers, json_reply, json_text
from variate.service.codecs.json_document import TensorText, read_document
from variate.service.codecs.json_lists import read_lists
from variate.service.settings import Limits

LIMITS = Limits()
WORDS = st.sampled_from([None, "NaN", "Infinity", "-Infinity", math.nan, math.inf, -math.inf])
ELEMENTS = st.floats(allow_nan=False, allow_infinity=False) | st.integers() | WORDS
SHAPES = arrays.array_shapes(max_dims=4, min_side=0, max_side=4)
TENSORS = arrays.arrays(object, SHAPES, elements=ELEMENTS).map(np.ndarray.tolist)
LAYOUTS = st.sampled_from([{}, {"indent": 1}, {"separators": (",", ":")}])


@pytest.fixture(
    scope="module",
    autouse=True,
    params=[json_numbers.new_parser, lambda: json_numbers.parse_with_orjson],
    ids=["default", "orjson"],
)
def each_number_parser(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "new_parser", request.param)
        yield


def from_text(text, piece_bytes=2**18, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "_PIECE_BYTES", piece_bytes)
        return json_text.read_text(
            TensorText(text.encode(), 0, len(text.encode())), LIMITS, **options
        )


def contents(tensor):
    missing = np.zeros(tensor.shape, bool) if tensor.missing is None else tensor.missing
    return tensor.shape, (tensor.values + 0.0).tobytes(), missing.tolist()


@settings(max_examples=400)
@given(TENSORS, LAYOUTS, st.integers(1, 200))
def test_text_reads_as_lists_do(tensor, layout, piece_bytes):
    read = from_text(json.dumps(tensor, **layout), piece_bytes)
    assert contents(read) == contents(read_lists(tensor, LIMITS))


@settings(max_examples=200)
@given(arrays.arrays(object, SHAPES, elements=ELEMENTS | st.booleans()), st.integers(1, 200))
def test_booleans_read_alike_as_text_and_as_lists(tensor, piece_bytes):
    read = from_text(json.dumps(tensor.tolist()), piece_bytes, booleans=True)
    assert contents(read) == contents(read_lists(tensor.tolist(), LIMITS, booleans=True))


def test_text_is_rounded_correctly_beside_a_tie():
    doubles = np.random.default_rng(1).integers(1, 2**63 - 2**53, 500).view(float).tolist()
    with decimal.localcontext(prec=1200):
        ties = [(Decimal(x) + Decimal(math.nextafter(x, math.inf))) / 2 for x in doubles]
        numbers = [str(x) for tie in ties for x in (tie.next_minus(), tie, tie.next_plus())]
    numbers += [str(2**bits + 2 ** (bits - 53) + x) for bits in range(53, 70) for x in (-1, 0, 1)]
    assert from_text(f"[{','.join(numbers)}]").values.tolist() == list(map(float, numbers))


@settings(max_examples=1500)
@given(TENSORS, st.integers(1, 60), st.data())
def test_damaged_text_is_refused_or_still_means_what_it_says(tensor, piece_bytes, data):
    text = json.dumps(tensor)
    at = data.draw(st.integers(1, len(text) - 1))
    extra = data.draw(
        st.sampled_from(
            ["", "[", "]", ",", "1", "-", '"', "null", "[]", "true", "],[", "NaN", "Infinity"]
        )
    )
    text = text[:at] + extra + text[min(at + data.draw(st.integers(0, 2)), len(text) - 1) :]
    try:
        want = read_lists(json.loads(text), LIMITS)
    except ValueError:
        with pytest.raises((InvalidInput, Unreadable)):
            from_text(text, piece_bytes)
    else:
        assert contents(from_text(text, piece_bytes)) == contents(want)


@pytest.mark.parametrize("count", [1, 30_000])
@pytest.mark.parametrize(
    "number",
    ["100000000000000000000", "1e400", "-1" + "0" * 400, "1e-400", "5e-324", "1E+2"],
    ids=len,
)
def test_every_json_number_is_read(number, count):
    node = read_document(f'{{"x": [{"0, " * count}{number}]}}'.encode(), LIMITS)["x"]
    assert isinstance(node, TensorText) == (count > 1)
    tensor = (json_text.read_text if count > 1 else read_lists)(node, LIMITS)
    assert tensor.values[-1] == float(number)


@pytest.mark.parametrize("bad", ["true", "false", '"xNaN"', '"2"', '"null"', '"12:30"', "{}"])
def test_a_bad_element_of_a_large_tensor_is_found(bad):
    node = read_document(f'{{"x": [{"0.5, " * 200_000}{bad}, 1]}}'.encode(), LIMITS)["x"]
    with pytest.raises(InvalidInput) as caught:
        (json_text.read_text if isinstance(node, TensorText) else read_lists)(node, LIMITS)
    assert caught.value.faults[0].path == (200_000,)


def test_the_rank_of_a_large_tensor_is_limited():
    with pytest.raises(TooLarge, match="MAX_RANK"):
        from_text("[" * 5000 + "]" * 5000)


def test_only_tensors_are_left_as_text():
    long = [1.5] * 3000
    document = {
        "a": [{"b": long, "c]": 1}],
        "names": ["x"] * 3000,
        "text": '":' + str(long),
        "d": long,
    }
    read = read_document(json.dumps(document).encode(), LIMITS, {"names"})
    assert (read["names"], read["text"]) == (document["names"], document["text"])
    assert json_text.read_text(read["d"], LIMITS).values.tolist() == long
    assert read["a"][0]["c]"] == 1


def test_records_in_place_of_tensors_are_refused_quickly():
    with pytest.raises(TooLarge, match="lists of numbers"):
        read_document(json.dumps({"value": [{"x": 1.5}] * 10**6}).encode(), LIMITS)
    with pytest.raises(InvalidInput, match="lists of numbers"):
        read_document(json.dumps({"value": [{"x" * 200: 1.5}] * 30_000}).encode(), LIMITS)


@settings(max_examples=300)
@given(TENSORS, st.integers(1, 20))
def test_a_tensor_survives_the_round_trip(tensor, piece_size):
    original = read_lists(tensor, LIMITS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_reply, "PIECE_SIZE", piece_size)
        text = b"".join(json_reply.encode({"result": original}))
    written = json.loads(text, parse_constant=int)["result"]
    assert contents(read_lists(written, LIMITS)) == contents(original)


def test_every_double_survives_the_round_trip():
    doubles = np.random.default_rng(0).integers(0, 2**64, 200_000, np.uint64).view(float)
    doubles = np.append(doubles[np.isfinite(doubles)], [math.inf, 5e-324])
    assert_array_equal(
        from_text(b"".join(json_reply.encode(Dense(doubles))).decode()).values, doubles
    )


def test_the_number_that_stands_for_null_is_still_a_number():
    assert contents(from_text("[7e97,null,1]")) == contents(read_lists([7e97, None, 1], LIMITS))
    for text in ("[1null,7e97]", "[-null,7e97]", "[null1,7e97]", '["null"]', "[nul,1]", "[u]"):
        with pytest.raises((InvalidInput, Unreadable)):
            from_text(text)
