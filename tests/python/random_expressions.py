"""Draws random expressions. Each is built in jagreduce, and as a Term of plain_evaluator.py."""

import itertools

import jagreduce as jr
import numpy as np
from plain_evaluator import (
    Term,
    Variable,
    as_condition,
    best_position,
    cached,
    conditions_of_choice,
    environments,
    folded,
    holds,
    split,
)

import awkward as ak

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["bool", *INTEGERS, *["float32", "float64"] * 3]

UNARY = [
    np.negative,
    np.abs,
    np.sqrt,
    np.floor,
    np.ceil,
    np.rint,
    np.isnan,
    np.invert,
    np.square,
    np.sign,
    np.logical_not,
]
BINARY = [
    np.add,
    np.subtract,
    np.multiply,
    np.divide,
    np.remainder,
    np.minimum,
    np.fmax,
    np.bitwise_and,
    np.bitwise_xor,
    np.right_shift,
]
COMPARISONS = [np.less, np.greater_equal, np.not_equal, np.greater, np.less_equal]
REDUCTIONS = [
    "sum",
    "prod",
    "mean",
    "count",
    "count_nonzero",
    "any",
    "all",
    "min",
    "max",
    "argmin",
    "argmax",
]


class Generator:
    def __init__(self, seed, lists, longest, move=ak.Array):
        self.random, self.lists, self.move = np.random.default_rng(seed), lists, move
        self.variables = [self.source(longest) for _ in range(2)]
        self.per_list = [self.column() for _ in range(2)]
        self.made = []
        self.variables += [self.concatenation(), self.combinations()]
        if longest < 10:
            self.variables.append(self.combinations())

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def numbers(self, count, dtype):
        numbers = self.random.integers(-3 * (dtype[0] != "u"), 6, count).astype(dtype)
        if dtype.startswith("float"):
            numbers = np.where(
                self.random.random(count) < 0.7, self.random.normal(1, 3, count), numbers
            ).astype(dtype)
            numbers[self.random.random(count) < 0.03] = self.pick([np.nan, np.inf, np.nan])
        elif dtype != "bool":
            numbers[self.random.random(count) < 0.03] = np.iinfo(dtype).max
        return numbers

    def with_nulls(self, array):
        present = self.random.random(len(array)) < (0.85 if self.chance(0.3) else 2)
        return (array if present.all() else ak.mask(array, present)), present

    def column(self):
        numbers = self.numbers(self.lists, self.pick(DTYPES))
        array, present = self.with_nulls(ak.Array(numbers))
        return Term(
            jr.per_list(self.move(array)),
            lambda env: numbers[env["list"]],
            frozenset(),
            [(frozenset(), lambda env: present[env["list"]])],
        )

    def source(self, longest):
        """Lists of records with nulls at each level, by offsets or by shuffled starts and stops."""
        lengths = np.minimum(self.random.poisson(2.2, self.lists), longest)
        lengths[self.random.integers(self.lists)] = longest
        stops = lengths.cumsum()
        starts, count = stops - lengths, stops[-1]
        columns = {name: self.numbers(count, self.pick(DTYPES)) for name in "uvw"}
        masked = {name: self.with_nulls(ak.Array(own)) for name, own in columns.items()}
        records, has_record = self.with_nulls(
            ak.zip({name: own[0] for name, own in masked.items()})
        )
        lists = ak.Array(
            ak.contents.ListOffsetArray(ak.index.Index64(np.append(0, stops)), records.layout)
        )
        if self.chance(0.4):
            order = self.random.permutation(self.lists)
            lists, starts, lengths = lists[order], starts[order], lengths[order]
        lists, is_listed = self.with_nulls(lists)
        built = jr.each(self.move(lists))
        variable = Variable(
            built,
            lambda env: range(lengths[env["list"]] * is_listed[env["list"]]),
            [(frozenset(), lambda env: is_listed[env["list"]])],
        )
        own = frozenset([variable])

        def reader(array):
            return lambda env: array[starts[env["list"]] + env[variable]]

        variable.fields = [
            Term(
                built[name],
                reader(columns[name]),
                own,
                [(own, reader(has_record)), (own, reader(masked[name][1]))],
            )
            for name in columns
        ]
        variable.fields.append(
            Term(
                jr.local_index(built),
                lambda env: np.int64(env[variable]),
                own,
                [(own, reader(has_record))],
            )
        )
        variable.present = [(own, reader(has_record))]
        return variable

    def of_one_variable(self, depth=1):
        """A variable, and an expression that depends on that one alone."""
        variable = self.pick([own for own in self.variables if not own.is_tuple])
        term = self.anchored(self.term([variable], depth), variable)
        return variable, self.cut(term, self.condition([variable], depth)) if self.chance(
            0.6
        ) else term

    def anchored(self, term, variable):
        return (
            term
            if variable in term.variables
            else self.applied(np.less, [term, self.pick(variable.fields)])
        )

    def kept(self, variable, term):
        """The positions at which the term is present, and the conditions of its list."""
        outer = split(term.conditions, [variable])[1]
        return cached(
            [],
            lambda env: [
                k
                for k in variable.values(env)
                if holds(outer, env) and holds(term.conditions, env | {variable: k})
            ],
        ), outer

    def concatenation(self):
        parts = [self.of_one_variable() for _ in range(self.pick([1, 2, 2, 3]))]
        kept = [self.kept(*part) for part in parts]
        places = cached(
            [],
            lambda env: [
                (part, k) for part, (own, _) in zip(parts, kept, strict=True) for k in own(env)
            ],
        )
        built = jr.concatenate([term.built for _, term in parts])
        variable = Variable(
            built,
            lambda env: range(len(places(env))),
            [(frozenset(), lambda env: any(holds(outer, env) for _, outer in kept))],
        )

        def value(env):
            (own, term), k = places(env)[env[variable]]
            return built.dtype.type(term.value(env | {own: k}))

        assert built.dtype == np.result_type(*(term.dtype for _, term in parts))
        own = frozenset([variable])
        variable.fields = [
            Term(built, value, own),
            Term(jr.local_index(built), lambda env: np.int64(env[variable]), own),
        ]
        variable.present = []
        return variable

    def combinations(self):
        base, term = self.of_one_variable()
        kept, outer = self.kept(base, term)
        size = self.pick([2, 2, 3, 3, 4] if len(self.variables) > 3 else [2])
        members = jr.combinations(term.built, size)
        variable = Variable(
            members,
            cached([], lambda env: list(itertools.combinations(kept(env), size))),
            outer,
            is_tuple=True,
        )
        own = frozenset([variable])
        variable.fields = [
            Term(member, lambda env, j=j: term.value(env | {base: env[variable][j]}), own)
            for j, member in enumerate(members)
        ]
        variable.present = []
        return variable

    def applied(self, function, operands):
        """Raises TypeError or OverflowError where NumPy does, or where it would take float16."""
        terms = [own for own in operands if isinstance(own, Term)]
        expected = np.asarray(
            function(*(own.dtype.type(1) if isinstance(own, Term) else own for own in operands))
        ).dtype
        if expected == np.float16:
            raise TypeError
        built = function(*(own.built if isinstance(own, Term) else own for own in operands))
        assert built.dtype == expected, (function, built)
        variables = frozenset().union(*(own.variables for own in terms))
        if function is np.where:
            test, yes, no = operands

            def chosen(env):
                own = yes if test.value(env) else no
                value = own.value(env) if isinstance(own, Term) else own
                return np.asarray(value).astype(expected)[()]

            return Term(built, chosen, variables, conditions_of_choice(*operands))
        value = cached(
            variables,
            lambda env: expected.type(
                function(*(own.value(env) if isinstance(own, Term) else own for own in operands))
            ),
        )
        return Term(
            built,
            value,
            variables,
            list({id(c): c for own in terms for c in own.conditions}.values()),
        )

    def cut(self, term, condition):
        return Term(
            term.built[condition.built],
            term.value,
            term.variables | condition.variables,
            [*term.conditions, *condition.conditions, as_condition(condition)],
        )

    def condition(self, bound, depth):
        if depth > 0 and self.chance(0.4):
            return self.applied(
                self.pick([np.bitwise_and, np.bitwise_and, np.bitwise_or]),
                [self.condition(bound, depth - 1) for _ in range(2)],
            )
        other = self.term(bound, depth - 1) if self.chance(0.4) else self.pick([0, 1, 2, 0.5, -1])
        return self.applied(self.pick(COMPARISONS), [self.term(bound, depth), other])

    def term(self, bound, depth):
        """An expression of some of the variables in `bound`."""
        earlier = [own for own in self.made if own.variables <= set(bound)]
        if earlier and self.chance(0.2):
            return self.pick(earlier)
        if depth <= 0:
            return self.pick(
                self.pick(bound).fields if bound and self.chance(0.85) else self.per_list
            )
        makers = (
            [self.arithmetic] * 3
            + [self.selection, self.element]
            + [self.reduction] * (3 - len(bound))
        )
        while True:
            try:
                self.made.append(self.pick(makers)(bound, depth - 1))
            except Unsuitable:
                continue
            return self.made[-1]

    def arithmetic(self, bound, depth):
        first = self.term(bound, depth)
        second = (
            self.term(bound, depth)
            if self.chance(0.7)
            else self.pick([2, 3, 0.5, np.float32(1.5), np.int16(3)])
        )
        # hypot is exact here, and counts as costly, so the planner drops rows before it.
        function, operands = self.pick(
            [
                (self.pick(UNARY), [first]),
                (self.pick(BINARY), [first, second]),
                (np.hypot, [first, 0]),
                (np.where, [self.condition(bound, 0), first, second]),
            ]
        )
        try:
            function(*(own.dtype.type(1) if isinstance(own, Term) else own for own in operands))
        except TypeError:
            raise Unsuitable from None
        if (
            np.asarray(
                function(*(own.dtype.type(1) if isinstance(own, Term) else own for own in operands))
            ).dtype
            == np.float16
        ):
            raise Unsuitable
        return self.applied(function, operands)

    def selection(self, bound, depth):
        term = self.term(bound, depth)
        if self.chance(0.6):
            return self.cut(term, self.condition(bound, depth))
        if self.chance(0.3):
            return Term(
                jr.is_none(term.built), lambda env: np.bool_(term.at(env) is None), term.variables
            )
        built = jr.fill_none(term.built, 1)
        return Term(
            built,
            lambda env: built.dtype.type(1 if term.at(env) is None else term.at(env)),
            term.variables,
        )

    def element(self, bound, depth):
        variable, term = self.of_one_variable(min(depth, 1))
        kept, outer = self.kept(variable, term)
        at = self.term(bound, depth)
        if at.dtype.kind not in "iu":
            number = self.pick([0, 0, 1, 2, -1])
            at = Term(number, lambda env: number, frozenset())
        exists = (
            at.variables,
            lambda env: (
                not holds(at.conditions + outer, env) or 0 <= at.value(env) < len(kept(env))
            ),
        )
        value = cached(
            at.variables, lambda env: term.value(env | {variable: kept(env)[at.value(env)]})
        )
        return Term(
            jr.element(term.built, at.built), value, at.variables, [*outer, *at.conditions, exists]
        )

    def reduction(self, bound, depth):
        free = [own for own in self.variables if own not in bound or self.chance(0.2)]
        over = list(
            dict.fromkeys(
                self.pick(free) for _ in range(2 if not bound and self.chance(0.25) else 1)
            )
        )
        inside = [*dict.fromkeys([*bound, *over])]
        term = self.term(inside, depth)
        key = self.term(inside, depth) if self.chance(0.3) else None
        where = self.condition(inside, depth) if self.chance(0.5) else None
        operands = [own for own in (term, key, where) if own is not None]
        inner, outer = split(
            [c for own in operands for c in own.conditions]
            + [c for own in over for c in own.present],
            over,
        )
        left = frozenset().union(*(own.variables for own in operands)) - set(over)
        options = {"over": [own.over for own in over], "where": where and where.built}
        name = self.pick(REDUCTIONS if key is None else ["min_by", "max_by"])
        built = getattr(jr, name)(*(own.built for own in (term, key) if own is not None), **options)

        def result(env):
            all_envs = environments(over, env)
            values = [
                (key or term).value(own)
                if holds(inner, own) and (where is None or where.value(own))
                else None
                for own in all_envs
            ]
            if key is None:
                return folded(name, values, built.dtype)
            best = best_position(values, min if name == "min_by" else max)
            return (
                None if best is None or values[best] != values[best] else term.value(all_envs[best])
            )

        value = cached(left, result)
        can_be_missing = name not in ("sum", "prod", "count", "count_nonzero", "any", "all")
        return Term(
            built,
            value,
            left,
            outer
            + [(left, lambda env: not holds(outer, env) or value(env) is not None)]
            * can_be_missing,
        )

    def output(self):
        bound = list(
            dict.fromkeys(self.pick(self.variables) for _ in range(self.pick([0, 0, 0, 1, 1, 2])))
        )
        return self.term(bound, self.pick([1, 2, 3]))

    def expected(self, term):
        variables = sorted(term.variables, key=lambda own: own.serial)
        outer = split(term.conditions, variables)[1]
        envs = [{"list": k} for k in range(self.lists)]
        if not variables:
            return [term.at(env) for env in envs]
        return [
            [term.at(own) for own in environments(variables, env)] if holds(outer, env) else None
            for env in envs
        ]


class Unsuitable(Exception):
    """The function does not take the types that were drawn."""
