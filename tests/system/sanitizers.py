"""With COMMWATCH_SANITIZER set, the programs are built with it, and each report fails a test.

Many tests kill their programs or ignore how they end, so reports go to files."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

IS_SANITIZED = bool(os.environ.get("COMMWATCH_SANITIZER"))
OPTIONS = {
    "ASAN_OPTIONS": "verify_asan_link_order=0:quarantine_size_mb=32",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    # gRPC and RocksDB are not instrumented, so their own synchronisation is invisible.
    "TSAN_OPTIONS": "ignore_noninstrumented_modules=1:exitcode=0:atexit_sleep_ms=0",
}


def take_reports(folder):
    reports = {path.name: path.read_text(errors="replace") for path in folder.iterdir()}
    for name in reports:
        (folder / name).unlink()
    found = [f"{name}:\n{text[:8000]}" for name, text in reports.items() if "SUMMARY" in text]
    if found:
        pytest.fail("\n".join(found), pytrace=False)


@pytest.fixture(scope="session")
def report_folder():
    folder = Path(tempfile.mkdtemp(prefix="sanitizer-"))
    folder.chmod(0o1777)  # Some tests run programs as other users.
    with pytest.MonkeyPatch.context() as patch:
        for name, options in OPTIONS.items() if IS_SANITIZED else []:
            patch.setenv(name, f"{options}:log_path={folder}/report:log_exe_name=1")
        yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module", autouse=True)
def no_report_in_the_module(report_folder):
    """For programs that outlive their tests."""
    yield
    take_reports(report_folder)


@pytest.fixture(autouse=True)
def no_report_in_the_test(report_folder):
    yield
    take_reports(report_folder)
