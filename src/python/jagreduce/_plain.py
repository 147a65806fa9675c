"""The commonest call, by a short way: on few lists, the general one takes longer than the kernel.

That is one flat column and its offsets or parents, of one library and readable as they are, with
no array among the keywords. Any other call, and any that is wrong, is left to `_flat`.
"""

from __future__ import annotations

from typing import Any

from . import _core
from ._arguments import exact_number
from ._constants import ASCENDING_PARENTS, INT32, INT64, OFFSETS, PARENTS, UINT8, Check
from ._kernels import kernel_for
from ._libraries import NO_SCOPE, Library, plain_library_of
from ._request import Lists, Options, Request


def _index_of(lists: Lists) -> tuple[int, Any] | None:
    if not (
        lists.starts is lists.stops is lists.lengths is lists.gather is lists.groups is None
        and lists.where is lists.where_bit_offset is None
        and type(lists.axis) is int
        and lists.axis == -1
        and lists.keepdims is False
    ):
        return None
    if lists.parents is lists.length is None and lists.ascending is None:
        return OFFSETS, lists.offsets
    if lists.offsets is None and type(lists.length) is int and 0 <= lists.length < 1 << 31:
        if lists.ascending is None or lists.ascending is False:
            return PARENTS, lists.parents
        if lists.ascending is True:
            return ASCENDING_PARENTS, lists.parents
    return None


def _are_plain(options: Options) -> bool:
    return (
        options.out is options.stream is options.dtype is None
        and options.method == "reduce"
        and options.return_empty is False
        and options.same_bits is True
        and type(options.check) is bool
        and (
            options.threads is None
            or (type(options.threads) is int and 0 < options.threads < 1 << 16)
        )
        and type(options.nan) is type(options.positions) is str
        and options.nan == "skip"
        and options.positions == "local"
        and (options.returns is None or all(flag is False for flag in options.returns.values()))
    )


def reduce_plain(request: Request) -> Any:
    """The result, or None for a call that is not plain."""
    options = request.options
    found = _index_of(request.lists)
    if found is None or len(request.inputs) != 1 or request.per_list or not _are_plain(options):
        return None
    kind, index = found
    (values,) = request.inputs.values()
    own: type = type(values)
    if (library := plain_library_of(own)) is None or type(index) is not own:
        return None
    if not library.is_undisturbed():
        return None
    gpu, stream = library.gpu_of(values), 0
    if gpu is not None:
        stream = library.stream_of(values, gpu) or 0
        if library.on_stream(gpu, stream) is not NO_SCOPE or _core.is_capturing(stream):
            return None
    if library.gpu_of(index) != gpu:
        return None
    column, entries = library.lend_plain(values), library.lend_plain(index)
    if column is None or entries is None or column.columns or entries.columns:
        return None
    kernel = kernel_for(request.table.address(gpu), request.reduction, column.dtype, 0, False)
    count = entries.length - 1 if kind == OFFSETS else request.lists.length
    if entries.dtype not in (INT64, INT32) or count < 0 or len(kernel.constant_outputs) != 1:
        return None

    call = _core.Call(kernel.core, False)
    call.set_array(0, column)
    call.set_index(kind, entries, None, count)
    for name, given in request.numbers.items():
        slot = kernel.slots[name]
        call.set_number(slot.position, exact_number(given, name, slot.dtype))
    (slot,) = kernel.constant_outputs
    result, view = library.new_like(values, count, slot.dtype)
    call.set_array(slot.position, view)
    if gpu is None:
        call.run_on_cpu(options.threads or 0)
    else:
        run_on_gpu(call, library, values, stream, Check.OWN_NOW if options.check else Check.NEVER)
    return result


def run_on_gpu(call: _core.Call, library: Library, like: Any, stream: int, check: int) -> None:
    """The library hands freed memory only to later work on this stream, so scratch lasts."""
    scratch = []

    def allocate(size: int) -> _core.View:
        scratch.append(library.new_like(like, size, UINT8)[1])
        return scratch[-1]

    call.run_on_gpu(stream, allocate, check)
