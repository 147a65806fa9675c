"""Random Awkward layouts of every class. JAGREDUCE_SEED changes them."""

import os

import numpy as np
import pytest

import awkward as ak

SEED = int(os.environ.get("JAGREDUCE_SEED", "1"))
REAL = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "f4", "f8"]
DTYPES = [*REAL, "f2", "c8", "c16", "M8[s]", "m8[ms]"]


# Every release from here on must be taken over whole. One that is not fails these tests.
HAS_WHOLE_OPERATIONS = tuple(map(int, ak.__version__.split(".")[:2])) >= (2, 15)
needs_whole_operations = pytest.mark.skipif(
    not HAS_WHOLE_OPERATIONS, reason="before Awkward 2.15, only the kernels are replaced"
)


def numbers(random, length, dtypes):
    """Small whole numbers, whose sums are exact in any order."""
    dtype = np.dtype(random.choice(dtypes))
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


def lists(random, length, depth, dtypes):
    """Every kind may leave content over."""
    kind, spare = random.integers(3), random.integers(3)
    if kind == 0:
        size = int(random.integers(4))
        content = layout(random, length * size + min(spare, max(size - 1, 0)), depth - 1, dtypes)
        return ak.contents.RegularArray(content, size, zeros_length=length)
    offsets = np.cumsum(random.integers(0, 4, length + 1))
    content = layout(random, offsets[-1] + spare, depth - 1, dtypes)
    if kind == 1:
        return ak.contents.ListOffsetArray(index_of(random, offsets), content)
    chosen, width = random.integers(0, max(length, 1), length), [random.choice(["i4", "u4", "i8"])]
    bounds = (index_of(random, offsets[chosen + k], width) for k in (0, 1))
    return ak.contents.ListArray(*bounds, content)


def layout(random, length, depth, dtypes=DTYPES):
    length = int(length)

    def plain(count):
        return lists(random, count, depth, dtypes) if depth else numbers(random, count, dtypes)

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


def companion(random, array):
    """An array of the same lists and other numbers, which may be laid out in another way."""

    def renumbered(layout, **_):
        if not layout.is_numpy:
            return None
        dtype = random.choice(["i4", "f4", "f8"])
        return ak.contents.NumpyArray(random.integers(-1, 5, layout.shape).astype(dtype))

    other = ak.transform(renumbered, array, numpy_to_regular=False)
    return ak.to_packed(other) if random.random() < 0.3 else other


def on_backend(array, backend):
    """CuPy takes neither unaligned arrays nor dtypes that are marked `<`."""
    if backend == "cpu":
        return array
    form, length, buffers = ak.to_buffers(array)
    buffers = {name: np.frombuffer(b.tobytes(), "u1") for name, b in buffers.items()}
    rebuilt = ak.from_buffers(form, length, buffers, attrs=dict(array.attrs))
    return ak.to_backend(rebuilt, backend)


def as_list(item):
    """Item by item, because Awkward 2.6.7's tolist() fails on missing values under NumPy 2.5."""
    item = getattr(item, "layout", item)
    if isinstance(item, ak.contents.Content):
        return [as_list(item[k]) for k in range(item.length)]
    if isinstance(item, ak.record.Record):
        return [as_list(item[field]) for field in item.fields]
    return None if item is None else (item if hasattr(item, "tolist") else np.array(item)).tolist()
