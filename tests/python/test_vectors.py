"""Momentum vectors in expressions, beside the package vector."""

import itertools
import pickle

import jagreduce as jr
import numpy as np
import pytest
import vector
from conftest import computed

import awkward as ak


def random_vectors(seed, dtype, mean=3.0, lists=3000):
    random = np.random.default_rng(seed)
    lengths = random.poisson(mean, lists)
    count = lengths.sum()
    fields = {
        "pt": random.exponential(30, count) + 1,
        "eta": random.normal(0, 1.5, count),
        "phi": random.uniform(-np.pi, np.pi, count),
        "mass": random.uniform(0, 20, count),
    }
    records = ak.zip(
        {name: own.astype(dtype) for name, own in fields.items()},
        with_name="Momentum4D",
        behavior=vector.backends.awkward.behavior,
    )
    return ak.unflatten(records, lengths)


def assert_close(ours, theirs, tolerance=1e-7):
    got, expected = (ak.to_numpy(ak.ravel(own)) for own in (jr.compute(ours), theirs))
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-3), ("float64", 1e-11)])
def test_four_vectors_agree_with_vector(dtype, tolerance):
    jets = random_vectors(1, dtype)
    cartesian = {name: getattr(jets, name) for name in ("px", "py", "pz", "E")}
    for source in (jets, cartesian):
        a, b, c = jr.combinations(jr.each(source), 3)
        x, y, z = ak.unzip(ak.combinations(ak.values_astype(jets, "float64"), 3))
        pairs = [(a.delta_r(b), x.deltaR(y)), (a.delta_phi(c), x.deltaphi(z))]
        for name in ("pt", "eta", "phi", "px", "py", "pz", "energy", "E"):
            pairs += [
                (b[name], getattr(y, name)),
                (getattr(a + b + c, name), getattr(x + y + z, name)),
            ]
        pairs += [
            ((a + b + c).mass, (x + y + z).mass),
            (jr.sum(jr.each(source)).px, ak.sum(jets.px, axis=1)),
        ]
        for ours, theirs in pairs:
            assert ours.dtype == dtype
            assert_close(ours, theirs, tolerance)


def test_a_changed_coordinate_changes_those_that_follow_from_it():
    jets = random_vectors(2, "float32")
    jet = jr.each(jets)
    assert computed(jr.with_fields(jet, pt=jet.pt * 2).px) == computed(jet.px * 2)
    assert jr.with_fields(jet, mass=0.1).energy.dtype == "float32"
    at_rest = jr.with_fields(jet, px=0, py=0, pz=0)
    assert computed(at_rest.mass) == computed(jet.energy)
    mixed = jr.concatenate([jet, at_rest])
    assert computed(jr.count(mixed.energy)) == (2 * ak.num(jets)).to_list()


def test_threads_do_not_change_a_bit():
    jets, muons = random_vectors(3, "float32", 4, 60_000), random_vectors(4, "float32", 1, 60_000)
    jet, muon = jr.each(jets), jr.each(muons)
    a, b, c = jr.combinations(jet[jr.all(jet.delta_r(muon) > 0.4, over=muon)], 3)
    top = jr.max_by(a + b + c, (a + b + c).pt)
    wanted = [
        top.mass,
        (a + b).mass,
        jr.histogram((a + b).mass, bins=50, range=(0, 500), weights=c.eta),
        jr.histogram(top.pt, bins=9, range=(0, 90)),
    ]
    results = [jr.compute(wanted, threads=threads) for threads in (1, 2, 7)]
    assert (
        len({pickle.dumps([*(ak.to_buffers(own) for own in got[:2]), *got[2:]]) for got in results})
        == 1
    )


def test_four_vectors_travel_to_and_from_the_vector_package():
    given = random_vectors(1, "float64")
    of_vector = vector.zip({name: given[name] for name in given.fields})
    for stored in (of_vector, of_vector.to_xyzt()):
        assert "pt" not in stored.fields
        a, b = jr.combinations(jr.each(stored), 2)
        first, second = ak.unzip(ak.combinations(given, 2))
        assert ak.all(abs(jr.compute(a + b).mass - (first + second).mass) < 1e-6)


@pytest.mark.parametrize(
    "names",
    [
        " ".join(own)
        for own in itertools.product(["pt phi", "px py"], ["eta", "theta", "pz"], ["mass", "E"])
    ],
)
def test_every_mix_of_coordinates(names):
    jets = random_vectors(5, "float64", lists=200)
    fields = {name: getattr(jets, name) for name in names.split()}
    x, y = ak.unzip(ak.combinations(jets, 2))
    for source in (fields, vector.zip(fields)):
        a, b = jr.combinations(jr.each(source), 2)
        for name in ("pt", "eta", "phi", "mass", "px", "py", "pz", "E", "p", "theta", "rapidity"):
            assert_close(a[name], getattr(x, name))
            assert_close((a + b)[name], getattr(x + y, name))
        for name in ("px", "py", "pz", "energy", "mass"):
            assert_close((a - b)[name], getattr(x.to_xyzt() - y.to_xyzt(), name))
        assert_close(a.delta_eta(b), x.deltaeta(y))


def test_vectors_add_in_the_dimensions_that_both_have():
    jets = random_vectors(6, "float64", lists=200)
    lost = vector.zip({"pt": np.linspace(1, 90, 200), "phi": np.linspace(-3, 3, 200)})
    jet = jr.each(jets)
    for met in (jr.per_list(lost), jr.per_list({"pt": lost.pt, "phi": lost.phi})):
        assert_close((jet + met).pt, (jets.to_Vector2D() + lost).pt)
        assert_close((met - jr.sum(jet)).px, lost.px - ak.sum(jets.px, axis=1))
        with pytest.raises(AttributeError, match="a four-vector needs"):
            (jet + met).mass  # noqa: B018
    massless = jr.with_fields(met, eta=0, mass=0)
    assert_close((jet + massless).energy, jets.energy + lost.pt)


def test_a_position_keeps_its_fields_when_it_gets_an_energy():
    hit = jr.each(ak.Array([[{"x": 1.0, "y": 2.0, "z": 3.0}]]))
    hit = jr.with_fields(hit, energy=4.0)
    doubled = jr.with_fields(hit, energy=2 * hit.energy)
    assert computed(doubled) == [[{"x": 1, "y": 2, "z": 3, "energy": 8}]]


def changed(fields, **given):
    return jr.with_fields(jr.each(ak.Array([[fields]])), **given)


@pytest.mark.parametrize(
    ("fields", "given", "expected"),
    [
        ({"pt": 1.0, "phi": 0.0, "mass": 4.0}, {"pt": 3.0}, {"mass": 4, "px": 3}),
        ({"pt": 1.0, "phi": 0.0, "mass": 4.0}, {"pt": 3.0, "eta": 0.0}, {"energy": 5}),
        ({"rho": 3.0, "phi": 0.0, "eta": 0.0}, {"mass": 4.0}, {"energy": 5}),
        ({"x": 3.0, "y": 0.0, "z": 0.0}, {"mass": 4.0}, {"energy": 5, "x": 3}),
        ({"x": 3.0, "y": 0.0, "z": 0.0, "t": 9.0}, {"mass": 4.0}, {"energy": 5}),
        ({"pt": 1.0, "phi": 0.0}, {"E": 2.0}, {"E": 2}),
        ({"pt": 3.0, "eta": 0.0, "phi": 0.0, "mass": 1.0}, {"E": 5.0}, {"mass": 4, "energy": 5}),
        ({"pt": 3.0, "eta": 0.0, "phi": 0.0, "E": 9.0}, {"energy": 5.0}, {"E": 5}),
        ({"pt": 3.0, "eta": 2.0, "phi": 0.0}, {"theta": np.pi / 4}, {"pz": 3}),
        ({"pt": 3.0, "eta": 0.0, "phi": 0.0, "p": 3.0}, {"pt": 6.0}, {"p": 6}),
        ({"px": 1.0, "py": 0.0, "pz": 0.0, "E": 9.0}, {"px": 3.0, "mass": 4.0}, {"E": 5}),
        ({"pt": 3.0, "eta": 0.0, "phi": 0.0, "z": 7.0}, {"pt": 1.0}, {"pz": 0, "z": 7}),
    ],
)
def test_new_coordinates_leave_none_stale_and_lose_no_field(fields, given, expected):
    own = changed(fields, **given)
    assert {name: jr.compute(own[name])[0, 0] for name in expected} == pytest.approx(expected)


def test_a_position_is_not_taken_for_a_momentum():
    with pytest.raises(AttributeError, match="can add the missing phi"):
        changed({"x": 1.0, "y": 2.0, "z": 3.0, "pt": 4.0, "eta": 0.0}).pz  # noqa: B018
