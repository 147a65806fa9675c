"""The code in the README, the manual and the docstrings runs. The shell blocks install and test the
project, so they are what runs this file."""

import doctest
import inspect
import os
import re
import shutil

import jagreduce
import numpy as np
import pandas
import polars
import pyarrow
import pytest
from conftest import BUILD, ROOT, imported, imported_pyg, run

import awkward as ak

PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)


def blocks(page, language):
    return [code for own, code in BLOCK.findall(PAGES[page]) if own == language]


def pages_with(language):
    return sorted(page for page in PAGES if blocks(page, language))


@pytest.fixture
def in_a_folder_with_the_spec(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/own-reductions/physics.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAGREDUCE_CACHE_DIR", str(BUILD / "cache-of-the-manual"))
    yield
    jagreduce.awkward.disable()


def test_every_block_is_of_a_kind_that_is_run():
    languages = {language for text in PAGES.values() for language, _ in BLOCK.findall(text)}
    assert languages == {"pycon", "python", "console", "yaml", "c", "cpp", "cmake", "sh", "text"}


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        folder = ROOT if page == "README.md" else ROOT / "docs"
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", BLOCK.sub("", text)):
            assert (folder / target).exists(), (page, target)
            headings = (
                re.findall(r"^#+ (.*)", (folder / (target or page)).read_text(), re.M)
                if anchor
                else [""]
            )
            assert anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ], (page, anchor)


@pytest.mark.parametrize("page", pages_with("pycon"))
def test_transcripts_print_what_they_show(page):
    transcript = doctest.DocTestParser().get_doctest(
        "".join(blocks(page, "pycon")), {}, page, page, 0
    )
    failed, attempted = doctest.DocTestRunner().run(transcript)
    assert (failed, attempted > 0) == (0, True)


def names_that_fragments_use():
    pt, offsets, parents = (
        np.array([20.0, 50, 10, 30]),
        np.array([0, 3, 3, 4]),
        np.array([0, 0, 0, 2]),
    )
    columns = {name: ak.unflatten(pt, np.diff(offsets)) for name in ("pt", "eta", "phi")}
    jets = ak.zip({**columns, "is_tagged": columns["pt"] > 30})
    muons = ak.zip({**columns, "mass": 0.106, "charge": 1})
    lists = {name: column.tolist() for name, column in columns.items()}
    return {
        **{"jagreduce": jagreduce, "np": np, "ak": ak, "polars": polars, "pandas": pandas},
        **dict.fromkeys(["values", "pt", "eta", "phi", "scores"], pt),
        **{"offsets": offsets, "parents": parents, "batch": parents, "graphs": 3},
        **{"chosen": [3, 0], "counts": [2], "features": np.ones((4, 64)), "muons": muons},
        **{"jets": jets, "hits": ak.Array([[[{"energy": 1.0}]]]), "table": pyarrow.table(lists)},
        **{"frame": polars.DataFrame(lists), "pandas_frame": pandas.DataFrame(lists)},
    }


def shown_as(result):
    return re.sub(r"\.0\b", "", str(result.tolist()))


@pytest.mark.parametrize("page", pages_with("python"))
def test_fragments_run(page, in_a_folder_with_the_spec):
    names = names_that_fragments_use()
    if page == "training.md":
        names |= {
            name: imported("torch").tensor(names[name]) for name in ("features", "scores", "batch")
        }
    if page == "graphs.md":
        imported_pyg()
    for code in blocks(page, "python"):
        exec(code, names)
        # A comment that is a list of numbers shows the result of its line.
        for call, result in re.findall(r"^(jagreduce\..*)  # (\[[-\d, \[\]nan]*\])$", code, re.M):
            assert shown_as(eval(call, names)) == result, call


def example_of(function):
    """Checks on the way that the docstring explains every argument."""
    text = inspect.getdoc(function)
    explained = re.findall(r"\w+", " ".join(re.findall(r"^    ([\w, ]+):", text, re.M)))
    assert set(inspect.signature(function).parameters) - {"index"} <= set(explained), function
    return inspect.cleandoc("\n" + text.partition("Example:\n")[2])


def test_the_examples_in_docstrings_run():
    functions = [getattr(jagreduce, name) for name in jagreduce.__all__]
    for function in filter(inspect.isroutine, functions):
        example = example_of(function)
        if function is jagreduce.load:
            continue
        result = eval(example, {**vars(jagreduce), "numpy": np, "awkward": ak})
        if isinstance(result, (jagreduce.Expression, jagreduce.Record)):
            result = jagreduce.compute(result)
        assert len(result) > 0


@pytest.mark.parametrize("name", ["enable", "enabled"])
def test_the_examples_that_enable_awkward_run(name, in_a_folder_with_the_spec):
    before = jagreduce.awkward.call_count()
    exec(example_of(getattr(jagreduce.awkward, name)), {**vars(jagreduce.awkward), "awkward": ak})
    assert jagreduce.awkward.call_count() > before


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_the_examples_of_differentiable_functions_run(library):
    names = {"asarray": imported(library).asarray}
    module = getattr(jagreduce, library.removesuffix(".numpy"))
    for name in set(module.__all__) - {"load", "Prepared"}:
        assert len(eval(example_of(getattr(module, name)), vars(module) | names)) == 3


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_print_what_they_show(page):
    environment = {**os.environ, "PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
    for transcript in "".join(blocks(page, "console")).split("$ ")[1:]:
        command, _, output = transcript.partition("\n")
        assert run("sh", "-c", command, env=environment).stdout == output


@pytest.mark.parametrize("page", pages_with("yaml"))
def test_specs_generate(page, tmp_path):
    """A fragment is some entries, or some keys of one."""
    keys = "values: [float]", "result: value", "order: lanes", "identity: 0", "combine: a + b"
    entry = "  - name: own\n" + "".join(f"    {key}\n" for key in keys)
    for code in blocks(page, "yaml"):
        spec = (
            code
            if code.lstrip().startswith(("-", "format"))
            else entry + re.sub("(?m)^(?=.)", "    ", code)
        )
        start = (ROOT / "examples/own-reductions/physics.yaml").read_text()
        (tmp_path / "spec.yaml").write_text(spec if spec.startswith("format") else start + spec)
        run(
            BUILD / "bin/jagreduce-codegen",
            "--namespace",
            "own",
            "--out",
            "out",
            "spec.yaml",
            cwd=tmp_path,
        )
