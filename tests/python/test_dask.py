import jagreduce.awkward
import numpy as np
from distributed import Client, LocalCluster

import awkward as ak


def test_every_worker_gives_the_same_bits_however_the_lists_are_split():
    random = np.random.default_rng(1)
    lengths = random.exponential(200, 3000).astype(int)
    array = ak.unflatten(random.random(lengths.sum(), np.float32), lengths)
    expected = jagreduce.sum(array).to_numpy()
    # Long lists round differently in Awkward's own loop, so these bits show whose kernels ran.
    assert not np.array_equal(ak.sum(array, axis=1), expected)

    def sums(part):
        return ak.sum(part, axis=1).to_numpy()

    options = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        jagreduce.awkward.enable_on_cluster(client)
        cluster.scale(2)
        client.wait_for_workers(2, timeout=120)
        assert list(client.run(jagreduce.awkward.is_enabled).values()) == [True, True]
        workers = list(client.nthreads())
        for pieces in (1, 2, 7, 31):
            cuts = [0, *sorted(random.integers(0, len(array), pieces - 1)), len(array)]
            parts = [ak.to_packed(array[cuts[k] : cuts[k + 1]]) for k in range(pieces)]
            futures = [
                client.submit(sums, p, workers=[workers[k % 2]], pure=False)
                for k, p in enumerate(parts)
            ]
            assert np.concatenate(client.gather(futures)).tobytes() == expected.tobytes()
        assert all(client.run(jagreduce.awkward.call_count).values())
        client.unregister_worker_plugin("jagreduce")
        assert not any(client.run(jagreduce.awkward.is_enabled).values())


def test_workers_that_share_a_process_do_not_switch_each_other_off():
    options = {"n_workers": 2, "protocol": "inproc://", "dashboard_address": None}
    with LocalCluster(processes=False, **options) as cluster, Client(cluster) as client:
        jagreduce.awkward.enable_on_cluster(client)
        cluster.sync(next(iter(cluster.workers.values())).close)
        assert jagreduce.awkward.is_enabled()
    assert not jagreduce.awkward.is_enabled()
