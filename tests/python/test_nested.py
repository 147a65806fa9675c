"""Direct calls along every axis of random layouts, against a reference on Python's lists."""

import itertools
import math

import jagreduce
import numpy as np
import pyarrow as pa
import pytest
from random_layouts import REAL, SEED, as_list, companion, layout, on_backend

import awkward as ak


def place_of_least(pairs):
    """NaN counts only where there is nothing else."""
    numbers = [pair for pair in pairs if not math.isnan(pair[1])] or pairs
    return min(numbers, key=lambda pair: pair[1], default=[None])[0]


def greatest(pairs):
    return max((v for _, v in pairs if not math.isnan(v)), default=math.nan) if pairs else None


def mean(pairs):
    return sum(value for _, value in pairs) / len(pairs) if pairs else None


# Each takes the positions and values of what is present.
REFERENCES = {
    "sum": lambda pairs: sum(value for _, value in pairs),
    "count": len,
    "any": lambda pairs: any(value != 0 for _, value in pairs),
    "mean": mean,
    "max": greatest,
    "argmin": place_of_least,
}


def sizes_of(array):
    """Of each dimension below the first: its lists' one size, or None."""
    sizes, kind = [], array.type.content
    while hasattr(kind, "content"):
        if not isinstance(kind, ak.types.OptionType):
            sizes.append(getattr(kind, "size", None))
        kind = kind.content
    return sizes


def across(reference, pairs, sizes):
    pairs = [(position, entry) for position, entry in pairs if entry is not None]
    if not sizes:
        return reference(pairs)
    count = max((len(entry) for _, entry in pairs), default=sizes[0] or 0)
    return [
        across(reference, [(at, entry[k]) for at, entry in pairs if k < len(entry)], sizes[1:])
        for k in range(count)
    ]


def along(reference, entries, sizes, axis, keepdims):
    if entries is None:
        return None
    if axis > 0:
        return [along(reference, entry, sizes[1:], axis - 1, keepdims) for entry in entries]
    result = across(reference, enumerate(entries), sizes)
    return [result] if keepdims else result


def flattened(entries, depth):
    if depth == 1:
        return entries
    return [value for entry in entries if entry for value in flattened(entry, depth - 1)]


def expected(name, entries, sizes, axis, keepdims):
    if axis is not None:
        return along(REFERENCES[name], entries, sizes, axis % (len(sizes) + 1), keepdims)
    result = across(REFERENCES[name], enumerate(flattened(entries, len(sizes) + 1)), [])
    for _ in range((len(sizes) + 1) * keepdims):
        result = [result]
    return result


def is_equal(got, wanted):
    if isinstance(got, list) and isinstance(wanted, list):
        return len(got) == len(wanted) and all(map(is_equal, got, wanted))
    return got == wanted or repr(got) == repr(wanted) == "nan"


def combined(function, entries, others):
    if entries is None or others is None:
        return None
    if isinstance(entries, list):
        return [combined(function, *pair) for pair in zip(entries, others, strict=True)]
    return function(entries, others)


def random_case(case):
    random = np.random.default_rng([SEED, case])
    array = ak.Array(layout(random, random.integers(7), random.integers(1, 4), REAL))
    axes = [None, -1, -1, *range(array.ndim)]
    options = {"axis": axes[random.integers(len(axes))], "keepdims": bool(random.integers(2))}
    return random, array, str(random.choice(list(REFERENCES))), options


def as_python(result):
    if isinstance(result, pa.Scalar):
        return result.as_py()
    if type(result).__name__ == "Series":
        return result.to_list()
    if isinstance(result, pa.Array | pa.ChunkedArray):
        result.validate(full=True)
        return result.to_pylist()
    return as_list(ak.to_backend(result, "cpu") if isinstance(result, ak.Array) else result)


def as_arrow(random, array):
    """Built anew from the values, with some entries before and after them, and in chunks."""
    kind = pa.from_numpy_dtype(ak.flatten(array[:0], axis=None).to_numpy().dtype)
    for size in reversed(sizes_of(array)):
        lists = [pa.list_, pa.large_list, pa.list_view][random.integers(3)]
        kind = pa.list_(kind, size) if size else lists(kind)
    entries = as_list(array)
    whole = pa.array(entries * 3, kind)[len(entries) : 2 * len(entries)]
    cut = random.integers(len(entries) + 1)
    return whole if random.random() < 0.5 else pa.chunked_array([whole[:cut], whole[cut:]])


@pytest.mark.parametrize("part", range(2))
def test_awkward_arrays(part, device):
    for case in range(part * 300, (part + 1) * 300):
        _, array, name, options = random_case(case)
        got = as_python(getattr(jagreduce, name)(on_backend(array, device), **options))
        wanted = expected(name, as_list(array), sizes_of(array), **options)
        assert is_equal(got, wanted), f"seed {SEED}, case {case}: {name} {options} {array.type}"


def test_arrow_columns():
    for case in range(600):
        random, array, name, options = random_case(case)
        got = as_python(getattr(jagreduce, name)(as_arrow(random, array), **options))
        wanted = expected(name, as_list(array), [s or None for s in sizes_of(array)], **options)
        assert is_equal(got, wanted), f"seed {SEED}, case {case}: {name} {options} {array.type}"


@pytest.mark.parametrize("library", ["awkward", "arrow"])
@pytest.mark.parametrize("keyword", ["weights", "where"])
def test_a_second_input_of_the_same_lists(keyword, library):
    for case in range(300):
        random, array, _, options = random_case(case)
        other, sizes = companion(random, array), sizes_of(array)
        if keyword == "where":
            other = ak.values_astype(other, bool)
            terms = combined(lambda x, keep: x if keep else None, as_list(array), as_list(other))
        else:
            terms = combined(lambda x, weight: x * weight, as_list(array), as_list(other))
        if library == "arrow":
            array, other = as_arrow(random, array), as_arrow(random, other)
            sizes = [size or None for size in sizes]
        got = as_python(jagreduce.sum(array, **{keyword: other}, **options))
        assert is_equal(got, expected("sum", terms, sizes, **options)), f"seed {SEED}, case {case}"


@pytest.mark.parametrize("name", ["sum", "mean", "var"])
def test_a_weight_for_each_list_gives_the_bits_of_repeating_it(name, device):
    function = getattr(jagreduce, name)
    for case in range(200):
        random, array, _, options = random_case(case)
        weights = ak.fill_none(ak.num(array, axis=-1), 0, axis=-1) * 0.3 + random.random()
        weights = ak.values_astype(weights, random.choice(["float32", "float64", "int16"]))
        repeated = ak.broadcast_arrays(array, weights, right_broadcast=False)
        got, wanted = (
            as_python(
                function(ak.to_backend(x, device), weights=ak.to_backend(w, device), **options)
            )
            for x, w in ((array, weights), repeated)
        )
        assert is_equal(got, wanted), f"seed {SEED}, case {case}: {options} {array.type}"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", ["ragged", "regular", "rows"])
@pytest.mark.parametrize("lists", [5, 33, 2500])
def test_weights_of_many_lists_along_the_first_axis(lists, shape, dtype, device):
    random = np.random.default_rng([SEED, lists])
    lengths = random.integers(40, size=lists) if shape == "ragged" else np.full(lists, 102)
    values, weights = random.random(lengths.sum(), "float32"), random.random(lists, dtype)
    repeated = ak.unflatten(np.repeat(weights, lengths), lengths)
    wanted = jagreduce.sum(ak.unflatten(values.astype(dtype), lengths), weights=repeated, axis=0)
    if shape == "rows":
        x, w = (ak.to_backend(own, device).layout.data for own in (values, weights))
        got = jagreduce.sum(x.reshape(lists, -1), weights=w, lengths=w[:1].astype(int) + lists)[0]
    else:
        array = ak.unflatten(values, lengths if shape == "ragged" else 102)
        x, w = (ak.to_backend(own, device) for own in (array, weights))
        got = ak.to_backend(jagreduce.sum(x, weights=w, axis=0), "cpu")
    assert got.tolist() == wanted.tolist()


def test_a_list_has_the_same_bits_along_whichever_axis_it_lies(device):
    values = np.random.default_rng(SEED).normal(size=(70, 45, 3)).astype("float32")
    for axis in range(3):
        lists = np.moveaxis(values, axis, -1)
        offsets = np.arange(0, values.size + 1, values.shape[axis])
        flat = jagreduce.sum(lists.ravel(), offsets=offsets)
        for array in (ak.Array(values), ak.from_regular(ak.Array(values), axis=None)):
            got = ak.to_backend(jagreduce.sum(ak.to_backend(array, device), axis=axis), "cpu")
            assert got.to_numpy().tobytes() == flat.tobytes()


@pytest.mark.parametrize("make", [ak.Array, pa.array])
def test_wrong_axes_and_unequal_lists_are_named(make):
    column = make([[[1, 2], [3]], [[4]]])
    with pytest.raises(ValueError, match="axis is 3, but the array has 3 dimensions"):
        jagreduce.sum(column, axis=3)
    with pytest.raises(TypeError, match="axis must be an integer"):
        jagreduce.sum(column, axis=1.5)
    with pytest.raises(ValueError, match="an inner list has 1 values in values, but 2 in weights"):
        jagreduce.sum(column, weights=make([[[1, 2], [3, 3]], [[4]]]))


def test_attrs_behavior_and_names_of_axes_are_kept():
    array = ak.Array([[[1, 2], [3]], []], attrs={"year": 2015}, behavior={"mine": int})
    got = jagreduce.sum(ak.with_named_axis(array, ("events", "jets", "tracks")), axis=1)
    assert (got.attrs["year"], got.behavior["mine"]) == (2015, int)
    assert got.named_axis == {"events": 0, "tracks": 1}


def test_the_best_element_after_cuts_is_awkwards(device):
    random = np.random.default_rng(1)
    lengths = random.poisson(2.7, 500)
    pt, eta = (ak.unflatten(random.random(lengths.sum()), lengths) for _ in range(2))
    jets = ak.zip({"pt": pt, "eta": eta}, with_name="Jet")
    jets = jets[jets.eta < 0.7][random.random(500) < 0.5]
    placed = ak.to_backend(jets, device)
    got = ak.to_backend(jagreduce.max_by(placed, placed.pt), "cpu")
    wanted = ak.firsts(jets[ak.argmax(jets.pt, axis=1, keepdims=True)])
    assert (got.tolist(), got.type) == (wanted.tolist(), wanted.type)


def test_a_column_that_is_its_own_key_gives_its_maximum(device):
    for case in range(300):
        random = np.random.default_rng([SEED, case])
        array = ak.Array(layout(random, 4, random.integers(1, 4), ["i2", "i8", "u1"]))
        array = on_backend(array, device)
        for axis, keepdims in itertools.product([None, *range(array.ndim)], (False, True)):
            options = {"axis": axis, "keepdims": keepdims or axis is None}
            got, expected = (
                jagreduce.max_by(array, array, **options),
                jagreduce.max(array, **options),
            )
            assert got.tolist() == expected.tolist(), (SEED, case, options)


def test_a_regular_list_beneath_a_null_one_still_has_its_results(device):
    pairs = ak.to_regular(ak.to_regular(ak.Array([[[1, 2], [3, 4]]]), 2), 1)
    chosen = on_backend(pairs[ak.Array([None, 0])], device)
    assert jagreduce.sum(chosen, axis=1, where=chosen > 1).tolist() == [None, [3, 6]]
