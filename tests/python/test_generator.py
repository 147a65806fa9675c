import json
import re
import time

import jsonschema
import pytest
import yaml
from conftest import BUILD, ROOT, run

SPEC = """\
format: 1
reductions:
  - name: smallest
    values: [float32, int8]
    result: value
    order: any
    identity: highest
    combine: min(a, b)
"""
SHIPPED = sorted([*ROOT.glob("kernels-spec/*.yaml"), *ROOT.glob("examples/*/*.yaml")])


def snapshot(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def generate(tmp_path):
    """Returns the files, or the message if the spec is refused."""

    def attempt(text, name="spec.yaml", *flags):
        (tmp_path / name).write_bytes(text.encode())
        command = (BUILD / "bin/jagreduce-codegen", "--namespace", "mine", "--out", "out", *flags)
        done = run(*command, name, cwd=tmp_path, check=False)
        assert done.returncode in (0, 1), done.stderr
        return done.stderr if done.returncode else snapshot(tmp_path / "out")

    return attempt


@pytest.mark.parametrize("path", [*SHIPPED, *ROOT.glob("tests/**/*.yaml")], ids=lambda p: p.name)
def test_yaml_and_json_mean_the_same_and_fit_the_schema(path, generate):
    document = yaml.safe_load(path.read_text())
    is_built_in = path.parent.name == "kernels-spec"
    # Only the built-in specs may name an algorithm, so the schema does not know that key.
    if own := [entry for entry in document["reductions"] if "algorithm" not in entry]:
        schema = json.loads((ROOT / "kernels-spec/schema.json").read_text())
        jsonschema.validate({**document, "reductions": own}, schema)
    siblings = [p for p in SHIPPED if p.parent == path.parent and p != path]
    is_dependent = {"extends", "scan", "algorithm"} & set(document["reductions"][0])
    others = ["--built-in", *siblings] if is_built_in and is_dependent else []
    from_yaml = generate(path.read_text(), "spec.yaml", *others)
    assert "registry.cpp" in from_yaml
    assert generate(json.dumps(document, indent="\t"), "spec.json", *others) == from_yaml


def test_the_schema_and_the_reader_know_the_same_keys(generate):
    schema = json.loads((ROOT / "kernels-spec/schema.json").read_text())
    known = set()
    for version in "12":
        message = generate(SPEC.replace("format: 1", f"format: {version}") + "    zzzzzzzz: 1\n")
        known.update(message.split("expected one of: ")[1].strip().split(", "))
    assert known == set(schema["$defs"]["reduction"]["properties"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(SPEC.replace("float32", "float31")), schema)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SPEC,
        SPEC.replace("\n", "\r\n"),
        SPEC.replace("\n", "\r"),
        SPEC + "    description:\n",
        SPEC.replace("float32, int8", "INT8, Float32").replace("result: value", "result: Value"),
        "# A comment.\n---\n" + SPEC.replace("any", "any  # another") + "...\n",
        SPEC.replace("order: any", "<<: &base {order: &o any}\n    integer_order: *o"),
        SPEC.replace("min(a, b)", ">\n      min(a,\n      b)"),
        SPEC.replace("format: 1", 'format: "1"'),
    ],
)
def test_specs_as_people_write_them(text, generate):
    assert generate(text) == generate(SPEC)


@pytest.mark.parametrize(
    "spellings",
    [
        ["inf", ".inf", "+.INF", "Infinity"],
        ["-inf", "-.inf", "-Infinity"],
        ["1000", "1e3", "1E+3", "1_000", "0x3E8", "1000.", "0o1750"],
        ["0.5", ".5", "5e-1"],
    ],
)
def test_numbers_as_people_write_them(spellings, generate):
    floats = SPEC.replace(", int8", "")
    first, *others = (generate(floats.replace("highest", text)) for text in spellings)
    assert "registry.cpp" in first
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    ("old", "new", "form"),
    [
        ("min", "min", "Least"),
        ("min(", "max(", "Greatest"),
        ("min(a, b)", "a + b", "IntegerSum"),
        ("min(a, b)", "b + a", "IntegerSum"),
        ("min(a, b)", "total\n    define: {total: (b) + a}", "IntegerSum"),
        ("min(a, b)", "a + b\n    load: x * 2", "None"),
        ("min(a, b)", "min(a, b)\n    load: abs(x)", "None"),
        ("order: any", "order: sequential", "None"),
    ],
)
def test_only_plain_sums_and_extremes_get_a_shortcut(old, new, form, generate):
    files = generate(SPEC.replace("float32, int8", "int32").replace(old, new))
    assert f"Shortcut::k{form}}}".encode() in files["operators/kernels.inc"]


@pytest.mark.parametrize(
    ("term", "each", "has_stages"),
    [
        ("exp(x - top)", "term / total", True),
        ("sin(x) * 2", "1 - term / total", True),
        ("x - top", "term / total", False),
        ("exp(x - top)", "x * term / total", False),
        ("exp(x - top)", "top * term / total", False),
    ],
)
def test_a_formula_has_two_stages_if_one_costly_term_is_all_that_it_needs(
    term, each, has_stages, generate
):
    passes = [
        {"order": "any", "identity": "-inf", "combine": "max(a, b)", "gives": {"top": "a"}},
        {
            "order": "lanes",
            "identity": 0,
            "load": term,
            "combine": "a + b",
            "gives": {"total": "a"},
        },
    ]
    entry = {"name": "f", "values": "float32", "result": "value", "define": {"term": term}}
    spec = {"format": 2, "reductions": [{**entry, "passes": passes, "each": each}]}
    files = generate(json.dumps(spec), "spec.json")
    assert (b"using Stage1" in files["operators/kernels.inc"]) == has_stages


def test_64_bit_integers_stay_exact(generate):
    for dtype, number in (("uint64", 2**64 - 1), ("int64", -(2**63) + 1)):
        text = SPEC.replace("float32, int8", dtype).replace("highest", str(number))
        as_json = json.dumps(yaml.safe_load(text))
        for files in (generate(text), generate(as_json, "spec.json")):
            assert f"({number}".encode() in files["operators/kernels.inc"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("identity", "idenity", "7:5: unknown key 'idenity'; did you mean 'identity'?"),
        ("float32", "flaot32", "4:14: unknown dtype 'flaot32'; did you mean 'float32'?"),
        ("order: any", "order: lane", "6:12: unknown order 'lane'; did you mean 'lanes'?"),
        ("  - name", "\t- name", "3:2: illegal block entry; indent with spaces"),
        ("highest", "300", "7:15: '300' does not fit int8; 'highest'"),
        ("highest", "inf", "7:15: 'inf' does not fit int8"),
        ("highest", "1.5", "7:15: '1.5' does not fit int8"),
        ("format: 1", "format: 3\nnovelty: 1", "1:9: format 3 is newer than format 2"),
        ("min(a, b)", "a\n    where: x > 0", "9:12: 'where' needs format: 2"),
        ("format: 1\n", "", "1:1: the key 'format' is missing"),
        ("    order: any\n", "", "3:5: the key 'order' is missing"),
        ("order: any", "order: any\n    order: lanes", "7:5: the key 'order' appears twice"),
        ("min(a, b)", "mni(a, b)", "8:14: unknown function 'mni'"),
        ("min(a, b)", "min(a, x)", "8:14: 'x' has no meaning in this step"),
        ("min(a, b)", "min(a, b", "8:14: expected ')' at the end"),
        ("min(a, b)", "a / b", "8:14: '/' does not take int8"),
        ("min(a, b)", "a + float64(b)", "8:14: '+' mixes int8 and float64"),
        ("min(a, b)", "float64(a)", "8:14: float64 does not convert to int8"),
        ("min(a, b)", "a < b ? a : b", "8:24: illegal map value; put text that contains ': ' in"),
        ("min(a, b)", "d\n    define: {d: e, e: d}", "9:17: 'd' is defined by itself"),
        ("min(a, b)", "a\n    centre_from: mean", "3:11: centre_from needs float64"),
        (
            "min(a, b)",
            "a\n    seeks: lest",
            "9:12: seeks is least or greatest, not 'lest'; did",
        ),
        ("min(a, b)", "a\n    seeks: least", "9:12: a reduction that seeks needs result: position"),
        ("smallest", "../escape", "3:11: the name '../escape' must be"),
        ("smallest", "x(){}int y", "3:11: the name 'x(){}int y' must be"),
        ("smallest", "delete", "3:11: 'delete' cannot name a C++ function"),
    ],
)
def test_a_mistake_gets_the_file_the_place_and_the_fix(old, new, message, generate):
    assert generate(SPEC.replace(old, new)).startswith(f"spec.yaml:{message}")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("initial: 0", "'initial' is of format 1"),
        ("inputs: [x, x]", "'x' already has a meaning"),
        ("inputs: [x, offsets]", "'offsets' cannot name an argument"),
        ("inputs: [x, lambda]", "'lambda' cannot name an argument"),
        ("inputs: [x, p, q, r, s]", "inputs"),
        ("parameters: {count: value}", "'count' already has a meaning"),
        ("parameters: {p: {type: value, per_list: true, default: 0}}", "has no default"),
        ("outputs: {empty: {result: value, finish: a}}", "'empty' already names an argument"),
        ("where: a > 0", "'a' has no meaning"),
        ("null_if: x > 0", "'x' has no meaning"),
        (
            "passes: [{order: any, identity: 0, combine: a + m, gives: {m: a}}]",
            "'m' has no meaning",
        ),
        ("extends: largest", "to extend 'largest'"),
    ],
)
def test_mistakes_in_the_keys_of_format_2(keys, message, generate):
    refusal = generate(SPEC.replace("format: 1", "format: 2") + f"    {keys}\n")
    assert refusal.startswith("spec.yaml:")
    assert message in refusal


def test_the_manuals_example_is_a_valid_spec(generate):
    example = (ROOT / "docs/spec-format.md").read_text().split("```yaml\n")[1].split("```")[0]
    assert "registry.cpp" in generate(example)


def test_format_1_may_define_the_names_of_later_functions(generate):
    text = SPEC.replace("min(a, b)", "sin\n    define: {sin: 'min(given, b)', given: a}")
    assert "registry.cpp" in generate(text)


def test_duplicate_names_and_json_places(generate):
    message = generate(SPEC + SPEC.split("reductions:\n")[1])
    assert message == "spec.yaml:9:11: the name 'smallest' is already used at spec.yaml:3:11\n"
    assert generate('{"format": 1,\n "reductons": []}', "a.json").startswith(
        "a.json:2:12: unknown key"
    )
    assert generate('{"format": 1,\n\n]', "a.json").startswith("a.json:3:1: not valid JSON")


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}x]\n" for k in range(25)
)
DOUBLINGS = "".join(f"d{k}: d{k + 1} + d{k + 1}, " for k in range(60))


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (SPEC + "#" * 2**20, "spec.yaml", "over 1048576 bytes"),
        ("[" * 500000, "spec.yaml", "over 32 levels deep"),
        ("[" * 500000, "spec.json", "over 32 levels deep"),
        (LAUGHS, "spec.yaml", "over 100000 nodes"),
        ("&a [*a]", "spec.yaml", "an alias cannot refer to what holds it"),
        (",", "spec.yaml", "unexpected text"),
        (SPEC.replace("highest", "(" * 900 + "0" + ")" * 900), "spec.yaml", "over 64 levels deep"),
        (SPEC.replace("highest", "0" + "+0" * 900), "spec.yaml", "over 64 levels deep"),
        (SPEC.replace("highest", "0 " * 2000), "spec.yaml", "over 2000 characters"),
    ],
    ids=range(9),
)
def test_limits_are_refused_quickly(text, name, message, generate):
    start = time.monotonic()
    assert message in generate(text, name)
    assert time.monotonic() - start < 20  # unbounded work would take far longer


def test_definitions_are_not_expanded(generate):
    files = generate(SPEC.replace("min(a, b)", f"d0\n    define: {{{DOUBLINGS} d60: a}}"))
    assert len(files["operators/kernels.inc"]) < 20000


def test_text_stays_text(generate, tmp_path):
    hostile = 'end */ " \\" ??/\n#error out\r#error out\0 é \u202e @name@ \\'
    document = yaml.safe_load(SPEC)
    document["reductions"][0]["description"] = hostile
    generate(json.dumps(document), "spec.json")
    (tmp_path / "show.cpp").write_text("""
        #include <cstdio>
        #include "registry.cpp"
        #include "cpu/kernels.cpp"
        int main() { std::puts(mine_kernel_at(0)->info.description); }
    """)
    includes = [f"-I{folder}" for folder in (ROOT / "include", ROOT / "src", "out", "out/include")]
    run("c++", "-std=c++20", "-Wall", "-Werror", *includes, "show.cpp", "-o", "show", cwd=tmp_path)
    assert (
        run(tmp_path / "show").stdout
        == 'end */ " \\" ??/ #error out #error out é \u202e @name@ \\\n'
    )


def test_regeneration_touches_only_its_own_files(generate, tmp_path):
    out = tmp_path / "out"
    generate(SPEC)
    (out / "notes.txt").write_text("mine")
    (out / "copy.cpp").write_bytes((out / "registry.cpp").read_bytes())
    (tmp_path / "outside.cpp").write_bytes((out / "registry.cpp").read_bytes())
    with (out / "MANIFEST").open("a") as manifest:
        manifest.write(f"notes.txt\n../outside.cpp\n{tmp_path}/outside.cpp\n")
    before = snapshot(out)

    assert "does not fit" in generate(SPEC.replace("highest", "300"))
    assert "stale: out/registry.cpp" in generate(
        SPEC.replace("smallest", "least"), "spec.yaml", "--check"
    )
    assert snapshot(out) == before

    after = generate(SPEC, "spec.yaml", "--namespace", "other")
    assert set(before) ^ set(after) == {
        f"include/{n}.{e}" for n in ("mine", "other") for e in ("h", "hpp")
    }
    assert (tmp_path / "outside.cpp").exists()

    (out / "registry.cpp").write_text("// written by hand")
    before = snapshot(out)
    assert "was not generated" in generate(SPEC.replace("smallest", "least"))
    assert snapshot(out) == before


def test_a_failed_write_changes_nothing(generate, tmp_path):
    out = tmp_path / "out"
    generate(SPEC)
    (out / "tests/kernels.cpp").unlink()
    (out / "tests").rmdir()
    (out / "tests").write_text("a file where the last folder should be")
    before = snapshot(out)
    assert "cannot write" in generate(SPEC.replace("smallest", "least"))
    assert snapshot(out) == before


SUMMED = "values: [float], result: value, order: lanes, identity: 0, combine: a + b"
PASS = "passes: [{order: lanes, identity: 0, combine: a + b, gives: {total: a}}]"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["name: a, scan: b"], "no reduction in these specs has that name"),
        ([f"name: b, {SUMMED}, {PASS}", "name: a, scan: b"], "state it in one pass"),
        ([f"name: b, {SUMMED}", "name: a, scan: b, identity: 1"], "does not go with 'scan'"),
        ([f"name: a, {SUMMED}, each: x"], "does not go with 'each'"),
        (["name: a, algorithm: sort, values: [float], result: value"], "algorithm"),
        ([f"name: a, {SUMMED}, derivative: {{by: {{y: gradient}}}}"], "'y'"),
        (
            [f"name: a, {SUMMED}, inputs: [x, y], load: x, derivative: {{by: {{x: gradient}}}}"],
            "'y'",
        ),
        ([f"name: a, {SUMMED}, inputs: [output], derivative: {{by: {{output: 1}}}}"], "for itself"),
    ],
)
def test_wrong_scans_formulas_and_derivatives(entries, message, generate):
    text = "format: 2\nreductions:\n" + "".join(f"  - {{{entry}}}\n" for entry in entries)
    refusal = generate(text)
    assert re.match(r"spec\.yaml:\d+", refusal)
    assert message in refusal
