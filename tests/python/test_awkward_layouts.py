"""Whatever Awkward answers alone, it answers with jagreduce enabled: a property of random layouts.

JAGREDUCE_SEED changes the layouts.
"""

import os
import warnings

import numpy as np
import pytest
from jagreduce.awkward import call_count, enabled
from test_awkward_symbols import FORM

import awkward as ak

SEED = int(os.environ.get("JAGREDUCE_SEED", "1"))
DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16 M8[s] m8[ms]".split()  # noqa: SIM905
NAMES = """sum prod min max argmin argmax any all count count_nonzero mean var std ptp moment
    nansum nanmin nanargmax nanvar""".split()  # noqa: SIM905


def numbers(random, length):
    """Small whole numbers, whose sums are exact in any order."""
    dtype = np.dtype(random.choice(DTYPES))
    shape = (length, *([random.integers(4)] if random.random() < 0.15 else []))
    data = random.integers(0 if dtype.kind in "ub" else -2, 3, shape).astype(dtype)
    if dtype.kind in "fc":
        data[random.random(shape) < 0.1] = np.nan
    disguise = random.integers(5)
    if disguise == 0:
        data = data.view(dtype.newbyteorder("<"))
    elif disguise == 1:
        data = np.repeat(data, 2, axis=0)[::2]
    elif disguise == 2 and data.size:
        data = np.frombuffer(b"\0" + data.tobytes(), dtype, offset=1).reshape(shape)
    return ak.contents.NumpyArray(data)


def index_of(random, entries, dtypes=("i4", "u4", "i8")):
    entries = entries.astype(random.choice(dtypes))
    if random.random() < 0.2:
        entries = entries.view(entries.dtype.newbyteorder("<"))
    return ak.index.Index(entries)


def lists(random, length, depth):
    """Every kind may leave content over."""
    kind, spare = random.integers(3), random.integers(3)
    if kind == 0:
        size = int(random.integers(4))
        content = layout(random, length * size + min(spare, max(size - 1, 0)), depth - 1)
        return ak.contents.RegularArray(content, size, zeros_length=length)
    offsets = np.cumsum(random.integers(0, 4, length + 1))
    content = layout(random, offsets[-1] + spare, depth - 1)
    if kind == 1:
        return ak.contents.ListOffsetArray(index_of(random, offsets), content)
    chosen, dtype = random.integers(0, max(length, 1), length), [random.choice(["i4", "u4", "i8"])]
    bounds = (index_of(random, offsets[chosen + k], dtype) for k in (0, 1))
    return ak.contents.ListArray(*bounds, content)


def layout(random, length, depth):
    length = int(length)

    def plain(count):
        return lists(random, count, depth) if depth else numbers(random, count)

    kind, contents = random.integers(12), ak.contents
    if kind == 0:
        return contents.IndexedArray(index_of(random, random.integers(0, 5, length)), plain(5))
    if kind == 1:
        index = index_of(random, random.integers(-2, 5, length), ("i4", "i8"))
        return contents.IndexedOptionArray(index, plain(5))
    if kind == 2:
        mask = ak.index.Index8(random.integers(0, 2, length, dtype="i1"))
        return contents.ByteMaskedArray(mask, plain(length + 1), bool(random.integers(2)))
    if kind == 3:
        bits = ak.index.IndexU8(random.integers(0, 256, length // 8 + 1, dtype="u1"))
        return contents.BitMaskedArray(bits, plain(length), True, length, bool(random.integers(2)))
    return contents.UnmaskedArray(plain(length)) if kind == 4 else plain(length)


def as_list(item):
    if isinstance(item, ak.Array):
        return [as_list(item[k]) for k in range(len(item))]
    return None if item is None else np.asarray(item).tolist()


def answer(name, array, options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = getattr(ak, name)(array, *([3] if name == "moment" else []), **options)
    # The two zeros count as equal.
    shown = repr(as_list(result)).replace("-0.0", "0.0").replace("-0j", "+0j").replace("(-0", "(0")
    return shown, str(getattr(result, "type", type(result)))


@pytest.mark.skipif(FORM == "parents", reason="these releases crash on some layouts by themselves")
@pytest.mark.parametrize("part", range(8))
def test_enable_changes_no_answer(part):
    answered, calls = 0, call_count()
    for case in range(part * 250, (part + 1) * 250):
        random = np.random.default_rng([SEED, case])
        array = ak.Array(layout(random, random.integers(6), random.integers(1, 4)))
        name = random.choice(NAMES)
        options = {
            "axis": [None, -1, -1, *range(array.ndim)][random.integers(array.ndim + 3)],
            "keepdims": bool(random.integers(2)),
            "mask_identity": bool(random.integers(2)),
        }
        try:
            expected = answer(name, array, options)
        except Exception:
            continue
        with enabled():
            got = answer(name, array, options)
        assert got == expected, f"seed {SEED}, case {case}: {name} {options} of {array.layout}"
        answered += 1
    assert answered > 150
    assert call_count() - calls > 150


def test_content_left_over_after_regular_lists(device):
    array = ak.to_backend(ak.unflatten(ak.Array([[1.0, 4], [2.0], [], [7.0], [9.0]]), 2), device)
    with enabled():
        got = ak.var(array, axis=-1, mask_identity=True)
    assert as_list(ak.to_backend(got, "cpu")) == [[2.25, 0], [None, 0]]
