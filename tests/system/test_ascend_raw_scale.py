"""A trace of any size and make-up is read in bounded memory. The traces are synthetic."""

import json
import os
import subprocess
import time

import pytest
from ascend_raw import Capture, Kernel, Op, copy, output_folder, trace_events, wait
from harness import BIN, environment

SIZE = float(os.environ.get("COMMWATCH_TEST_TRACE_MB", 200)) * 1e6
MOST_MEMORY = 110e6
PERIOD_US = 1000


def mixed(n):
    start = n * PERIOD_US
    tasks = []
    for plane in range(8):
        tasks.append(wait(start, 20, plane + 1, plane=plane))
        tasks.append(copy(start + 20, 80, plane + 1, 4096, plane=plane))
    kernels = [Kernel(start + 100 + 50 * k, 40, launched=start) for k in range(16)]
    return Capture([Op("allReduce", n, start, 100, tasks, size=9)], kernels)


def operators(n):
    return Capture([Op("allReduce", n, n * PERIOD_US, 100)])


def kernels_of_many_names(n):
    return Capture([], [Kernel(n * PERIOD_US, 100, f"kernel_{n}_" + "x" * 200)])


def one_endless_operator(n):
    return Capture([Op("allReduce", 0, 0, 10**8, [wait(n * 20 + k, 1, 1) for k in range(20)])])


def write_large(path, period):
    """Time runs backwards, and the metadata comes last. Returns the number of periods."""

    def text(n):
        events = [event for event in trace_events(period(n), analysed=False) if event["ph"] != "M"]
        if period is one_endless_operator and n:
            events.pop()
        return json.dumps(events)[1:-1] + ","

    count = int(SIZE / len(text(1)))
    with path.open("w") as file:
        file.write("[")
        file.writelines(map(text, reversed(range(count))))
        file.write(json.dumps([e for e in trace_events(period(0)) if e["ph"] == "M"])[1:])
    return count


@pytest.mark.heavy
@pytest.mark.parametrize("period", [mixed, operators, kernels_of_many_names, one_endless_operator])
def test_memory_does_not_grow_with_the_trace(cluster, tmp_path, period):
    path = output_folder(tmp_path / "capture", 0) / "trace_view.json"
    count = write_large(path, period)
    server = cluster.aggregator()
    began = time.monotonic()
    command = [BIN / "commwatch", "import", path, "--job", "j", "--server", server.address]
    process = subprocess.Popen(command, env=environment())
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    print(
        f"{path.stat().st_size / 1e6:.0f} MB in {time.monotonic() - began:.1f} s, with"
        f" {usage.ru_utime + usage.ru_stime:.1f} s of CPU and {usage.ru_maxrss / 1e3:.0f} MB"
    )
    path.unlink()
    assert process.returncode == 0
    assert usage.ru_maxrss * 1024 < MOST_MEMORY

    (row,) = server.client.view("overlap", "j")
    assert (row["computing_us"], row["communication_us"]) == {
        mixed: (16 * 40 * count, 100 * count),
        operators: (0, 100 * count),
        kernels_of_many_names: (100 * count, None),
        one_endless_operator: (0, 10**8),
    }[period]
    if period is mixed:
        (row,) = server.client.view("durations", "j")
        assert (row["wait_ms"], row["transit_ms"]) == pytest.approx((0.02 * count, 0.08 * count))
