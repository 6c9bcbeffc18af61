"""What all screens of the web page share: names, digits, states, the keyboard and the address."""

import contextlib
import http.client
import http.server
import threading

import pytest
from harness import BIN, write_events
from pages import Tab, expect
from planted import collective, group, op
from staggered import lockstep, one_slow

pytestmark = pytest.mark.heavy

SCRIPT = "<script>alert(1)</script>"
MARKUP = '<img src=x onerror="alert(2)">'
FAILED_REQUEST = "Failed to load resource"


def screens(tab):
    links = tab.page.get_by_role("navigation", name="Screens").get_by_role("link")
    return links.all_text_contents()


@contextlib.contextmanager
def tab_at(browser, url):
    opened = Tab(browser, url)
    opened.expected.append(FAILED_REQUEST)
    yield opened
    opened.close()


def test_names_stay_text_on_every_screen(site, tab):
    lines = lockstep(one_slow(2, 10), 4, range(30))
    lines = [line | {key: MARKUP for key in ("group", "host") if key in line} for line in lines]
    site.load(lines, name=SCRIPT)
    tab.open("fleet").click(SCRIPT, "link", within=tab.table("Jobs"))
    assert tab.page.title().startswith(SCRIPT) and tab.route()[1] == {"job": SCRIPT}
    assert MARKUP in tab.panel("Verdict").text_content()
    assert tab.hover("Lateness", 0)["Host"] == MARKUP
    for title in screens(tab):
        tab.click(title, "link", within=tab.page.get_by_role("navigation", name="Screens"))
        assert tab.page.locator("main script, main img, main [data-state=error]").count() == 0


def test_the_browser_enforces_the_policy(tab):
    tab.expected += ["violates", "Content Security Policy", "Trusted"]
    tab.open("fleet")
    attempt = (
        """(act) => { try { document.body[act] = "<b>bold</b>"; } catch { return "refused"; } }"""
    )
    assert tab.page.evaluate(attempt, "innerHTML") == "refused"
    tab.page.evaluate("""() => {
        const script = document.createElement("script");
        script.append("window.ran = true");
        document.body.append(script);
    }""")
    assert tab.page.evaluate("window.ran") is None


def test_long_integers_keep_every_digit(site, tab):
    first, name = 2**62 + 1, "[9007199254740993,\\"
    group_id = str(2**64 - 1)
    lines = lockstep(one_slow(2, first + 10), 4, range(first, first + 30))
    job = site.load(
        [line | {"group": group_id} if "group" in line else line for line in lines], name=name
    )
    (incident,) = job("incidents")
    tab.open("fleet", find=name)
    assert tab.rows("Jobs", exact=False)[0]["step"] == str(first + 29)
    assert {row["job"]: row["onset_at"] for row in tab.rows("Open incidents")}[name] == incident[
        "onset_at"
    ]
    copy = tab.panel("Open incidents").get_by_role("button", name="Copy for a spreadsheet")
    assert f"\t'{incident['onset_at']}\t" in tab.copied(copy)
    tab.open("job", job=name)
    assert tab.hover("Lateness", 4)[""] == f"Rank 0, step {first + 1}"
    assert group_id in tab.page.get_by_role("list", name="Chain of waits").text_content()


def test_a_table_sorts_pages_and_copies_and_the_address_holds_that(site, tab):
    for ranks in range(1, 15):
        site.load(collective(0, 10, [3] * ranks), name=f"=sum(t{ranks})\u202e")
    tab.open("fleet", find="=sum")
    tab.click("Ranks", within=tab.table("Jobs")).click("Next page", within=tab.panel("Jobs"))
    assert tab.route() == ("fleet", {"find": "=sum", "jobs.sort": "-ranks", "jobs.page": "2"})
    assert [row["job"] for row in tab.reload().rows("Jobs")] == [
        r"=sum(t2)\u202e",
        r"=sum(t1)\u202e",
    ]
    copy = tab.panel("Jobs").get_by_role("button", name="Copy for a spreadsheet")
    heading, *lines = [line.split("\t") for line in tab.copied(copy).splitlines()]
    assert heading[:4] == ["job", "state", "open_incidents", "ranks"] and len(lines) == 14
    assert lines[0][:5] == [r"'=sum(t14)\u202e", "imported", "0", "14", ""]
    tab.page.go_back()
    assert tab.settle().rows("Jobs")[0]["ranks"] == 14


def test_the_keyboard_alone_reaches_a_job_its_steps_and_a_cell(site, tab):
    job = site.load(lockstep(one_slow(1, 2), 3, range(6)), name="typed in")
    keys = tab.open("job").page.keyboard
    expect(tab.page.get_by_text("No job is chosen")).to_be_visible()

    def go_to(label):
        for _ in range(40):
            if tab.page.evaluate("document.activeElement.ariaLabel") == label:
                return
            keys.press("Tab")
        pytest.fail(f"Tab never reaches {label}")

    for label, text in ("Job", "typed"), ("Step", "1:4"):
        go_to(label)
        keys.type(text)
        tab.settle()
        keys.press("Enter")
        tab.settle()
    assert tab.route() == ("job", {"job": job.name, "step": "1:4"})
    go_to("Lateness")
    for key in "Home", "ArrowRight", "ArrowDown":
        keys.press(key)
    assert (tab.tip()[""], tab.tip()["Late by"]) == ("Rank 1, step 2", "40.00 ms")
    keys.press("Enter")
    assert tab.route() == ("timeline", {"job": job.name, "rank": "1", "step": "2"})


def test_the_theme_follows_the_system_until_the_reader_chooses(site, tab):
    def colours():
        text = tab.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return sum(map(int, text[4:-1].split(","))), tab.option(
            "Lateness", "visualMap[0].inRange.color[0]"
        )

    tab.open("job", job=site.load(lockstep(one_slow(1, 2), 3, range(4))).name)
    light = colours()
    tab.page.emulate_media(color_scheme="dark")
    expect(tab.page.get_by_role("button", name="Light theme")).to_be_visible()
    assert colours()[0] < 100 < 700 < light[0] and colours()[1] != light[1]
    tab.click("Light theme").reload()
    assert colours() == light


def test_loading_partial_and_wrong_each_say_what_to_do(site, tab):
    path = write_events(
        site.cluster.folder / "torn", [group([0, 1]), op(0, 0, 0, 5), op(1, 0, 1, 5)]
    )
    path.write_text(path.read_text() + '{"type":"op","rank":1,"gro\n')
    site.client.run("import", path, "--job", "torn")
    held = []
    tab.page.route("**/api/v1/report*", lambda route: held.append(route), times=1)
    tab.page.goto(f"{tab.url}#/job?job=torn")
    expect(tab.panel("Verdict")).to_contain_text("Fewer steps come sooner")
    expect(tab.panel("Step time")).to_contain_text("marks them with")
    held[0].continue_()
    expect(tab.panel("Verdict").get_by_role("list", name="Notes")).to_contain_text("lost records")

    tab.expected.append(FAILED_REQUEST)
    assert "torn" in tab.open("job", job="tron").page.get_by_role("alert").text_content()
    quoted = "a' ('b --step c') 'd"  # What a note quotes is not reworded.
    expect(tab.open("job", job=quoted).page.get_by_role("alert")).to_contain_text(quoted)
    tab.open("job", job="torn", attempt=7).click("Clear the filters")
    assert tab.route() == ("job", {"job": "torn"})
    assert "Choose a screen" in tab.open("nothing").page.get_by_role("alert").text_content()


def test_an_empty_store_fills_in_and_a_server_that_is_down_is_waited_for(browser, cluster):
    store = "--data", cluster.folder / "store"
    served = cluster.start(BIN / "commwatch", "serve", *store, "--http", "127.0.0.1:0")
    address = served.wait_for_output(r"http://(\S+)/\n")[1]
    with tab_at(browser, f"http://{address}/") as tab:
        expect(tab.open("fleet").panel("Jobs")).to_contain_text("commwatch run")
        events = write_events(cluster.folder / "events", collective(0, 10, [3, 4]))
        cluster.start(BIN / "commwatch", "import", events, "--job", "new", *store)
        expect(tab.table("Jobs")).to_contain_text("new")
        served.stop()
        tab.click("Refresh")
        banner = tab.page.get_by_role("alert").filter(has_text="does not answer")
        expect(banner).to_contain_text("Check that it runs")
        assert tab.rows("Jobs")[0]["job"] == "new"
        cluster.start(BIN / "commwatch", "serve", *store, "--http", address)
        expect(banner).to_be_hidden()


@contextlib.contextmanager
def proxy(prefix, address):
    """Serves `address` under a path, as an ingress does."""

    class Forward(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.closing(http.client.HTTPConnection(address)) as inner:
                inner.request("GET", self.path.removeprefix(prefix), headers=dict(self.headers))
                answer = inner.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                with contextlib.suppress(ConnectionError):
                    self.wfile.write(answer.read())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{prefix}/"
        server.shutdown()


def test_a_reader_signs_in_behind_a_proxy_and_comes_to_the_link(browser, cluster):
    reader, agent = "a-token-for-readers", "a-token-for-the-agents"
    (access := cluster.folder / "access").write_text(
        f"token people read {reader}\ntoken agents ingest {agent}\n"
    )
    aggregator = cluster.aggregator("--access", access)
    events = write_events(cluster.folder / "events", lockstep(one_slow(1, 2), 3, range(4)))
    aggregator.client.where = ["--data", cluster.folder / "data"]
    aggregator.client.run("import", events, "--job", "secret")
    with proxy("/tools/watch", aggregator.http) as url, tab_at(browser, url) as tab:
        form = tab.open("job", job="secret", step=2).page.get_by_role("form", name="Sign in")
        for token, said in ("a-token-that-is-wrong", "not known"), (agent, "lacks the right"):
            form.get_by_label("Token").fill(token)
            tab.click("Sign in")
            expect(form.get_by_role("alert")).to_contain_text(said)
        form.get_by_label("Token").fill(f" {reader} ")
        tab.click("Sign in").reload()
        assert tab.hover("Lateness", 7)["Late by"] == "40.00 ms"
        assert tab.route() == ("job", {"job": "secret", "step": "2"})
        assert tab.page.evaluate("localStorage.length") == 0
        tab.click("Sign out")
        expect(form).to_contain_text("needs a token")
