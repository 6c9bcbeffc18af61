import os
from pathlib import Path

import pytest
from harness import Client, Cluster


@pytest.fixture
def cluster(tmp_path):
    started = Cluster(tmp_path)
    yield started
    started.close()


@pytest.fixture
def local(tmp_path):
    """The CLI on a local store of its own."""
    return Client("--data", tmp_path / "store")


@pytest.fixture
def corpus():
    folder = os.environ.get("COMMWATCH_CORPUS")
    if not folder:
        pytest.skip("COMMWATCH_CORPUS does not name a folder of captures")
    return Path(folder)
