"""Random expressions against a plain evaluator, and their bits on every instruction set."""

import os

import jagreduce as jr
import numpy as np
import pytest
from jagreduce._expressions import computing
from random_expressions import Generator

import awkward as ak

FIRST_SEED = int(os.environ.get("JAGREDUCE_SEED", "0"))
ROUNDS = int(os.environ.get("JAGREDUCE_ROUNDS", "12"))


@pytest.fixture(scope="module")
def variants():
    """The instruction sets that this processor has."""
    found = []
    for name in ("avx512", "avx2", "neon", "portable"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(computing, "VARIANT", name)
            try:
                jr.compute(jr.per_list([1]))
                found.append(name)
            except ValueError as error:
                assert "cannot run on this processor" in str(error)
    return found


def plain(values):
    """Numbers as Python's, with one spelling for NaN."""
    if isinstance(values, list):
        return [plain(own) for own in values]
    if values is None:
        return None
    if np.isnan(values):
        return "nan"
    return values.item() if hasattr(values, "item") else values


@pytest.mark.parametrize("group", range(8))
@pytest.mark.parametrize(("lists", "longest"), [(40, 5), (6, 50)])
def test_columns_and_histograms_equal_the_plain_evaluator(
    group, lists, longest, variants, monkeypatch
):
    for seed in range(FIRST_SEED + group * ROUNDS, FIRST_SEED + (group + 1) * ROUNDS):
        with np.errstate(all="ignore"):
            generator = Generator(seed, lists, longest)
            terms = [generator.output() for _ in range(5)]
            terms = [own for own in terms if longest < 10 or len(own.variables) < 2]
            expected = [plain(generator.expected(own)) for own in terms]
        wanted = [own.built for own in terms]
        plots = [
            jr.histogram(own.built, bins=6, range=(-2, 4))
            for own in terms
            if len(own.variables) < 2
        ]
        for variant in variants:
            monkeypatch.setattr(computing, "VARIANT", variant)
            # Alone, each result has other filters and loops than it shares with the others.
            together, filled = jr.compute([wanted, plots])
            for columns in (together, map(jr.compute, wanted)):
                for built, got, values in zip(wanted, columns, expected, strict=True):
                    assert plain(got.to_list()) == values, (
                        f"JAGREDUCE_SEED={seed}, {variant}:\n{built}"
                    )
            flat = [
                ak.to_numpy(ak.flatten(got, axis=None)).astype("f8")
                for got, own in zip(together, terms, strict=True)
                if len(own.variables) < 2
            ]
            for plot, values in zip(filled, flat, strict=True):
                bins = np.searchsorted(np.arange(-2, 5), values + 2 - 2, side="right")
                assert plot.values(flow=True).tolist() == np.bincount(bins, minlength=8).tolist(), (
                    seed
                )
