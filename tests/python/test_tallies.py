"""any, all and count_nonzero, whose CPU loops test the values' bits and may stop early."""

import jagreduce
import numpy as np
import pytest

DTYPES = ["bool", "int8", "uint16", "int32", "uint32", "int64", "float16", "float32", "float64"]
# These lie around the sizes of a round of values, and of the longest list in a batch.
LENGTHS = [0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 100, 32767, 32768, 32769, 32801]


def zeros_and_nonzeros(dtype):
    """Returns the ways to write zero, and a nonzero value for each single bit of the dtype."""
    dtype = np.dtype(dtype)
    bits = np.dtype(f"u{dtype.itemsize}")
    singles = (bits.type(1) << np.arange(8 * dtype.itemsize, dtype=bits)).view(dtype)
    if dtype.kind != "f":
        return np.zeros(1, dtype), singles
    return np.array([0.0, -0.0], dtype), np.append(singles[:-1], np.array([np.nan], dtype))


def lists_with_one_odd_value(usual, odd):
    """Each list holds `usual` values, and at most one `odd` one: first, last or in the middle."""
    random = np.random.default_rng(1)
    lists = []
    for length in LENGTHS * 3:
        for place in (None, 0, length // 2, length - 1):
            own = random.choice(usual, length)
            if place is not None and length > 0:
                own[place] = random.choice(odd)
            lists.append(own)
    return [lists[k] for k in random.permutation(len(lists))]


@pytest.mark.parametrize("layout", ["offsets", "starts", "parents"])
@pytest.mark.parametrize("mostly_zero", [True, False])
@pytest.mark.parametrize("dtype", DTYPES)
def test_one_value_decides_a_list(dtype, mostly_zero, layout):
    zeros, nonzeros = zeros_and_nonzeros(dtype)
    lists = lists_with_one_odd_value(*((zeros, nonzeros) if mostly_zero else (nonzeros, zeros)))
    values, lengths = np.concatenate(lists), np.array([len(own) for own in lists])
    offsets = np.append(0, lengths.cumsum())
    if layout == "starts":
        lists, index = (
            lists[::-2],
            {"starts": offsets[-2::-2].copy(), "stops": offsets[:0:-2].copy()},
        )
    elif layout == "parents":
        index = {"parents": np.repeat(np.arange(len(lists)), lengths), "length": len(lists)}
    else:
        index = {"offsets": offsets}

    counts = np.array([np.count_nonzero(own) for own in lists])
    lengths = np.array([len(own) for own in lists])
    np.testing.assert_array_equal(jagreduce.count_nonzero(values, **index), counts)
    np.testing.assert_array_equal(jagreduce.any(values, **index), counts > 0)
    np.testing.assert_array_equal(jagreduce.all(values, **index), counts == lengths)
    np.testing.assert_array_equal(jagreduce.count(values, **index), lengths)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_last_list_ends_with_the_array(dtype):
    for length in range(4, 70):
        # The ones past the array's end must not be counted.
        values = np.append(np.zeros(length, dtype), np.ones(64, dtype))[:length]
        assert jagreduce.count_nonzero(values, offsets=[0, length]).tolist() == [0]
        values[-1] = 1
        assert jagreduce.any(values, offsets=[0, length]).tolist() == [True]
