"""What all screens of the web page share."""

import pytest
from planted import collective

pytestmark = pytest.mark.heavy


def test_a_table_has_the_figures_of_the_cli(site, tab):
    site.load(collective(0, 10, [3, 4]))
    (row,) = tab.open("fleet").rows("Jobs")
    (job,) = site.client.view("jobs")
    assert (row["job"], row["ops"], row["started_at"]) == (job["job"], 2, job["started_at"])
    assert tab.route() == ("fleet", {})
