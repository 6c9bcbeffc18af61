import itertools
import os
import signal
from pathlib import Path

import pytest
from harness import ROOT, Client, Cluster
from imports import Imported
from planted import Job
from torch_ranks import Nursery


def pytest_configure():
    """Under nohup or in a shell's background some signals are ignored, and the programs under test
    would inherit that. A handler is not inherited."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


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


@pytest.fixture(scope="session")
def torch_python():
    """An interpreter that has PyTorch."""
    if named := os.environ.get("COMMWATCH_TORCH_PYTHON"):
        return Path(named)
    if not (ROOT / ".venv/torch/installed").exists():
        pytest.skip("PyTorch is not installed; './run heavy' does that")
    return ROOT / ".venv/torch/bin/python"


@pytest.fixture(scope="module")
def nursery(tmp_path_factory, torch_python):
    cluster = Cluster(tmp_path_factory.mktemp("torch"))
    started = Nursery(cluster, torch_python)
    yield started
    cluster.close()
    started.close()


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Imports lists of planted lines as a new job, which it returns."""
    cluster = Cluster(tmp_path_factory.mktemp("views"))
    client = cluster.aggregator().client
    numbers = itertools.count()
    yield lambda *parts: Job(client, f"job-{next(numbers)}", cluster.folder).add(*parts)
    cluster.close()


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """Runs `import` with these arguments into a new job, which it returns."""
    cluster = Cluster(tmp_path_factory.mktemp("imports"))
    client = cluster.aggregator().client
    numbers = itertools.count()
    yield lambda *args, **how: Imported(client, f"job-{next(numbers)}", None).more(*args, **how)
    cluster.close()
