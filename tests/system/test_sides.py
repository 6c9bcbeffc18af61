"""Whether a rank loses its time on the host or on the device."""

import pytest
from planted import pick
from simulated import simulate


@pytest.mark.parametrize("layout", [["--dp", 4], ["--tp", 1, "--pp", 1, "--dp", 8]])
@pytest.mark.parametrize(("fault", "side"), [("slow-rank", "device"), ("input-stall", "host")])
def test_compute_records_or_enqueue_times_tell(imported, tmp_path, layout, fault, side):
    for records, told in (
        ([], side),
        (["--no-compute", "--enqueue-times"], side),
        (["--no-compute"], None),
    ):
        events = tmp_path / "events.jsonl"
        flags = [*layout, *records, "--steps", 10, "--fault", f"{fault},rank=5,percent=40"]
        simulate(tmp_path, *flags, "--events", events)
        assert pick(imported(events)("incidents"), "ranks", "side") == [([5], told)]
