"""Real Flight Recorder dumps of jobs with injected faults. The truth is in the corpus's notes."""

import pytest

GLOO = {
    "gloo-hang-rank1": ("hang", [1], [0, 2, 3], "0"),
    "gloo-hang-subgroup-rank3": ("hang", [3], [0, 1, 2], "2"),
    "gloo-mismatch-op-rank3": ("mismatch", [3], [0, 1, 2], "0"),
    "gloo-mismatch-size-rank3": ("mismatch", [3], [0], "0"),
}
NCCL = {
    "stragglers/hang-gpu-error-1st": ([12, 14], "device"),
    "stragglers/hang-gpu-error-2nd": ([9, 14], "device"),
    "stragglers/hang-lock-gil-1st": ([9, 14], "host"),
    "pytorch/nvrx-gpu-error-1st/pickle": ([12, 14], "device"),
    "pytorch/nvrx-lock-gil-1st/pickle": ([9, 14], "host"),
}

each_form = pytest.mark.parametrize("form", ["json", "pickle"])


@each_form
@pytest.mark.parametrize("case", GLOO)
def test_gloo_faults_name_the_planted_rank(corpus, imported, case, form):
    (found,) = imported(corpus / "pytorch" / case / form)("incidents")
    assert (found["kind"], found["ranks"], found["victims"], found["group"]) == GLOO[case]


@each_form
@pytest.mark.parametrize("case", ["gloo-healthy", "gloo-slow-rank2"])
def test_gloo_jobs_that_ran_to_their_end_have_no_stall(corpus, imported, case, form):
    kinds = {row["kind"] for row in imported(corpus / "pytorch" / case / form)("incidents")}
    assert not kinds & {"hang", "mismatch", "deadlock", "dead_rank"}


@pytest.mark.parametrize("case", NCCL)
def test_nccl_faults_name_both_injected_ranks_and_no_other(corpus, imported, case):
    (found,) = imported(corpus / case)("incidents")
    assert (found["kind"], found["ranks"], found["side"]) == ("hang", *NCCL[case])
    assert found["side"] == "host" or "finished on" in found["evidence"]
    assert found["victims"] == [rank for rank in range(16) if rank not in found["ranks"]]


@pytest.mark.parametrize("case", [case for case in NCCL if case.startswith("stragglers")])
@pytest.mark.parametrize("missing", [0, 8, 13, 14])
def test_a_missing_dump_makes_nobody_guilty(corpus, imported, case, missing):
    dumps = [corpus / case / f"rank-{rank:02}.json" for rank in range(16) if rank != missing]
    (found,) = imported(*dumps)("incidents")
    guilty = set(NCCL[case][0]) - {missing}
    assert found["ranks"] and set(found["ranks"]) <= guilty
    assert f"rank {missing}: there are no records" in found["evidence"]
