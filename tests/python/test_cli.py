import json
import math
import os
import re

import pytest
from conftest import BUILD, ROOT, run

JAGREDUCE = BUILD / "bin/jagreduce"


def reduced(text, *arguments):
    return json.loads(run(JAGREDUCE, "run", *arguments, input=text).stdout)


def refusal(text, *arguments):
    done = run(JAGREDUCE, "run", *arguments, input=text, check=False)
    assert done.returncode in (1, 2)
    assert done.stdout == ""
    return done.stderr


def test_collision_data(data, device):
    for column, results in json.loads((data / "expected.json").read_text()).items():
        path = data / f"{column}.json"
        lists = json.loads(path.read_text())
        dtype = results.pop("dtype")
        for reduction, expected in results.items():
            arguments = (reduction, path, "--dtype", dtype)
            got = reduced("", *arguments, "--device", device)
            assert got == reduced("", *arguments, "--device", "cpu")
            for values, ours, theirs in zip(lists, got, expected, strict=True):
                rounds = reduction == "sum" and dtype == "float32" and len(values) > 32
                assert ours == (pytest.approx(theirs, rel=1e-6) if rounds else theirs), arguments


LISTS = "[[3, 1, 2], [], [5, null, 4], [null], null]"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("min --dtype uint8", [1, None, 4, None, None]),
        ("min --dtype uint8 --initial 3", [1, 3, 3, 3, None]),
        ("max --initial=-1", [3, -1, 5, -1, None]),
        ("minmax", [[1, 3], None, [4, 5], None, None]),
        ("sum --result-dtype float64 --threads 2", [6, 0, 9, 0, None]),
        ("prod --dtype int8 --result-dtype int32", [6, 1, 20, 1, None]),
        ("argmin", [1, None, 2, None, None]),
        ("argmin --positions global --return-values", [[1, 1], None, [5, 4], None, None]),
        ("any", [True, False, True, False, None]),
        ("all", [True, True, True, True, None]),
        ("count", [3, 0, 2, 0, None]),
        ("count_nonzero", [3, 0, 2, 0, None]),
        ("mean", [2, None, 4.5, None, None]),
        ("var --ddof 1", [1, None, 0.5, None, None]),
        ("std", [math.sqrt(2 / 3), None, 0.5, None, None]),
        ("sum_of_squares", [14, 0, 41, 0, None]),
        ("sum_of_powers --power 3", [36, 0, 189, 0, None]),
        ("centered_sum_of_squares --centre 4", [14, 0, 1, 0, None]),
        ("sum --return-empty", {"result": [6, 0, 9, 0, None], "empty": [0, 1, 0, 1, 1]}),
    ],
)
def test_every_reduction_and_option(arguments, expected, device):
    assert reduced(LISTS, *arguments.split(), "--device", device) == expected


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ({"offsets": [1, 3]}, [6]),
        ({"parents": [1, 0, 1], "length": 3}, [2, 5, 0]),
        ({"starts": [1, 0], "stops": [3, 2], "where": [True, False, True]}, [4, 1]),
    ],
)
def test_flat_values_with_an_index(index, expected, device):
    assert (
        reduced(json.dumps({"values": [1, 2, 4], **index}), "sum", "--device", device) == expected
    )


@pytest.mark.parametrize(
    "text",
    [
        "[[1,2],[],[30]]",
        "\ufeff[[1, 2],\r\n [],\r\n [30]]\r\n",
        "[1, 2]\n[]\n[30]\n",
        "[1, 2]\r\n\r\n[]\r\n[30]",
        "[[+1, 2.0], [], [3E+1]]",
        '[["1", 0b10], [], [0x1e]]',
    ],
)
def test_input_as_people_write_it(text):
    assert reduced(text, "sum", "--dtype", "Int16") == [3, 0, 30]


def test_special_floats_and_exact_integers():
    text = '[[NaN, 1], [Infinity], [-Infinity, -inf], ["nan"], [.5, 1e-400]]'
    got = reduced(text, "max", "--nan", "propagate")
    assert repr(got) == "[nan, inf, -inf, nan, 0.5]"
    assert reduced(text, "max") == [1, math.inf, -math.inf, -math.inf, 0.5]
    assert reduced(f"[[{2**64 - 1}], [{2**53 + 1}.0]]", "max", "--dtype", "UINT64") == [
        2**64 - 1,
        2**53 + 1,
    ]
    assert reduced(f"[[{-(2**63)}], [{2**63 - 1}]]", "min") == [-(2**63), 2**63 - 1]
    assert reduced('[[{"real": 1, "imag": 2}, {"imag": 1}]]', "prod") == [{"real": -2, "imag": 1}]
    assert reduced("[]", "sum") == []


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("[[1],\n [300]]", "min --dtype uint8", "<stdin>:2:3: 300 does not fit uint8"),
        ("[[1.5]]", "min --dtype int32", "1.5 does not fit int32"),
        (f"[[{-(2**63) - 1}]]", "min --dtype int64", "does not fit int64"),
        (f"[[{2**53 + 1}.5]]", "min --dtype int64", "does not fit int64"),
        (f"[[{2**52 + 1}.5]]", "sum --dtype int64", f"{2**52 + 1}.5 does not fit int64"),
        ("[[1.00000000000000000000001]]", "sum --dtype int8", "does not fit int8"),
        ("[[-1e-400]]", "sum --dtype int8", "-1e-400 does not fit int8"),
        (f'[[{{"real": {2**52 + 1}.5}}]]', "sum --dtype int64", "does not fit int64"),
        ("[[1]]", f"min --initial {2**52 + 1}.5", "which int64 cannot hold"),
        ("[[1]]", "sum_of_powers --power 2.00000000000000000000001", "int64"),
        (f"[[{-(2**63) - 1}]]", "min", "1:3: -9223372036854775809 does not fit int64"),
        (f"[[0.5, {2**53 + 1}]]", "max", f"1:8: {2**53 + 1} would be rounded"),
        ("[[{}]]", "sum", "{} is no number"),
        ('[{"pt": [1], "eta": [2]}]', "sum", "choose one with --column: 'eta' 'pt'"),
        ('[{"pt": [1]}]', "sum --column pT", "did you mean 'pt'?"),
        ('[{"pt": [1], "id": 2}]', "sum --column id", "1:20: expected '['"),
        ('[{"pt": [1], "pt": [2]}]', "sum", "the key 'pt' appears twice"),
        ('{"pt": {"0": [1], "1": []}}', "sum", "write orient='records'"),
        ('{"pt": [1], "tag": [[}', "sum", "expected a value"),
        ("[[1]]", "sum --column pt", "the rows are lists, not records"),
        ("", "min /", "cannot read /: Is a directory"),
        ("[[1e39]]", "min --dtype float32", "does not fit float32"),
        ("[[2]]", "any --dtype bool", "2 does not fit bool"),
        ("[[1, oops]]", "min", "1:6: 'oops' is not a number"),
        ("[[1, 2]", "min", "but the text ends"),
        ("[[1], 2]", "min", "expected '['"),
        ("[" * 100000, "min", "nested only one level deep"),
        ("", "min", "but the text ends"),
        ("[[1]]", "min --dtype flaot32", "did you mean 'float32'?"),
        ("[[1]]", "argmn", "did you mean 'argmin'?"),
        ("[[1]]", "min --intial 4", "did you mean '--initial'?"),
        ("[[1]]", "min --dtype uint8 --initial 300", "initial is 300, which uint8 cannot hold"),
        ("[[1]]", "sum --initial 1", "sum takes no initial"),
        ("[[1]]", "sum_of_powers", "needs --power"),
        ("", "min no-such-file.json", "cannot read no-such-file.json"),
        ('{"values": [1], "offset": [0]}', "sum", "did you mean 'offsets'?"),
        ('{"values": [1], "offsets": [0, 2]}', "sum", "offsets[1] is 2, outside the values"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_gets_a_place_and_a_fix(text, arguments, message):
    assert message in refusal(text, *arguments.split())


def test_whole_numbers_however_they_are_spelt():
    text = "[[1200e-2, 0.012e3, -0.0, 0e-5, 12.000]]"
    assert reduced(text, "sum", "--dtype", "int8") == [36]
    assert reduced(f"[[0.5, {2**53 + 1}]]", "max", "--dtype", "float64") == [2**53]


def test_a_negative_power_reaches_the_subnormals(device):
    got = reduced("[[2], [-2], [4]]", "sum_of_powers", "--power", "-1031", "--device", device)
    assert got == [2.0**-1031, -(2.0**-1031), 0]


def test_records_as_dataframes_write_them():
    import pandas as pd
    import polars as pl

    columns = {
        "id": [1, 2, 3, 4],
        "note": ['a "[b" \\', None, "}", "é"],
        "vertex": [{"x": [0.5]}] * 4,
        "p/é": [[1, 2], [], None, [None, 5]],
    }
    polars, pandas = pl.DataFrame(columns), pd.DataFrame(columns)
    for text in (
        polars.write_json(),
        polars.write_ndjson(),
        pandas.to_json(orient="records", indent=2),
        pandas.to_json(orient="records", lines=True),
    ):
        assert reduced(text, "sum") == reduced(text, "sum", "--column", "p/é") == [3, 0, None, 5]


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ('[{"pt": [1, 2], "eta": [5, 6]}]', "--column eta", [11]),
        ('{"id": 1}\nnull\n{"pt": [4]}', "", [None, None, 4]),
        ('{"id": 1, "values": [1, 2]}', "", [3]),
        ('{"values": [1, 2], "offsets": [0, 1]}', "", [1]),
        ('{"values": [1, 2], "offsets": [0, 1]}', "--column values", [3]),
        ("[1, 2]", "", [3]),
        ('[{"real": 1}]', "", [{"real": 1, "imag": 0}]),
        ("[null, null]", "", [None, None]),
        ("[]\n", "--column pt", []),
        ("[]\n[]\n", "", [0, 0]),
    ],
)
def test_how_the_forms_are_told_apart(text, arguments, expected):
    assert reduced(text, "sum", *arguments.split()) == expected


@pytest.mark.skipif("sanitize" in BUILD.name, reason="ASan cannot start under a memory cap")
@pytest.mark.parametrize("megabytes", [100, 150, 900])
def test_a_memory_cap_gives_every_row_or_an_error(megabytes):
    rows = 1_500_000
    command = ("bash", "-c", f'ulimit -v {megabytes << 10}; exec "$0" run count', JAGREDUCE)
    done = run(*command, input="[0.12345678901234, 0.123456789]\n" * rows, check=False)
    if done.returncode == 0 or megabytes == 900:
        assert json.loads(done.stdout) == [2] * rows
    else:
        assert (done.stdout, "memory" in done.stderr) == ("", True)


def test_kernels_lists_the_registry():
    names = [line.split()[0] for line in run(JAGREDUCE, "kernels").stdout.splitlines()[1:]]
    generated = (ROOT / "generated/kernels.cmake").read_text().split("_KERNELS")[1].split()
    is_unlisted = re.compile("^(awkward|column|rounded|wide)_|_gradient_").search
    assert names == [name for name in generated if "-" in name and not is_unlisted(name)]


def test_without_a_device_cuda_is_refused_with_a_remedy():
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "3"}
    report = run(JAGREDUCE, "doctor", env=hidden).stdout
    assert "3 threads: ok" in report
    reason = report.splitlines()[-1].removeprefix("CUDA cannot be used: ")
    assert any(cause in reason for cause in ("without CUDA;", "no NVIDIA driver", "no device;"))
    assert run(JAGREDUCE, "doctor", "--device", "cuda", env=hidden, check=False).returncode == 1
    done = run(JAGREDUCE, "run", "sum", "--device", "cuda", input="[[1]]", env=hidden, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", f"jagreduce: {reason}\n")


def test_a_card_without_code_is_named_with_the_remedy(gpu):
    if not re.search(r"for architectures (\d+-real,?)+\n", run(JAGREDUCE, "doctor").stdout):
        pytest.skip("this build has PTX, which the card can run")
    # The driver then ignores the machine code, as if it were for another card.
    only_ptx = {**os.environ, "CUDA_FORCE_PTX_JIT": "1"}
    done = run(
        JAGREDUCE, "run", "sum", "--device", "cuda", input="[[1]]", env=only_ptx, check=False
    )
    assert "no code for this card" in done.stderr
    assert "-DCMAKE_CUDA_ARCHITECTURES=" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("sort", [[1, 2, 3], [], [4, 5, None], [None], None]),
        ("argsort --descending", [[0, 2, 1], [], [0, 2, 1], [0], None]),
        ("top_k --k 2 --largest=false", [[1, 2], [None] * 2, [2, 0], [None] * 2, None]),
        ("top_k --k 1 --return-values", [[[0, 3]], [None], [[0, 5]], [None], None]),
        ("median", [2, None, 4.5, None, None]),
        ("quantile --q 0,0.25", [[1, 1.5], [None] * 2, [4, 4.25], [None] * 2, None]),
        ("n_unique", [3, 0, 2, 0, None]),
        ("cumsum --exclusive", [[0, 3, 4], [], [0, None, 5], [None], None]),
        ("cummin --dtype float32", [[3, 1, 1], [], [5, None, 4], [None], None]),
    ],
)
def test_orders_and_scans(arguments, expected, device):
    assert reduced(LISTS, *arguments.split(), "--device", device) == expected


def test_results_per_value_of_other_inputs():
    assert reduced("[[1000, null, 1000]]", "softmax") == [[0.5, None, 0.5]]
    assert str(reduced("[[1, NaN]]", "sort", "--nan", "first")) == "[[nan, 1.0]]"
    assert reduced('{"values": [7, null], "offsets": [0, 2, 3]}', "broadcast") == [[7, 7], [None]]
    by_parents = '{"values": [2, 1, 4], "parents": [0, 0, 2], "length": 3}'
    assert reduced(by_parents, "cumsum") == [[2, 3], [], [4]]
    assert "needs --k" in refusal(LISTS, "top_k")
