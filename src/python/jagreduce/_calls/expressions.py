"""Calls on Polars expressions. Each returns an expression that runs our Polars plugin."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from .. import _core
from .._constants import ALL_AXES
from .arguments import kind_of, plain_keyword, several_numbers
from .declared import Arguments, Declared, has_index

_PLUGIN = Path(_core.__file__)


def _described(value: Any) -> list[Any]:
    """Encodes a keyword's value for polars.cpp, as a letter for its type and then the value."""
    if isinstance(value, int):
        return ["i" if value < 1 << 63 else "u", int(value)]
    if isinstance(value, tuple):
        return ["r", *value]
    if isinstance(value, complex) or "\0" in str(value):
        raise TypeError(f"an expression does not take {value!r}")
    return ["f" if isinstance(value, float) else "t", value]


def call(function: Declared, arguments: Arguments) -> list[Any]:
    if has_index(arguments) or "stream" in arguments:
        raise TypeError("an expression takes no index or stream; in group_by().agg, pass axis=None")
    threads = (
        plain_keyword(function, "threads", arguments.pop("threads"))
        if "threads" in arguments
        else 0
    )
    columns, keywords, described = [], {}, []
    for name, value in arguments.items():
        own: type = type(value)
        if function.chooses and name == "key" and isinstance(value, str):
            described += [name, *_described(value)]
        elif name in function.arrays:
            if kind_of(own) != "expression":
                raise TypeError(f"{name} must be a Polars expression, as the first argument is")
            columns.append(value)
            described += [name, "c"]
        elif name in function.several and (several := several_numbers(value, name)) is not None:
            keywords[name] = plain_keyword(function, name, value)
            described += [name, "s", len(several), *several]
        else:
            keywords[name] = plain_keyword(function, name, value)
            described += [name, *_described(keywords[name])]
    # An axis below -1 may turn out to be the outermost, so only -1 and positive axes are sure to
    # give one result for each row.
    axis = keywords.get("axis", -1)
    keeps_rows = axis == -1 or axis > 0
    is_scalar = function.gives_one_value(keywords) or (
        axis == ALL_AXES and bool(keywords.get("keepdims"))
    )
    register = sys.modules["polars"].plugins.register_plugin_function

    def output(k: int) -> Any:
        texts = [
            "jagreduce 1",
            function.name,
            function.table.library,
            threads,
            k,
            len(arguments),
            *described,
            "",
        ]
        return register(
            plugin_path=_PLUGIN,
            function_name="apply",
            args=columns,
            kwargs={"call": "\0".join(map(str, texts)).encode(errors="surrogateescape")},
            is_elementwise=keeps_rows,
            changes_length=not keeps_rows and not is_scalar,
            returns_scalar=is_scalar,
            use_abs_path=True,
        )

    return [output(k) for k in range(function.output_count(arguments))]
