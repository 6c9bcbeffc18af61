"""How the page's files and answers are served, by an aggregator and by `commwatch serve`."""

import gzip
import http.client
import json
import re

import pytest
from harness import BIN, Client, commwatch, write_events
from planted import collective

TOKEN = "a-token-for-readers"


def get(address, path, **headers):
    connection = http.client.HTTPConnection(address, timeout=60)
    connection.request("GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def jobs(address):
    return [row["job"] for row in json.loads(get(address, "/api/v1/jobs").body)]


def serve(cluster, *args):
    process = cluster.start(BIN / "commwatch", "serve", "--http", "127.0.0.1:0", *args)
    process.http = process.wait_for_output(r"http://(\S+)/\n")[1]
    return process


@pytest.fixture
def events(tmp_path):
    return write_events(tmp_path / "events.jsonl", collective(0, 10, [3, 4]))


def test_the_files_come_from_the_binary_under_a_strict_policy(site):
    address = site.aggregator.http
    page = get(address, "/")
    policy = page.getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not re.search(r"unsafe|\*|https?:|data:", policy)
    paths = re.findall(r'(?:src|href)="([^"]*)"', page.body.decode())
    assert len(paths) == 3
    for path in [*paths, "assets/licenses.txt"]:
        plain, packed = (
            get(address, f"/{path}"),
            get(address, f"/{path}", Accept_Encoding="br, gzip"),
        )
        assert (plain.status, plain.getheader("Content-Encoding")) == (200, None)
        assert gzip.decompress(packed.body) == plain.body
        assert get(address, f"/{path}", Accept_Encoding="gzip;q=0").body == plain.body
        again = get(address, f"/{path}", If_None_Match=plain.getheader("ETag"))
        assert (again.status, again.body) == (304, b"")
        assert get(address, f"/{path}", If_None_Match='"older"').status == 200
    assert all(name in plain.body for name in (b"Apache ECharts", b"Jason Miller", b"Baidu"))
    assert get(address, "/assets/none.js").status == get(address, "/assets/").status == 404


def test_an_envelope_has_the_same_rows_with_columns_and_whole_notes(site):
    job = site.load(collective(0, 10, [3, 4]))
    path = f"/api/v1/overlap?job={job.name}"
    answer = json.loads(get(site.aggregator.http, f"{path}&envelope").body)
    assert answer["rows"] == job("overlap")
    assert [column["name"] for column in answer["columns"]] == list(answer["rows"][0])
    assert {"name": "free_us", "type": "real", "unit": "us"}.items() <= answer["columns"][6].items()
    assert answer["notes"] and all(note in job.said("overlap") for note in answer["notes"])
    assert json.loads(get(site.aggregator.http, f"{path}&envelope=false").body) == answer["rows"]


def test_serve_shows_a_store_that_other_commands_go_on_using(cluster, events):
    local = Client("--data", cluster.folder / "store")
    served = serve(cluster, *local.where)
    assert b"<title>commwatch" in get(served.http, "/").body and jobs(served.http) == []
    local.run("import", events, "--job", "later")
    assert json.loads(get(served.http, "/api/v1/ops?job=later").body) == local.view("ops", "later")
    assert get(served.http, "/api/v1/ops?job=none").status == 404
    assert get(served.http, "/api/v1/jobs", Host="rebound.test").status == 403
    assert served.stop() == 0


def test_serve_is_a_guest_of_the_stores_owner_and_takes_over_from_it(cluster, events):
    owner = cluster.aggregator()
    owner.client.run("import", events, "--job", "kept")
    guest = serve(cluster, "--data", cluster.folder / "data")
    assert jobs(guest.http) == jobs(serve(cluster, "--server", owner.address).http) == ["kept"]
    assert owner.stop() == 0
    assert jobs(guest.http) == ["kept"]


def test_serve_asks_for_a_token_and_keeps_to_loopback(cluster):
    (access := cluster.folder / "access").write_text(f"token people read {TOKEN}\n")
    store = "--data", cluster.folder / "store"
    address = serve(cluster, *store, "--access", access).http
    assert get(address, "/").status == 200
    assert get(address, "/api/v1/jobs", Authorization=f"Bearer {TOKEN}").status == 200
    assert "Basic" in get(address, "/api/v1/jobs").getheader("WWW-Authenticate")
    from_page = get(address, "/api/v1/jobs", X_Requested_With="commwatch")
    assert from_page.status == 401 and "Basic" not in from_page.getheader("WWW-Authenticate")
    assert "--insecure" in commwatch("serve", *store, "--http", "0.0.0.0:0", status=2).stderr
    assert address in commwatch("serve", *store, "--http", address, status=1).stderr
