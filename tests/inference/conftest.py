import pytest


@pytest.fixture(scope="module")
def client():
    """Real Dask worker processes, on loopback."""
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as workers, Client(workers, set_as_default=False) as client:
        yield client
