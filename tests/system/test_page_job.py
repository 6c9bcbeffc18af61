"""The Fleet and Job screens, against the CLI's figures and planted faults."""

import pytest
from pages import expect
from planted import pick
from simulated import simulate
from staggered import lockstep, one_slow

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def slow(site):
    """Rank 5, on the host h1, works 130 ms for 90 in steps 20 to 39."""
    return site.load(lockstep(one_slow(5, 20, 40), 8, range(70)), name="slow")


@pytest.fixture(scope="module")
def hung(site):
    flags = "--job hung --dp 4 --steps 12 --fault hang,rank=5,from=8"
    simulate(site.cluster.folder, "--server", site.aggregator.address, *flags.split())
    return site.client.view("incidents", "hung")[0]


def same(shown, rows):
    """Whether a table has these rows' figures, in the columns that it has numbers for."""
    names = [name for name, cell in shown[0].items() if isinstance(cell, int | float)]
    return len(names) > 2 and pick(shown, *names) == pick(rows[: len(shown)], *names)


def test_the_fleet_has_the_jobs_incidents_and_hosts_of_the_cli(site, tab, slow, hung):
    tab.open("fleet")
    jobs = tab.rows("Jobs")
    assert pick(jobs, "job", "open_incidents") == [("hung", 1), ("slow", 0)]
    assert jobs[1]["state"] == "imported" and jobs[1]["step_time_ms"] == 100
    assert same(jobs, site.client.view("top"))
    hosts = tab.rows("Hosts")
    assert pick(hosts, "host")[:2] == ["node-0", "h1"]
    assert pick(hosts, "host") == pick(site.client.view("nodes", "--sort", "hours"), "host")
    assert hosts[1]["device_hours_lost"] == slow("incidents")[0]["device_hours_lost"]
    assert pick(tab.click("Devices").rows("Hosts"), "host", "device")[0] == ("node-0", 5)
    assert tab.route() == ("fleet", {"by": "device"})
    tab.table("Open incidents").get_by_role("link", name="Rank 5 never came").click()
    assert tab.route() == ("job", {"job": "hung", "incident": hung["id"]})


def test_the_verdict_comes_first_and_the_chain_leads_to_the_cause(site, tab, hung):
    tab.open("job", job="hung")
    first = tab.page.get_by_role("region").first
    assert site.client.view("report", "hung")[0]["text"] in first.text_content()
    chain = tab.page.get_by_role("list", name="Chain of waits")
    ranks = [hung["chain"][0]["rank"], *pick(hung["chain"], "waits_for")]
    assert len(ranks) > 1 and ranks[-1] == 5
    assert chain.locator(".party a").all_text_contents() == [f"Rank {rank}" for rank in ranks]
    assert chain.locator(".party").last.text_content() == "CauseRank 5node-0, device 5"
    assert tab.option("Step time", "series[0].markLine.data[0].xAxis") == 8
    tab.click("Rank 5", "link", within=chain)
    assert tab.route() == ("timeline", {"job": "hung", "rank": "5", "step": "8"})


def test_step_time_has_the_incident_marked_and_chooses_steps(tab, slow):
    (incident,) = slow("incidents")
    tab.open("job", job="slow")
    drawn = tab.option("Step time", "series[0].data")
    assert drawn == [list(pair) for pair in pick(slow("steps"), "step", "duration_ms")]
    ((begin, end),) = tab.option("Step time", "series[0].markArea.data")
    assert (begin["xAxis"], end["xAxis"]) == (20, incident["closed_step"])
    tip = tab.hover("Step time", 25)
    assert (tip[""], tip["Step time"], tip["Waiting for others"]) == (
        "Step 25",
        "140.00 ms",
        "35.00 ms",
    )
    assert tip["Incident"] == incident["summary"]
    assert tab.pick("Step time", 25).route()[1]["step"] == "25"
    assert tab.hover("Overlap", 5)["Computing"] == "130.00 ms"
    tab.click("Show its steps")
    assert tab.option("Step time", "series[0].data.at(-1)[0]") == incident["closed_step"]
    assert same(
        tab.click("Table").rows("Overlap"),
        slow("overlap", "--step", f"0:{incident['closed_step']}"),
    )
    assert "step" not in tab.click("All steps").route()[1]


def test_the_heat_map_leads_from_bins_to_one_rank_and_step(site, tab):
    job = site.load(lockstep(one_slow(37, 50, 52), 66, range(90)))

    def hottest():
        values = tab.option("Lateness", "series[0].data")
        return values.index(max(values))

    tab.open("job", job=job.name)
    drawn = tab.option("Lateness", "series[0].data")
    assert drawn == pick(job("lateness"), "late_percent")
    assert tab.hover("Lateness", hottest()) == {
        "": "Rank 37, steps 50–51",
        "Late by": "40.00 ms",
        "Of a step": "28.57%",
        "Host": "h9",
        "Latest of": "ranks 36–37",
    }
    tab.pick("Lateness", hottest()).pick("Lateness", hottest())
    narrowed = {"job": job.name, "first-rank": "36", "last-rank": "37", "step": "50:51"}
    assert tab.route() == ("job", narrowed)
    tab.reload().pick("Lateness", hottest())
    assert tab.route() == ("timeline", {"job": job.name, "rank": "37", "step": "50"})


def test_a_real_straggler_stands_out(site, tab, corpus):
    """Its job slept on rank 2."""
    site.client.run("import", corpus / "pytorch/gloo-slow-rank2", "--job", "real")
    expect(tab.open("job", job="real").panel("Verdict")).to_contain_text("Rank 2")
    cells = tab.option("Lateness", "series[0].data")
    sums = [sum(cells[rank::4]) for rank in range(4)]
    assert sums[2] > 3 * max(sums[:2] + sums[3:])
