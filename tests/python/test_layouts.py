"""Lengths, gathers, rows, reductions across lists and half precision give a flat column's bits."""

import jagreduce
import numpy as np
import pytest
from conftest import imported

RANDOM = np.random.default_rng(5)
LENGTHS = np.array([*RANDOM.poisson(3, 200), 40, 0, 1500, *RANDOM.poisson(30, 20)])
OFFSETS = np.cumsum([0, *LENGTHS])
COUNT, LISTS = OFFSETS[-1], len(LENGTHS)
VALUES = RANDOM.normal(size=COUNT).astype("f4")
MASK = RANDOM.random(COUNT) < 0.7
FUNCTIONS = [getattr(jagreduce, name) for name in ("sum", "prod", "max", "argmin", "var", "any")]


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(got, expected)


def by_columns(function, matrix, **keywords):
    columns = matrix.reshape(len(matrix), -1).T
    results = np.stack([function(column.copy(), **keywords) for column in columns], axis=1)
    return results.reshape(-1, *matrix.shape[1:])


def test_small_examples(on_device):
    values, offsets = np.array([1, 2, 3, 4, 5, 6]), np.array([0, 3, 3, 5, 6])

    def total(x=values, **keywords):
        return on_device(jagreduce.sum, x, **keywords)

    assert total(lengths=np.array([3, 0, 2])).tolist() == [6, 0, 9]
    assert total(gather=np.array([5, -1, 0, 0]), lengths=np.array([2, 2])).tolist() == [6, 2]
    assert total(values.reshape(3, 2), lengths=np.array([2, 1])).tolist() == [[4, 6], [5, 6]]
    assert total(offsets=offsets, axis=0).tolist() == [11, 7, 3]
    sums, bounds = total(offsets=offsets, axis=0, groups=np.array([0, 2, 2, 4]))
    assert (sums.tolist(), bounds.tolist()) == ([1, 2, 3, 10, 5], [0, 3, 3, 5])
    assert on_device(jagreduce.argmax, values, offsets=offsets, axis=0).tolist() == [3, 2, 0]


@pytest.mark.parametrize("dtype", ["u2", "i4", "u4", "i8", "u8"])
def test_lengths_of_any_integer_type(on_device, dtype):
    got = on_device(jagreduce.sum, VALUES, lengths=LENGTHS.astype(dtype))
    assert_same(got, jagreduce.sum(VALUES, offsets=OFFSETS))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_gather_is_a_copy_with_a_mask(on_device, function):
    gather = np.random.default_rng(1).integers(-100, 500, COUNT)
    got = on_device(function, VALUES[:500], gather=gather, offsets=OFFSETS, where=MASK)
    assert_same(got, function(VALUES[gather], offsets=OFFSETS, where=MASK & (gather >= 0)))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("row", [(1,), (3,), (16,), (2, 5)])
def test_each_column_is_reduced_alone(on_device, function, row):
    matrix = np.random.default_rng(2).normal(size=(COUNT, *row)).astype("f4")
    got = on_device(function, matrix, offsets=OFFSETS)
    assert_same(got, by_columns(function, matrix, offsets=OFFSETS))


@pytest.mark.parametrize(
    "view",
    [lambda m: m[:, :3], lambda m: m[:, ::2], lambda m: m[::-1], np.asfortranarray],
    ids=["some-columns", "every-other-column", "reversed", "column-major"],
)
def test_rows_as_numpy_leaves_them(view):
    matrix = view(np.random.default_rng(3).normal(size=(COUNT, 6)))
    expected = by_columns(jagreduce.sum, matrix, offsets=OFFSETS)
    assert_same(jagreduce.sum(matrix, offsets=OFFSETS), expected)


def test_layouts_combine(on_device):
    random = np.random.default_rng(4)
    matrix, weights = random.normal(size=(300, 5)), random.random(300).astype("f4")
    gather = random.integers(0, 300, COUNT).astype("i4")
    lists = {"parents": random.integers(0, 40, COUNT), "length": 40, "where": MASK}
    got = on_device(jagreduce.mean, matrix, weights=weights, gather=gather, **lists)
    assert_same(got, by_columns(jagreduce.mean, matrix[gather], weights=weights[gather], **lists))


def test_outputs_and_parameters_have_the_results_shape():
    matrix, out = np.array([[1.0, 10], [3, 30], [5, 50]]), np.zeros((2, 2))
    centres = np.array([[2.0, 20], [0, 0]])
    got, is_empty = jagreduce.centered_sum_of_squares(
        matrix, lengths=[3, 0], centres=centres, out=out, return_empty=True
    )
    assert got is out
    assert (out.tolist(), is_empty.tolist()) == ([[11, 1100], [0, 0]], [[False] * 2, [True] * 2])


@pytest.mark.parametrize("function", FUNCTIONS)
def test_across_lists_is_a_padded_column_under_a_mask(on_device, function):
    is_present = np.arange(LENGTHS.max()) < LENGTHS[:, None]
    padded = np.zeros(is_present.shape, "f4")
    padded[is_present] = VALUES
    columns = np.arange(LENGTHS.max() + 1) * LISTS
    expected = function(padded.T.ravel(), offsets=columns, where=is_present.T.ravel())
    assert_same(on_device(function, VALUES, offsets=OFFSETS, axis=0), expected)


def test_float16_is_rounded_once(on_device):
    halves = VALUES.astype("f2")
    exact = jagreduce.sum(halves.astype("f4"), offsets=OFFSETS)
    assert_same(on_device(jagreduce.sum, halves, offsets=OFFSETS), exact.astype("f2"))
    assert_same(on_device(jagreduce.sum, halves, offsets=OFFSETS, dtype="f4"), exact)
    means = jagreduce.mean(halves.astype("f4"), offsets=OFFSETS)
    assert_same(on_device(jagreduce.mean, halves, offsets=OFFSETS), means)
    ones = np.ones(3000, "f2")  # a sum in float16 would stop at 2048
    assert on_device(jagreduce.sum, ones, lengths=np.array([3000])).tolist() == [3000]


def test_numpys_bfloat16():
    bfloat16 = imported("ml_dtypes").bfloat16
    matrix = np.resize(VALUES, (1000, 3)).astype(bfloat16)
    expected = jagreduce.sum(matrix.astype("f4"), lengths=[7, 0, 993]).astype(bfloat16)
    got = jagreduce.sum(matrix, lengths=[7, 0, 993])
    assert (got.dtype, got.tobytes()) == (expected.dtype, expected.tobytes())


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_torch_rows_of_half_precision(device, dtype):
    torch = imported("torch")
    wide = torch.from_numpy(np.random.default_rng(6).normal(size=(COUNT, 24)))
    matrix = wide.to(device, getattr(torch, dtype))[:, 8:]
    exact = jagreduce.sum(matrix.float().cpu().numpy(), offsets=OFFSETS)
    got = jagreduce.sum(matrix, lengths=torch.from_numpy(LENGTHS).to(device))
    assert got.dtype == matrix.dtype
    assert torch.equal(got.cpu(), torch.from_numpy(exact).to(matrix.dtype))


def test_jax_rows_of_bfloat16(device):
    jax = imported("jax")
    matrix = jax.device_put(np.arange(6).reshape(3, 2).astype("bfloat16"), jax.devices(device)[0])
    got = jagreduce.max(matrix, lengths=jax.device_put(np.array([2, 1], "i4"), matrix.device))
    assert (got.dtype, got.tolist()) == (matrix.dtype, [[2, 3], [4, 5]])


def test_any_order_gives_exact_sums_where_every_order_does(on_device):
    whole, parents = VALUES.round(), np.random.default_rng(7).integers(0, 9, COUNT)
    got = on_device(jagreduce.sum, whole, parents=parents, length=10, same_bits=False)
    assert got.tolist() == np.bincount(parents, whole, 10).tolist()


def test_nulls_in_a_gather_and_in_what_it_names_are_missing():
    pyarrow = imported("pyarrow")
    values, gather = pyarrow.array([5, None, 7]), pyarrow.array([2, None, 1, 0])
    assert jagreduce.count(values, gather=gather, lengths=[3, 1]).tolist() == [1, 1]
    assert jagreduce.sum(values, gather=gather, lengths=[3, 1]).tolist() == [7, 5]


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"lengths": [1, -1, 2]}, r"lengths\[1\] is -1"),
        ({"lengths": [3, 3, 0]}, r"lengths\[1\] is 3"),
        ({"lengths": [1, 2**63 - 1, 2**63 - 1]}, r"lengths\[1\]"),
        ({"lengths": [3], "gather": [0, 5, 9]}, r"gather\[1\] is 5"),
        ({"lengths": [2], "gather": np.array([0, 2**64 - 1], "u8")}, rf"\[1\] is {2**64 - 1}"),
        ({"lengths": [2, 3], "groups": [0, 3]}, r"groups\[1\] is 3"),
    ],
)
def test_a_bad_entry_is_refused_at_its_position(on_device, index, message):
    arrays = {name: np.asarray(entries) for name, entries in index.items()}
    with pytest.raises(jagreduce.InvalidIndexError, match=message) as raised:
        on_device(jagreduce.sum, np.ones(5), axis=0 if "groups" in index else -1, **arrays)
    assert raised.value.position == 1


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"gather": [True, False]}, TypeError, "pass a mask as where="),
        ({"gather": [0, 1, 1], "where": [True] * 2}, ValueError, "one per entry of gather"),
        ({"offsets": [0, 2]}, TypeError, "give one index"),
        ({"axis": 2}, ValueError, "axis is 2"),
        ({"groups": [0, 1]}, TypeError, "groups= goes with axis=0"),
        ({"out": np.zeros(1)}, ValueError, r"must have rows of shape \(3,\)"),
        ({"out": np.zeros((1, 3)), "axis": 0}, ValueError, "out has length 1, but needs 2"),
        ({"weights": np.ones((2, 2))}, ValueError, "weights has rows of shape"),
    ],
)
def test_a_wrong_layout_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        jagreduce.sum(np.ones((2, 3)), lengths=[2], **keywords)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("layout", ["starts", "lengths", "gather", "rows"])
def test_a_layout_can_be_captured_in_a_graph_on_cuda(layout):
    cupy = imported("cupy")
    index = {
        "starts": {"starts": OFFSETS[:-1:2], "stops": OFFSETS[1::2]},
        "lengths": {"lengths": LENGTHS},
        "gather": {"offsets": OFFSETS, "gather": np.arange(COUNT)[::-1]},
        "rows": {"offsets": OFFSETS},
    }[layout]
    values = np.stack([VALUES] * 3, axis=1) if layout == "rows" else VALUES
    there = {name: cupy.asarray(array) for name, array in index.items()}
    buffer = cupy.zeros(values.shape, "f4")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        got = jagreduce.sum(buffer, check=False, **there)
        graph = stream.end_capture()
        buffer.set(values)
        graph.launch()
        stream.synchronize()
    assert_same(got.get(), jagreduce.sum(values, **index))


@pytest.mark.usefixtures("gpu")
def test_overlapping_lists_take_no_more_cuda_memory_than_their_input():
    cupy = imported("cupy")
    values, starts = cupy.ones(1 << 20, "f4"), cupy.arange(100_000)
    stops = starts + 4000
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        got = jagreduce.sum(values, starts=starts, stops=stops)
    assert (got == 4000).all()
    assert pool.total_bytes() < values.nbytes + 2 * starts.nbytes


def test_all_of_a_plain_array(on_device):
    assert on_device(jagreduce.sum, np.arange(6).reshape(2, 3), axis=None) == 15
