import pytest

from acclimate import deep
from tiny import TINY


@pytest.fixture(scope="session")
def tiny_run(day, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    deep.train(day, run, preset="cpu", config=TINY)
    return run
