"""The rules of expressions, for an evaluator that goes through one list at a time.

They are written from docs/expressions.md, with NumPy's scalars, and share no code with the library.
An environment maps "list" to a list's number, and each variable to its current value: a position,
or a tuple of positions.
"""

import functools
import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(eq=False)
class Variable:
    over: Any  # This is what names it in over=.
    values: Any  # It gives the variable's values in an environment.
    listed: list  # These conditions say whether its list is present.
    fields: list = field(default_factory=list)
    is_tuple: bool = False
    serial: int = field(default_factory=itertools.count().__next__)


@dataclass(eq=False)
class Term:
    built: Any
    value: Any  # It is called only in environments in which all conditions hold.
    variables: frozenset
    conditions: list = field(default_factory=list)  # Each is a pair of its variables and its test.

    @property
    def dtype(self):
        return self.built.dtype

    def at(self, env):
        return self.value(env) if holds(self.conditions, env) else None


def holds(conditions, env):
    return all(test(env) for _, test in conditions)


def as_condition(term):
    """A missing operand is a condition of its own, so this one may pass where that fails."""
    return (term.variables, lambda env: not holds(term.conditions, env) or bool(term.value(env)))


def either(first, second):
    return (first[0] | second[0], lambda env: first[1](env) or second[1](env))


def conditions_of_choice(test, yes, no):
    """np.where is missing if its test is, if the chosen branch is, or if both branches are."""
    takes_yes = as_condition(test)
    takes_no = (test.variables, lambda env: not test.at(env))
    of_yes, of_no = (by_variables(getattr(own, "conditions", [])) for own in (yes, no))
    return [
        *test.conditions,
        *(either(own, takes_no) for own in of_yes),
        *(either(own, takes_yes) for own in of_no),
        *itertools.starmap(either, itertools.product(of_yes, of_no)),
    ]


def by_variables(conditions):
    """Joins the conditions that have the same variables, so that nested choices stay small."""
    groups = {}
    for own in conditions:
        groups.setdefault(own[0], []).append(own)
    return [(variables, functools.partial(holds, own)) for variables, own in groups.items()]


def split(conditions, variables):
    inner = [own for own in conditions if own[0] & set(variables)]
    return inner, [own for own in conditions if not own[0] & set(variables)] + [
        c for v in variables for c in v.listed
    ]


def environments(variables, env):
    return [
        env | dict(zip(variables, values, strict=True))
        for values in itertools.product(*(v.values(env) for v in variables))
    ]


def in_one_order(values, zero):
    """The sum of docs/semantics.md. None keeps its position."""
    if len(values) <= 32:
        return sum((x for x in values if x is not None), zero)
    if len(values) > 1024:
        return in_one_order(
            [in_one_order(values[k : k + 1024], zero) for k in range(0, len(values), 1024)], zero
        )
    lanes = [sum((x for x in values[k::32] if x is not None), zero) for k in range(32)]
    for half in (16, 8, 4, 2, 1):
        lanes = [lanes[k] + lanes[k + half] for k in range(half)]
    return lanes[0]


def best_position(values, pick):
    present = [k for k, x in enumerate(values) if x is not None]
    numbers = [k for k in present if values[k] == values[k]]
    return pick(numbers, key=values.__getitem__) if numbers else present[0] if present else None


def folded(name, values, dtype):
    """None stands for a missing result."""
    present = [x for x in values if x is not None]
    if name == "sum":
        return in_one_order([x if x is None else dtype.type(x) for x in values], dtype.type(0))
    if name == "prod":
        return np.multiply.accumulate(np.array([1, *present], dtype))[-1]
    if name == "mean":
        return (
            in_one_order([x if x is None else np.float64(x) for x in values], np.float64(0))
            / len(present)
            if present
            else None
        )
    if name in ("count", "count_nonzero", "any", "all"):
        true = sum(map(bool, present))
        return dtype.type(
            {
                "count": len(present),
                "count_nonzero": true,
                "any": true > 0,
                "all": true == len(present),
            }[name]
        )
    best = best_position(values, min if "min" in name else max)
    return None if best is None else np.int64(best) if name.startswith("arg") else values[best]


def cached(variables, function):
    """Without this, nested reductions would take too long."""
    known, keys = {}, ["list", *variables]

    def lookup(env):
        key = tuple(env[own] for own in keys)
        if key not in known:
            known[key] = function(env)
        return known[key]

    return lookup
