"""The derivative of a call with respect to one of its arrays, in reverse and forward mode.

Most derivatives are kernels generated from the `derivative` in a spec. Those cannot be
differentiated again, unless composed.py has a replacement. An operation that is linear in each
array uses its transpose instead (that of sum is broadcast), and can be differentiated any number of
times.
"""

from __future__ import annotations

import math
from typing import Any

from .._constants import OFFSETS, PARENTS, Check
from .calls import (
    BROADCAST,
    PRODUCTS,
    SUM,
    TRANSPOSE,
    Framework,
    Operation,
    Segments,
    signature,
    signature_of,
)
from .indexes import (
    gathered,
    like_rows,
    parents_of,
    prepared,
    presence,
    reversed_lists,
    run_sorted,
    scattered,
    transposed,
)

_WEIGHTED_SUM = Operation("weighted_sum")
_SUM_PER_SAMPLE = Operation("weighted_sum", is_per_sample=True)
_SUMS = ("sum", "mean", "weighted_sum", "weighted_mean")
_LINEAR = (*_SUMS, "broadcast", "cumsum", "products")
_GRADIENT = "_gradient_"  # A gradient kernel is named <reduction>_gradient_<input>.


def is_linear_in(operation: Operation, by: int) -> bool:
    return (
        not operation.table
        and operation.name in _LINEAR
        and (operation.name, by) != ("weighted_mean", 1)
    )


def needed_by(operation: Operation, by: int, arrays: int) -> set[int]:
    """Returns the positions of the arrays that the derivative with respect to array `by` reads.

    The call has `arrays` arrays, and position `arrays` stands for its output.
    """
    if operation.table or operation.name not in _LINEAR:
        return set(range(arrays + 1))
    return set(range(arrays)) - ({by} if is_linear_in(operation, by) else set())


class Derivative:
    """The derivative of `output = operation(arrays)` with respect to `arrays[by]`.

    An `ShapeAndDtype` can stand in for any array, or the output, that `needed_by` does not list.
    """

    def __init__(
        self,
        fw: Framework,
        operation: Operation,
        arrays: list[Any],
        lists: Segments,
        output: Any,
        by: int,
    ) -> None:
        self._fw, self._operation, self._arrays, self._output = fw, operation, arrays, output
        # If the forward call did not wait for its index check, the index may be bad. The derivative
        # must then give NaN too.
        is_in_doubt = lists.check in (Check.RECORD, Check.LATER)
        check = Check.RECORD if is_in_doubt else Check.NEVER
        self._by, self._lists = by, lists if lists.check == check else lists.replaced(check=check)
        self._built_in = "" if operation.table else operation.name
        is_double = any(array.dtype == fw.xp.float64 for array in arrays)
        self._wide = fw.xp.float64 if is_double else fw.xp.float32
        own = signature(operation)
        name = (*own.inputs, *own.per_list)[by]
        self._kernel = operation.replaced(name=operation.name + _GRADIENT + name, empty=None)
        if self._built_in in _LINEAR or signature_of(operation.table, self._kernel.name):
            return
        if _GRADIENT in operation.name:
            raise NotImplementedError(
                f"{operation.name.partition(_GRADIENT)[0]} has no second derivative; "
                "sum, mean, min, max, logsumexp, softmax, cumsum and broadcast do"
            )
        raise NotImplementedError(f"the spec of {operation.name} states no derivative by {name}")

    def backward(self, gradient: Any) -> Any:
        """Returns the array's gradient, given the output's."""
        fw, lists, array = self._fw, self._lists, self._arrays[self._by]
        if self._built_in == "broadcast":
            return run_sorted(fw, SUM, [gradient], lists, array.dtype)
        if self._built_in == "cumsum":
            return self._of_cumsum(gradient)
        if self._built_in == "products":
            return self._of_products(gradient)
        if self._built_in.endswith("mean"):
            totals = self._totals()
            gradient = gradient / fw.xp.where(totals == 0, 1, totals)
        if self._built_in in _SUMS and self._by == 0:
            return self._of_sum_by_values(gradient)
        if self._built_in == "weighted_sum":
            return self._of_sum_by_weights(gradient)
        is_summed = array.ndim < self._arrays[0].ndim  # a weight for each row
        dtype = self._wide if is_summed else array.dtype
        is_mean = self._built_in == "weighted_mean"
        entries = (self._of_mean_by_weights if is_mean else self._by_kernel)(gradient, dtype)
        if is_summed:
            size, columns = lists.values, math.prod(entries.shape[1:])
            rows = Segments(
                OFFSETS, fw.arange(size + 1, lists.entries) * columns, size, size * columns
            )
            entries = fw.run(SUM, [entries.reshape(-1)], rows, dtype)
        return scattered(fw, entries, lists, array.shape[0], array.dtype)

    def forward(self, tangent: Any) -> Any:
        """Returns the output's tangent, given the array's."""
        fw, lists, dtype = self._fw, self._lists, self._output.dtype
        if self._built_in == "weighted_mean" and self._by == 1:
            return fw.cast(self._tangent_of_mean_by_weights(tangent), dtype)
        if self._built_in in _LINEAR:
            arrays = [tangent if k == self._by else own for k, own in enumerate(self._arrays)]
            empty = 0.0 if self._built_in.endswith("mean") else None
            return fw.run(self._operation.replaced(empty=empty), arrays, lists, dtype)
        if self._built_in == "softmax":  # its Jacobian is symmetric
            return self._by_kernel(tangent, dtype)
        if signature(self._operation).gives_per_value:
            raise NotImplementedError(f"{self._operation.name} has only a backward derivative")
        slopes = self._by_kernel(fw.xp.ones_like(self._output), self._wide)
        return fw.run(_WEIGHTED_SUM, [slopes, gathered(fw, tangent, lists)], self._in_place, dtype)

    def _by_kernel(self, gradient: Any, dtype: Any) -> Any:
        """Runs the generated gradient kernel.

        The result has a row for each value that the index covers, with the columns of the first
        input.
        """
        arrays, own = list(self._arrays), signature(self._operation)
        place = len(own.inputs) if own.gives_per_value else len(arrays)
        is_rounded = len(own.inputs) > 1 and self._output.dtype != self._wide
        arrays[place:place] = [gradient, self._wide_output() if is_rounded else self._output]
        return self._fw.run(self._kernel, arrays, self._lists, dtype)

    def _wide_output(self) -> Any:
        """Computes the output again, in float32 or wider.

        A weight's gradient is a difference from the output, and rounding the output to the values'
        dtype would swamp that difference.
        """
        operation = self._operation.replaced(empty=0.0)
        return self._fw.run(operation, self._arrays, self._lists, self._wide)

    @property
    def _in_place(self) -> Segments:
        """The lists without their gather."""
        return self._lists.without_gather()

    def _spread(self, per_list: Any) -> Any:
        return self._fw.run(BROADCAST, [per_list], self._in_place, per_list.dtype)

    def _totals(self) -> Any:
        """Returns each list's count or sum of weights, shaped to broadcast against the means."""
        fw, (values, *weights) = self._fw, self._arrays
        terms = weights or [fw.ones(values.shape[0], self._wide, self._lists.entries)]
        return like_rows(fw.run(SUM, terms, self._lists, self._wide), values)

    def _of_sum_by_values(self, gradient: Any) -> Any:
        """Returns the gradient of a sum with respect to its values.

        That is another sum, over the transposed index, so it never stores a row for each entry of
        the gather.
        """
        fw, lists, (values, *weights) = self._fw, self._lists, self._arrays
        if not weights and lists.gather is None:
            return self._spread(fw.cast(gradient, values.dtype))
        if weights and not self._operation.is_per_sample:
            weights = [gathered(fw, weights[0], lists)]
        backwards = transposed(fw, lists, values.shape[0])
        operation = _SUM_PER_SAMPLE if weights else SUM
        return fw.run(operation, [gradient, *weights], backwards, values.dtype)

    def _of_sum_by_weights(self, gradient: Any) -> Any:
        fw, lists, (values, weights) = self._fw, self._lists, self._arrays
        groups = math.prod(weights.shape[1:])
        span = math.prod(values.shape[1:]) // groups
        both = [
            fw.cast(own, self._wide).reshape(own.shape[0], groups, span)
            for own in (values, gradient)
        ]
        by_parents = lists.replaced(kind=PARENTS, entries=parents_of(fw, lists))
        products = fw.run(PRODUCTS, both, by_parents, self._wide)
        products = products.reshape(lists.values, *weights.shape[1:])
        if self._operation.is_per_sample:
            return fw.cast(products, weights.dtype)
        return scattered(fw, products, lists, weights.shape[0], weights.dtype)

    def _of_products(self, gradient: Any) -> Any:
        fw, lists, (values, per_list) = self._fw, self._lists, self._arrays
        if self._by == 0:
            lists = transposed(fw, lists, values.shape[0])
        # Parents made from offsets are -1 for values in no list, and TRANSPOSE skips those.
        elif lists.order is None:
            lists = prepared(fw, lists, sorting=TRANSPOSE)
        arrays = [per_list if self._by == 0 else values, gradient[..., None]]
        return fw.run(_SUM_PER_SAMPLE, arrays, lists, self._wide)

    def _of_mean_by_weights(self, gradient: Any, dtype: Any) -> Any:
        """Returns the gradient of a weighted mean with respect to its weights.

        The caller has already divided `gradient` by the sums of the weights.
        """
        fw, values = self._fw, gathered(self._fw, self._arrays[0], self._lists)
        differences = values - self._spread(self._wide_output())
        # A value that is missing or in no list may be NaN, and multiplying by zero would keep that.
        differences = fw.xp.where(like_rows(presence(fw, self._in_place), values), differences, 0)
        return fw.cast(self._spread(fw.cast(gradient, self._wide)) * differences, dtype)

    def _tangent_of_mean_by_weights(self, tangent: Any) -> Any:
        fw, xp, values, totals = self._fw, self._fw.xp, self._arrays[0], self._totals()
        moments = fw.run(_WEIGHTED_SUM, [values, tangent], self._lists, self._wide)
        added = like_rows(fw.run(SUM, [tangent], self._lists, self._wide), values)
        means = xp.where(totals == 0, 0, self._wide_output())
        return (moments - means * added) / xp.where(totals == 0, 1, totals)

    def _of_cumsum(self, gradient: Any) -> Any:
        """Returns the gradient of cumsum, which is the cumsum of `gradient` in reverse.

        The mask is applied only at the end, because a missing value still has a result, which
        depends on the values before it.
        """
        fw, xp, where = self._fw, self._fw.xp, self._lists.where
        backwards = reversed_lists(fw, self._lists)
        sums = fw.run(self._operation, [xp.flip(gradient, (0,))], backwards, gradient.dtype)
        sums = xp.flip(sums, (0,))
        return sums if where is None else xp.where(like_rows(where, sums), sums, 0)
