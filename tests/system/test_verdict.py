"""The verdict on seeded simulated jobs of many layouts, with and without a planted slow rank.
A third of them are too short for an incident, and get a hint."""

import random

from simulated import simulate


def layouts(count):
    chance = random.Random(1)
    for seed in range(count):
        tp, pp, dp = chance.choice([1, 2, 4]), chance.choice([1, 2]), chance.choice([2, 3, 4])
        flags = [
            "--tp",
            tp,
            "--pp",
            pp,
            "--dp",
            dp,
            "--seed",
            seed,
            "--steps",
            30 if seed % 3 else 6,
        ]
        flags += ["--microbatches", chance.choice([1, 2, 4]), "--skew-ms", 60_000]
        flags += ["--noise-percent", chance.choice([1, 3, 10])]
        omitted = ["--no-overlap", "--no-compute", "--no-groups", "--no-step-marks"]
        flags += [flag for flag in omitted if chance.random() < 0.4]
        yield flags, None if seed % 4 == 0 else chance.randrange(tp * pp * dp)


def test_the_planted_rank_alone_is_named(cluster):
    aggregator = cluster.aggregator()
    for number, (flags, slow) in enumerate(layouts(40)):
        job = f"job-{number}"
        planted = [] if slow is None else ["--slow-rank", slow, "--slow-percent", 50]
        simulate(cluster.folder, *flags, *planted, "--server", aggregator.address, "--job", job)
        report = aggregator.client.view("report", job)
        assert [row["rank"] for row in report if row["section"] == "Verdict"] == [slow], flags
        if slow is not None:
            assert aggregator.client.view("slow-cards", job)[0]["rank"] == slow, flags
