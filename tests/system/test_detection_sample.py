"""One small job of each kind from the detection benchmark's tuning set, under the same rules."""

import itertools

import pytest
from detection import score_case
from detection_cases import KINDS, SETS, draw, kind_of, layouts, outline
from detection_rules import judge
from harness import Cluster

MOST_RANKS = 24


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("detection"))
    yield cluster.aggregator().address
    cluster.close()


@pytest.mark.parametrize("kind", KINDS)
def test_a_simulated_job_gets_its_true_verdict(address, kind):
    """The first such job in which something has to be found, or which is healthy."""
    for number in itertools.count():
        if kind_of(number) != kind or outline("tuning", number).layout.ranks > MOST_RANKS:
            continue
        score = score_case(draw("tuning", number), address)
        assert not score.misses, "\n".join([f"case {number}", *score.misses])
        if {"culprits", "kind", "quiet"} & dict(score.checks).keys():
            break


def test_the_sets_share_no_layout():
    tuning, held_out = (set(layouts(name)) for name in SETS)
    assert len(tuning) > 100 < len(held_out)
    assert not tuning & held_out


FAULT = {"fault": "slow-rank", "kind": "slow_rank", "ranks": [3], "links": [], "groups": []}
FAULT |= {"stage": None, "onset_step": 10, "end_step": 30}
FAULT |= {"cost_percent": 20, "unmasked_percent": 20}
FOUND = {"kind": "slow_rank", "ranks": [3], "links": [], "group": None, "stage": None}
FOUND |= {"onset_step": 10, "opened_step": 22, "closed_step": 45, "closed_by": "detector"}
FOUND |= {"recoverable_percent": 25.9}


@pytest.mark.parametrize(
    ("incidents", "failed"),
    [
        ([FOUND], []),
        ([], ["culprits"]),
        ([FOUND | {"ranks": [3, 4]}], ["innocent", "culprits"]),
        ([FOUND, FOUND | {"kind": "slow_link", "links": [[3, 4]]}], ["innocent", "culprits"]),
        ([FOUND | {"kind": "slow_host"}], ["culprits"]),
        ([FOUND | {"opened_step": 23}], ["opened"]),
        ([FOUND | {"recoverable_percent": 13.9}], ["recoverable"]),
        ([FOUND | {"closed_step": 29}], ["closed"]),
        ([FOUND | {"closed_by": "job_end"}], ["closed"]),
    ],
)
def test_the_rules_tell_each_kind_of_wrong_answer(incidents, failed):
    case = outline("tuning", 1)
    case.steps = 70
    checks = judge(case, [FAULT], incidents).checks
    assert [column for column, passed in checks if not passed] == failed
