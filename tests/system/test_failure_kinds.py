"""Which uncaught exceptions the PyTorch collector takes for a rank's own failure."""

import runpy
import sys

import pytest
from harness import LIB


class DistBackendError(RuntimeError):
    pass


def caused_by(cause):
    error = ValueError("the step failed")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "is_own"),
    [
        (None, False),
        (RuntimeError("CUDA out of memory"), True),
        (caused_by(KeyError("label")), True),
        (KeyboardInterrupt(), False),
        (DistBackendError("remote process exited"), False),
        (RuntimeError("Connection closed by peer [127.0.0.1]:4242"), False),
        (caused_by(RuntimeError("[gloo/transport/tcp/pair.cc] Read error")), False),
    ],
)
def test_an_exception_over_a_peer_is_not_the_ranks_own(monkeypatch, error, is_own):
    monkeypatch.setattr(sys, "last_value", error, raising=False)
    module = runpy.run_path(str(LIB / "python/commwatch/torch/_failure.py"))
    assert module["is_own"]() == is_own
