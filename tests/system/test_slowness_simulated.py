"""The detectors of slowness on jobs that only the simulator makes."""

import pytest
from planted import pick
from simulated import simulate


@pytest.mark.parametrize("layout", [["--dp", 4], ["--tp", 1, "--pp", 1, "--dp", 8]])
@pytest.mark.parametrize(("fault", "side"), [("slow-rank", "device"), ("input-stall", "host")])
def test_compute_or_enqueue_times_tell_host_from_device(imported, tmp_path, layout, fault, side):
    for records, told in (
        ([], side),
        (["--no-compute", "--enqueue-times"], side),
        (["--no-compute"], None),
    ):
        events = tmp_path / "events.jsonl"
        flags = [*layout, *records, "--steps", 10, "--fault", f"{fault},rank=5,percent=40"]
        simulate(tmp_path, *flags, "--events", events)
        assert pick(imported(events)("incidents"), "ranks", "side") == [([5], told)]


def test_receives_that_begin_in_mid_transfer_do_not_hide_a_slow_rank(imported, tmp_path):
    job = "--tp 8 --pp 4 --dp 8 --layers 1 --step-us 200000 --no-compute --steps 18"
    events = tmp_path / "events.jsonl"
    simulate(tmp_path, *job.split(), "--fault", "slow-rank,rank=182,from=6", "--events", events)
    assert pick(imported(events)("incidents"), "kind", "ranks") == [("slow_rank", [182])]
