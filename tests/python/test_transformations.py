"""Every transformation of PyTorch and JAX gives what it gives for a plain implementation.

var, std and prod have no second derivative, so there they must raise instead.
"""

import os
import subprocess
import sys
from functools import partial

import jagreduce
import numpy as np
import pytest
from conftest import imported
from jagreduce._arrays.jax import enable_x64

PARENTS, LISTS = np.array([1, 0, 2, 1, 0, 1, 2]), 3
IS_IN = np.arange(LISTS)[:, None] == PARENTS  # [lists, values]
IS_UP_TO = np.tril(PARENTS[:, None] == PARENTS)
GATHER = [3, 0, 3, 6, 2, 4, 1]
X = np.array([0.5, 1.5, 0.75, 2.0, 1.0, 1.25, 0.25])
DIRECTION = np.array([1.0, -2.0, 0.5, 0.25, 3.0, -1.0, 2.0])


def largest(xp, x, m):
    # PyTorch 2.6 cannot compile the second tangent of a product with a constant tensor.
    return xp.amax((m + 0 * x) * x, 1)


def gathered(xp, x):
    return xp.stack([x[k] for k in GATHER])


def mean(x, m, w):
    return m @ (x * w) / (m @ w)


def var(x, m, w):
    return mean((x - mean(x, m, w) @ m) ** 2, m, w)


# Each of our functions, stated by dense matrices. `m` is IS_IN, `u` is IS_UP_TO.
FUNCTIONS = {
    "sum": lambda xp, x, m, u: m @ x,
    "weighted sum": lambda xp, x, m, u: m @ (x * (x + 1)),
    # PyTorch 2.11 cannot compile the second tangent of a division by a constant tensor.
    "mean": lambda xp, x, m, u: mean(x, m, 0 * x + 1),
    "weighted mean": lambda xp, x, m, u: mean(x, m, x + 1),
    "cumsum": lambda xp, x, m, u: u @ x,
    "broadcast": lambda xp, x, m, u: x[:LISTS] @ m,
    "max": lambda xp, x, m, u: largest(xp, x, m),
    "gathered max": lambda xp, x, m, u: largest(xp, gathered(xp, x), m),
    "logsumexp": lambda xp, x, m, u: xp.log(m @ xp.exp(x)),
    "gathered logsumexp": lambda xp, x, m, u: xp.log(m @ xp.exp(gathered(xp, x))),
    "softmax": lambda xp, x, m, u: xp.exp(x) / ((m @ xp.exp(x)) @ m),
    "prepared softmax": lambda xp, x, m, u: xp.exp(x) / ((m @ xp.exp(x)) @ m),
    "prepared cumsum": lambda xp, x, m, u: u @ x,
    "prepared gathered sampled sum": lambda xp, x, m, u: m @ (gathered(xp, x) * (x + 1)),
    "weighted var": lambda xp, x, m, u: var(x, m, x + 1),
    "std": lambda xp, x, m, u: xp.sqrt(var(x, m, m.sum(0))),
    "prod": lambda xp, x, m, u: xp.exp(m @ xp.log(x)),
}
HAVE_EVERY_ORDER = list(FUNCTIONS)[:-3]


def losses(module, xp, array, name):
    """A number that depends on x before and after the function: by ours, and by the plain one."""
    index = {"parents": array(PARENTS), "length": LISTS}
    if "gathered" in name:
        index["gather"] = array(np.array(GATHER))
    function, matrices = (
        getattr(module, name.split()[-1]),
        (array(IS_IN * 1.0), array(IS_UP_TO * 1.0)),
    )

    def ours(x):
        weights = {"weights": x + 1} if "weighted" in name else {}
        if "sampled" in name:
            weights["per_sample_weights"] = x + 1
        own = (
            {"index": module.prepare(**index, sources=len(GATHER))} if "prepared" in name else index
        )
        return function(x[:LISTS] if name == "broadcast" else x, **weights, **own)

    def loss(inner, x):
        return (inner(x * x) ** 3).sum()

    return partial(loss, ours), partial(loss, lambda x: FUNCTIONS[name](xp, x, *matrices))


def of_torch(torch):
    """By name: the order of the derivative, and a function of the loss f, its argument and a
    direction."""
    func, forward, autograd = torch.func, torch.autograd.forward_ad, torch.autograd
    compiled = partial(torch.compile, backend="aot_eager", fullgraph=True)
    make_fx = imported("torch.fx.experimental.proxy_tensor").make_fx

    def grad(f, x, create_graph=False):
        x = x if x.requires_grad else x.clone().requires_grad_()
        return autograd.grad(f(x), x, create_graph=create_graph)[0]

    def dual(f, x, v):
        with forward.dual_level():
            return forward.unpack_dual(f(forward.make_dual(x.clone().requires_grad_(), v))).tangent

    def jvp(f, x, v):
        return func.jvp(f, (x,), (v,))[1]

    def checkpointed(f):
        return partial(imported("torch.utils.checkpoint").checkpoint, f, use_reentrant=False)

    return {
        "backward": (1, lambda f, x, v: grad(f, x)),
        "dual": (1, dual),
        "func.grad": (1, lambda f, x, v: func.grad(f)(x)),
        "func.vjp": (1, lambda f, x, v: func.vjp(f, x)[1](v[0])[0]),
        "func.jvp": (1, jvp),
        "jacfwd": (1, lambda f, x, v: func.jacfwd(f)(x)),
        "jacrev": (1, lambda f, x, v: func.jacrev(f)(x)),
        "vmap of grad": (1, lambda f, x, v: func.vmap(func.grad(f))(torch.stack([x, x + 1]))),
        "checkpoint": (1, lambda f, x, v: grad(checkpointed(f), x)),
        "backward of compiled": (1, lambda f, x, v: grad(compiled(f), x)),
        "compiled grad": (1, lambda f, x, v: compiled(func.grad(f))(x)),
        "compiled jvp": (1, lambda f, x, v: compiled(lambda x: jvp(f, x, v))(x)),
        "jvp of traced": (1, lambda f, x, v: jvp(make_fx(lambda x: f(x))(x + 1), x, v)),  # noqa: PLW0108
        "backward twice": (2, lambda f, x, v: grad(lambda x: grad(f, x, True) @ v, x)),
        "dual over backward": (2, lambda f, x, v: dual(partial(grad, f), x, v)),
        "backward over jvp": (2, lambda f, x, v: grad(lambda x: jvp(f, x, v), x)),
        "jvp twice": (2, lambda f, x, v: jvp(lambda x: jvp(f, x, v), x, v)),
        "compiled jvp twice": (
            2,
            lambda f, x, v: compiled(lambda x: jvp(lambda x: jvp(f, x, v), x, v))(x),
        ),
        "hessian": (2, lambda f, x, v: func.hessian(f)(x)),
        "jvp three times": (
            3,
            lambda f, x, v: jvp(lambda x: jvp(lambda x: jvp(f, x, v), x, v), x, v),
        ),
    }


def of_jax(jax):
    def jvp(f, x, v):
        return jax.jvp(f, (x,), (v,))[1]

    def scanned(f):
        return lambda x: jax.lax.scan(
            lambda total, k: (total + f(x + k), None), 0.0, np.arange(2.0)
        )[0]

    return {
        "grad": (1, lambda f, x, v: jax.grad(f)(x)),
        "jvp": (1, jvp),
        "jit of grad": (1, lambda f, x, v: jax.jit(jax.grad(f))(x)),
        "transposed tangent": (
            1,
            lambda f, x, v: jax.linear_transpose(jax.linearize(f, x)[1], x)(1.0)[0],
        ),
        "jacfwd": (1, lambda f, x, v: jax.jit(jax.jacfwd(f))(x)),
        "vmap of grad": (1, lambda f, x, v: jax.jit(jax.vmap(jax.grad(f)))(np.stack([x, x + 1]))),
        "checkpoint in scan": (1, lambda f, x, v: jax.jit(jax.grad(scanned(jax.checkpoint(f))))(x)),
        "grad twice": (2, lambda f, x, v: jax.jit(jax.grad(lambda x: jax.grad(f)(x) @ v))(x)),
        "grad over jvp": (2, lambda f, x, v: jax.jit(jax.grad(lambda x: jvp(f, x, v)))(x)),
        "jvp twice": (2, lambda f, x, v: jax.jit(lambda x: jvp(lambda x: jvp(f, x, v), x, v))(x)),
        "hessian": (2, lambda f, x, v: jax.jit(jax.hessian(f))(x)),
    }


def compare(table, name, ours, plain, x, v):
    for transformation, (order, transformed) in table.items():
        if order > 1 and name not in HAVE_EVERY_ORDER:
            with pytest.raises(Exception, match="has no second derivative"):
                transformed(ours, x, v)
            continue
        got, expected = transformed(ours, x, v), transformed(plain, x, v)
        np.testing.assert_allclose(
            got.tolist(), expected.tolist(), 1e-9, 1e-9, err_msg=transformation
        )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_torch(name, device):
    torch = imported("torch")
    torch.compiler.reset()
    array = partial(torch.tensor, device=device)
    ours, plain = losses(jagreduce.torch, torch, array, name)
    compare(of_torch(torch), name, ours, plain, array(X), array(DIRECTION))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_jax(name, device):
    jax = imported("jax")
    with enable_x64(True), jax.default_device(jax.devices(device)[0]):
        ours, plain = losses(jagreduce.jax, jax.numpy, jax.numpy.asarray, name)
        compare(of_jax(jax), name, ours, plain, X, DIRECTION)


def on_two_devices():
    jax = imported("jax")
    spec, kinds = jax.sharding.PartitionSpec, jax.sharding.AxisType
    shards = np.stack([X, X[::-1] + 1])

    def mapped(f, *, checks):
        """f of a vector that the devices share, plus each one's own."""
        step = jax.shard_map(
            lambda shared, own: jax.lax.psum(f(shared + own[0]) * f(shared), "d"),
            mesh=jax.make_mesh((2,), ("d",), (kinds.Auto,)),
            in_specs=(spec(), spec("d")),
            out_specs=spec(),
            check_vma=checks,
        )
        return lambda shared: step(shared, shards)

    def placed(f, x, kind):
        mesh = jax.make_mesh((2,), ("d",), (kind,))
        with jax.set_mesh(mesh):
            return jax.jit(jax.vmap(jax.grad(f)))(jax.device_put(shards + x, spec("d")))

    table = {
        "grad of shard_map": (1, lambda f, x, v: jax.jit(jax.grad(mapped(f, checks=True)))(x)),
        "unchecked": (1, lambda f, x, v: jax.jit(jax.grad(mapped(f, checks=False)))(x)),
        "hessian of shard_map": (
            2,
            lambda f, x, v: jax.jit(jax.hessian(mapped(f, checks=True)))(x),
        ),
        "sharded batch": (1, lambda f, x, v: placed(f, x, kinds.Auto)),
    }
    with enable_x64(True):
        for name in FUNCTIONS:
            compare(table, name, *losses(jagreduce.jax, jax.numpy, np.asarray, name), X, DIRECTION)


def test_jax_on_two_devices():
    """XLA reads the number of devices as it starts, so this takes a process of its own."""
    if not hasattr(imported("jax"), "shard_map"):
        pytest.skip("JAX has shard_map since 0.6.1")
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, __file__], env=os.environ | flags, check=True)


if __name__ == "__main__":
    on_two_devices()
