import contextlib
import importlib
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from chromium import MissingError, chromium
from harness import ROOT, Client, Cluster
from imports import Imported
from pages import Site, Tab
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
def api(tmp_path_factory):
    """Modules that gRPC's own generator makes from the .proto files."""
    folder = tmp_path_factory.mktemp("generated")
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    protos = [f"-I{ROOT / 'proto'}", "ingest.proto", "query.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *outputs, *protos], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return SimpleNamespace(
            ingest=importlib.import_module("ingest_pb2"),
            query=importlib.import_module("query_pb2"),
            Ingest=importlib.import_module("ingest_pb2_grpc").IngestStub,
            Query=importlib.import_module("query_pb2_grpc").QueryStub,
        )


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


@pytest.fixture(scope="session")
def browser():
    with contextlib.ExitStack() as stack:
        try:
            started = stack.enter_context(chromium())
        except MissingError as error:
            pytest.skip(str(error))
        yield started


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An aggregator for one file's tests of the page."""
    started = Site(tmp_path_factory.mktemp("site"))
    yield started
    started.cluster.close()


@pytest.fixture
def tab(browser, site):
    opened = Tab(browser, site.url)
    yield opened
    opened.close()
