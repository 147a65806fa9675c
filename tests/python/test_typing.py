"""What a type checker says of a user's calls is what they give."""

import sys

from conftest import run

PROGRAM = """
import jagreduce, jagreduce.jax, jax, numpy as np, polars as pl
from typing import Any
from typing_extensions import assert_type

NumPy = np.ndarray[Any, np.dtype[Any]]
flat, offsets = np.array([3.0, 1.0, 2.0]), [0, 2, 2, 3]
on_jax: jax.Array = jax.numpy.asarray(flat)
untyped: Any = on_jax
column = pl.Series([[3.0, 1.0], [2.0]])
jax.config.update("jax_enable_x64", True)
"""
CALLS = [
    ("sum(flat, offsets=offsets)", "NumPy", "np.ndarray"),
    ("argsort([3, 1, 2], offsets=offsets)", "NumPy", "np.ndarray"),
    ("covar(flat, flat, offsets=offsets)", "NumPy", "np.ndarray"),
    ("broadcast(flat, offsets=offsets)", "NumPy", "np.ndarray"),
    ("minmax(flat, offsets=offsets)", "tuple[NumPy, NumPy]", "tuple"),
    ("argmax(flat, offsets=offsets, return_values=True)", "tuple[Any, ...]", "tuple"),
    ("max(flat, offsets=offsets, return_empty=True)", "tuple[Any, ...]", "tuple"),
    ("sum(flat, offsets=offsets, axis=0, groups=[0, 3])", "Any", "tuple"),
    ("sum(on_jax, offsets=offsets)", "jax.Array", "jax.Array"),
    ("sum(untyped, offsets=offsets)", "Any", "jax.Array"),
    ("broadcast(untyped, offsets=offsets)", "Any", "jax.Array"),
    ("jax.softmax(on_jax, offsets=offsets)", "jax.Array", "jax.Array"),
    ("mean(column)", "pl.Series", "pl.Series"),
    ("mean(column, axis=None)", "Any", "object"),
    ("mean(pl.Series(flat), offsets=offsets)", "Any", "pl.Series"),
    ("max_by(column, column)", "pl.Series", "pl.Series"),
    ("broadcast(pl.Series([1, 2]), like=column)", "pl.Series", "pl.Series"),
    ("top_k(pl.col('pt'), k=2)", "pl.Expr", "pl.Expr"),
]
# With --strict, an ignore comment that is not needed is an error.
MISTAKES = """
def mistakes() -> None:
    jagreduce.sum(flat, offset=offsets)  # type: ignore[call-overload]
    jagreduce.min(flat, offsets=offsets, nan="drop")  # type: ignore[call-overload]
"""


def test_results_have_their_stated_types(tmp_path):
    checks = "".join(
        f"assert isinstance(assert_type(jagreduce.{call}, {stated}), {kind})\n"
        for call, stated, kind in CALLS
    )
    (tmp_path / "user.py").write_text(PROGRAM + checks + MISTAKES)
    run(sys.executable, "user.py", cwd=tmp_path)
    options = "--strict", "--allow-untyped-calls", "--follow-imports=silent"
    run(sys.executable, "-m", "mypy", *options, "user.py", cwd=tmp_path)
