import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from followspot_protocol import Encoding, FrameHeader, ProtocolError, Window, split_frame

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
sides = st.integers(0, 65535)
windows = st.builds(
    lambda xs, ys, scale: Window((min(xs), min(ys)), scale, (max(xs), max(ys))),
    *[st.sets(sides, min_size=2, max_size=2)] * 2,
    st.floats(0, 1, exclude_min=True),
)
headers = st.builds(
    FrameHeader,
    st.none() | st.integers(0, 2**52),
    st.none() | st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from(Encoding),
    st.tuples(sides, sides),
    st.none() | windows,
)


@seeded
@given(headers, st.binary(max_size=20))
def test_a_header_survives_packing(header, payload):
    assert split_frame(header.pack() + payload) == (header, payload)


@seeded
@given(headers, st.integers(4, 43), st.binary(min_size=1, max_size=8), st.integers(4, 50))
def test_a_damaged_header_is_refused_or_is_itself_valid(header, position, damage, length):
    message = bytearray(header.pack() + bytes(8))
    message[position : position + len(damage)] = damage
    try:
        read, _ = split_frame(bytes(message[:length]))
    except ProtocolError as error:
        assert error.code == "bad_frame"
    else:
        assert split_frame(read.pack())[0] == read


def test_the_layout_is_the_documented_one():
    packed = FrameHeader(7, 0.25, Encoding.GREY16, (3, 2), Window((4, 5), 0.5, (640, 480))).pack()
    numbers = struct.pack("<Qd6Hd", 7, 0.25, 3, 2, 4, 5, 640, 480, 0.5)
    assert packed == b"FSFR\x01\x04\x07\x00" + numbers


def test_a_number_that_does_not_fit_is_refused_when_packed():
    with pytest.raises(ProtocolError, match="does not fit"):
        FrameHeader(frame=-1).pack()
