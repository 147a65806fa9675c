"""jagreduce_apply_arrow, called as a C program would, on arrays that PyArrow exports."""

import ctypes
import itertools
from decimal import Decimal

import jagreduce
import numpy as np
import pyarrow as pa
import pyarrow.compute
import pytest
from conftest import BUILD, listed, same

import awkward as ak

ADDRESS, INT64, INT32 = ctypes.c_void_p, ctypes.c_int64, ctypes.c_int32
ALL_AXES, INT64_CODE = -(1 << 63), 5


class Arrow(ctypes.Structure):
    _fields_ = [
        (name, ADDRESS)
        for name in ("size", "schema", "array", "device_array", "stream", "device_stream")
    ]


class Keyword(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("column", ADDRESS),
        ("arrow", ctypes.POINTER(Arrow)),
        ("text", ctypes.c_char_p),
        ("int64", INT64),
        ("other_numbers", INT64 * 3),
        ("dtype", INT32),
    ]


class Request(ctypes.Structure):
    _fields_ = [
        ("size", INT64),
        ("function", ctypes.c_char_p),
        ("keywords", ADDRESS),
        ("count", INT64),
        ("others", INT64 * 4),
    ]


class Error(ctypes.Structure):
    _fields_ = [("position_and_value", INT64 * 2), ("message", ctypes.c_char * 512)]


class Slots:
    """Room for Arrow's structs, of which `form` says the one in use."""

    def __init__(self, form):
        self.form, self.room = form, [ctypes.create_string_buffer(256) for _ in range(2)]
        self.data, self.schema = map(ctypes.addressof, self.room)
        self.arrow = Arrow(
            ctypes.sizeof(Arrow), None if form == "stream" else self.schema, **{form: self.data}
        )

    def fill(self, column):
        if self.form == "stream":
            self.capsule = pa.chunked_array(column).__arrow_c_stream__()
            pointer_of = ctypes.PYFUNCTYPE(ADDRESS, ctypes.py_object, ctypes.c_char_p)
            self.arrow.stream = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(
                self.capsule, b"arrow_array_stream"
            )
        else:
            whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
            (whole._export_to_c if self.form == "array" else whole._export_to_c_device)(
                self.data, self.schema
            )
        return self

    def taken(self):
        if self.form == "stream":
            new = ctypes.PYFUNCTYPE(ctypes.py_object, ADDRESS, ctypes.c_char_p, ADDRESS)
            return pa.ChunkedArray._import_from_c_capsule(
                new(("PyCapsule_New", ctypes.pythonapi))(self.data, b"arrow_array_stream", None)
            )
        return (
            pa.Array._import_from_c if self.form == "array" else pa.Array._import_from_c_device
        )(self.data, self.schema)


def through_c(function, values, form="array", **others):
    keywords, inputs = (Keyword * (len(others) + 1))(), []
    for keyword, (name, value) in zip(keywords, {"values": values, **others}.items(), strict=True):
        keyword.name = name.encode()
        if isinstance(value, str):
            keyword.text = value.encode()
        elif value is None or isinstance(value, int):
            keyword.int64, keyword.dtype = ALL_AXES if value is None else value, INT64_CODE
        else:
            inputs.append(Slots(form).fill(value))
            keyword.arrow = ctypes.pointer(inputs[-1].arrow)
    request = Request(
        ctypes.sizeof(Request), function.encode(), ctypes.addressof(keywords), len(keywords)
    )
    result, error = Slots(form), Error()
    library = ctypes.CDLL(BUILD / "lib/libjagreduce.so.1")
    code = library.jagreduce_apply_arrow(
        ctypes.byref(request), ctypes.byref(result.arrow), INT64(1), ctypes.byref(error)
    )
    if form != "stream":  # the inputs are still the caller's, who releases them by taking them back
        assert all(len(own.taken()) >= 0 for own in inputs)
    if code:
        raise ValueError(f"{code}: {error.message.decode()}")
    taken = result.taken()
    taken.validate(full=True)
    return taken


DEEP = [[[1, None], None, [2]], None, [[4, 8], []], [], [None, [None, 16, 3]]]
FLAGS = [[[True, None], None, [False]], None, [[True] * 9, []]]
PAIRS = [[[1, 2], None, [3, None]], None, [[5, 6]], []]


def over(lists, change):
    """The same two levels of lists over other values."""
    inner = lists.values
    changed = pa.ListArray.from_arrays(inner.offsets, change(inner.values), mask=inner.is_null())
    return pa.ListArray.from_arrays(lists.offsets, changed, mask=lists.is_null())


COLUMNS = {
    "lists": pa.array(DEEP, pa.list_(pa.large_list(pa.float32()))),
    "views": pa.array(DEEP, pa.list_view(pa.large_list_view(pa.int16()))),
    "bits": pa.array(FLAGS),
    "fixed size": pa.array(PAIRS, pa.list_(pa.list_(pa.uint8(), 2))),
    "dictionary": over(pa.array(DEEP), lambda values: values.dictionary_encode()),
    "runs": over(pa.array(DEEP), pa.compute.run_end_encode),
    "structs": over(
        pa.array(DEEP), lambda v: pa.StructArray.from_arrays([v, v.cast("float64")], "ab")
    ),
}


@pytest.mark.parametrize("form", ["array", "device_array", "stream"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_axis_gives_what_python_does_on_the_same_lists(kind, form):
    whole = COLUMNS[kind]
    column = pa.chunked_array([whole[1:], whole[:0], whole[:2]]) if form == "stream" else whole[1:]
    plain = ak.Array(column.to_pylist())
    for name, axis in itertools.product(("sum", "max", "argmin", "mean", "count"), (0, 1, 2, None)):
        expected = getattr(jagreduce, name)(plain, axis=axis, keepdims=True).tolist()
        got = through_c(name, column, form, axis=axis, keepdims=True).to_pylist()
        if kind != "fixed size" or axis not in (
            0,
            1,
        ):  # its type gives a group without lists two results
            assert same(got, expected), (name, axis)
        assert same(got, listed(getattr(jagreduce, name)(column, axis=axis, keepdims=True)))


def test_columns_that_are_chunked_differently_go_in_step():
    x = pa.array([[1, 2], None, [3], [4, 5]])
    got = through_c(
        "sum", pa.chunked_array([x[:1], x[1:]]), "stream", weights=pa.chunked_array([x[:3], x[3:]])
    )
    assert (got.to_pylist(), got.num_chunks) == ([5, None, 9, 41], 3)


LONG = "a string that is too long for a view"
UNION = [pa.array([1, None, 3, 4]), pa.array(["a", "b", LONG, "d"])]
ELEMENTS = [
    pa.array(["a", None, LONG, ""]),
    pa.array([b"a", None, LONG.encode(), b""], pa.large_binary()),
    pa.array(["a", None, LONG, LONG + "!"], pa.string_view()),
    pa.array([b"ab", None, b"cd", b"ef"], pa.binary(2)),
    pa.array([True, None, False, True]),
    pa.array([None] * 4),
    pa.array([Decimal(1), None, Decimal(10**50), Decimal(4)]),
    pa.array([(1, 2, 3), None, (4, 5, 6), (7, 8, 9)], pa.month_day_nano_interval()),
    pa.array(["a", None, "b", "a"]).dictionary_encode(),
    pa.compute.run_end_encode(pa.array(["a", None, "b", "b"])),
    pa.array([[1], None, [2, None], []], pa.list_view(pa.int8())),
    pa.array([[1, 2], None, [3, None], [5, 6]], pa.list_(pa.int8(), 2)),
    pa.array([[("a", 1)], None, [("b", 2), ("c", None)], []], pa.map_(pa.string(), pa.int8())),
    pa.array([{"a": [LONG], "b": 1}, None, {"a": None, "b": 2}, {"a": [], "b": None}]),
    pa.UnionArray.from_sparse(pa.array([5, 2, 2, 5], "int8"), UNION, type_codes=[5, 2]),
    pa.UnionArray.from_dense(
        pa.array([0, 0, 1, 0], "int8"), pa.array([0, 1, 2, 3], "int32"), UNION
    ),
    pa.array([bytes(16), None, b"x" * 16, b"y" * 16], pa.uuid()),
]


@pytest.mark.parametrize("elements", ELEMENTS, ids=lambda elements: str(elements.type)[:30])
def test_max_by_chooses_elements_of_any_type(elements):
    first, second, third = elements.to_pylist()[1:]
    values = pa.ListArray.from_arrays([0, 2, 2, 3], elements[1:])
    keys = pa.array([[0, 1], [], [5]])
    chosen = through_c("max_by", values, key=keys)
    assert (chosen.type, chosen.to_pylist()) == (elements.type, [second, None, third])
    assert through_c("min_by", values, key=keys).to_pylist() == [first, None, third]
    in_chunks = [pa.chunked_array([own[2:], own[:2]]) for own in (values, keys)]
    assert through_c("max_by", in_chunks[0], "stream", key=in_chunks[1], axis=0).to_pylist() == [
        third,
        second,
    ]


def test_a_result_outlives_its_inputs_and_all_memory_is_released():
    before = pa.total_allocated_bytes()
    result = through_c("sort", pa.array([[3, None, 1], None]))
    assert (pa.total_allocated_bytes(), result.to_pylist()) == (before, [[1, 3, None], None])


def test_mistakes_have_a_code_and_a_message():
    lists = pa.array([[1, 2]])
    for expected, function, keywords in [
        ("3: unknown reduction 'summ'; did you mean 'sum'", "summ", {}),
        ("9: sum takes no wieghts", "sum", {"wieghts": lists}),
        ("9: top_k needs k", "top_k", {}),
        (
            "10: list 0 has 2 values in values, but 1 in weights",
            "sum",
            {"weights": pa.array([[1]])},
        ),
        ("1: axis is 2, but the array has 2 dimensions", "sum", {"axis": 2}),
    ]:
        with pytest.raises(ValueError, match=expected):
            through_c(function, lists, **keywords)
    offsets = pa.py_buffer(np.array([0, 9, 2], "int32"))
    broken = pa.Array.from_buffers(lists.type, 2, [None, offsets], children=[lists.values])
    with pytest.raises(ValueError, match=r"2: offsets\[1\] is 9"):
        through_c("sum", broken)


def test_the_error_of_a_stream_reaches_the_caller():
    batch = pa.record_batch({"x": [[1]]})

    def batches():
        yield batch
        raise OSError("the disk is gone")

    with pytest.raises(RuntimeError, match="the disk is gone"):
        jagreduce.sum(pa.RecordBatchReader.from_batches(batch.schema, batches()))
