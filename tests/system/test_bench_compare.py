"""`bench compare` on logs with planted times."""

import itertools
import json
import re
import subprocess
import urllib.request

import pytest
from acceptance import bench, rows
from bench_logs import FOOTER, MIB, System, table, text
from harness import BIN, Cluster


def log(times_us, hosts="ab", mask=0, end="ok"):
    """An all_reduce of nccl-tests on 4 ranks a host, with a time for each size in MiB."""
    sizes, ranks = [mib * MIB for mib in times_us], 4 * len(hosts)
    lines = table(sizes=sizes, ranks=ranks, mask=mask, time=lambda size: times_us[size // MIB])
    whole = text(lines[: -len(FOOTER)] if end == "cut" else lines)
    whole = whole.replace(": 0 OK", ": 9 FAILED") if end == "wrong" else whole
    return re.sub(r"on node(\d)", lambda found: f"on {hosts[int(found[1])]}", whole)


class Lab:
    def __init__(self, cluster):
        self.folder, self.aggregator = cluster.folder, cluster.aggregator()
        self.client, self.numbers = self.aggregator.client, itertools.count()

    def system(self, *logs, aggregation="max"):
        name = f"s{next(self.numbers)}"
        path = self.folder / f"{name}.log"
        path.write_text("".join(logs))
        bench(self.client, "import", path, "--system", name, "--aggregation", aggregation)
        return name

    def compare(self, *args, status=0):
        """The rows and the last note."""
        done = bench(self.client, "compare", "--format", "json", *args, status=status)
        return json.loads(done.stdout), done.stderr.rstrip().rpartition("note: ")[2]

    def pairs(self, pairs, times, end=lambda pair: "ok"):
        return self.system(*(log({32: times(p)}, hosts=p, end=end(p)) for p in pairs.split()))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("compare"))
    yield Lab(cluster)
    cluster.close()


def pick(found, *names):
    return [tuple(row[name] for name in names) for row in found]


def test_split_against_single_group(lab):
    name = lab.system(log({1: 100, 2: 200, 4: 400}), log({1: 80, 2: 250}, mask=1))
    found, _ = lab.compare(name)
    assert pick(found, "size_bytes", "mask", "change_percent", "speedup", "verdict") == [
        (MIB, "0x1", pytest.approx(-20), pytest.approx(1.25), None),
        (2 * MIB, "0x1", pytest.approx(25), pytest.approx(0.8), None),
        (4 * MIB, None, None, None, "unmatched"),
    ]
    assert lab.compare(name, "--tolerance", "25%")[1].startswith("pass: ")
    found, verdict = lab.compare(name, "--tolerance", 24.9, status=1)
    assert [row["verdict"] for row in found] == ["pass", "fail", "unmatched"]
    assert verdict.startswith("fail: 1 of 2 cases") and "float of 2 MiB with mask 0x1" in verdict
    with urllib.request.urlopen(
        f"http://{lab.aggregator.http}/api/v1/bench-compare?system={name}&tolerance=24.9"
    ) as answer:
        assert json.load(answer) == found


def test_system_against_system_takes_the_slowest_repeat_at_each_common_scale(lab):
    old = lab.system(log({1: 100}), log({1: 200}, hosts="abc"), log({1: 300}, hosts="abcd"))
    new = lab.system(log({1: 90}, "xy"), log({1: 104}, "xy"), log({1: 100}, "xyz"))
    found, _ = lab.compare(old, new, "--tolerance", 5)
    assert pick(found, "nodes", "speedup") == [(3, pytest.approx(2)), (2, pytest.approx(1 / 1.04))]
    lab.compare(old, new, "--tolerance", 3, status=1)
    lab.compare(old, new, "--tolerance", 3, "--nodes", 3)
    lab.compare(new, old, "--tolerance", 5, status=1)


@pytest.mark.parametrize(
    ("logs", "aggregation", "words"),
    [
        ([log({8: 1})], "max", "nothing is comparable"),
        ([log({1: 1}, hosts="abc")], "max", "unlike in scale"),
        ([log({1: 1})], "mean", "unlike in aggregation"),
        ([log({1: 1}), log({2: 1}, hosts="abc")], "max", "unlike in scale in 1 case"),
        ([log({1: 1}, end="wrong")], "max", "nothing is comparable"),
        ([log({1: 1}, end="wrong"), log({1: 1})], "max", "(wrong-values)"),
        ([log({1: 1}), log({2: 1}, end="cut")], "max", "(incomplete)"),
    ],
)
def test_being_faster_is_not_enough_to_pass(lab, logs, aggregation, words):
    old, new = lab.system(log({1: 100, 2: 100})), lab.system(*logs, aggregation=aggregation)
    assert words in lab.compare(old, new, "--tolerance", 10, status=1)[1]


def test_a_run_that_broke_off_and_was_repeated_is_forgiven(lab):
    old, new = lab.system(log({1: 100})), lab.system(log({1: 900}, end="cut"), log({1: 100}))
    lab.compare(old, new, "--tolerance", 0)


def test_a_failure_outlives_a_reader_that_has_left(lab):
    name = lab.system(log({1: 100}), log({1: 200}, mask=1))
    command = [BIN / "commwatch", "bench", "compare", name, "--tolerance=5", *lab.client.where]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
        assert process.wait() == 1


def test_a_slow_host_and_one_that_breaks_are_named_and_their_partners_are_not(lab):
    name = lab.pairs(
        "ab cd ef ac be df ad bf ce",
        times=lambda pair: 150 if "a" in pair else 100,
        end=lambda pair: "cut" if "e" in pair else "ok",
    )
    found, verdict = lab.compare(name, "--tolerance", 10, status=1)
    assert pick(found, "host", "verdict") == [("a", "fail"), ("e", "fail")] + [
        (host, "pass") for host in "bcdf"
    ]
    assert found[0]["change_percent"] == pytest.approx(50)
    assert verdict.endswith("failing hosts: a, e")
    by_pair = rows(lab.client, "compare", name, "--by", "pair")
    assert {"".join(row["hosts"]) for row in by_pair if row["verdict"] == "pass"} == {
        "cd",
        "df",
        "bf",
    }


@pytest.mark.parametrize("pairs", ["ab cd ef", "ab cd ac bd ad bc"], ids=["one-round", "a-link"])
def test_pairs_that_cannot_decide_say_so(lab, pairs):
    name = lab.pairs(pairs, times=lambda pair: 150 if pair == "ab" else 100)
    found, verdict = lab.compare(name, "--tolerance", 10, status=1)
    assert "fail" not in {row["verdict"] for row in found}
    assert verdict.endswith("the pairs cannot decide about a, b")


def test_a_fault_of_all_pairs_shows_only_against_a_baseline(lab):
    good, slow = lab.system(log({32: 100})), lab.pairs("ab ac bc", times=lambda pair: 150)
    lab.compare(slow, "--tolerance", 10)
    assert "3 of 3 pairs" in lab.compare(good, slow, "--tolerance", 10, status=1)[1]
    lab.compare(good, "--by", "host", "--tolerance", 10, status=1)


@pytest.mark.parametrize("flag", ["--tolerance=-1", "--tolerance=nan", "--tolerance=%", "--by=x"])
def test_wrong_usage(lab, flag):
    bench(lab.client, "compare", lab.system(log({1: 1})), flag, status=2)


def test_jitter_at_the_small_sizes_of_a_sweep_hides_no_host(local, tmp_path):
    sizes, lines = [8 << power for power in range(0, 28, 3)], []
    for number, pair in enumerate(itertools.combinations("abcde", 2)):

        def time(size, number=number, pair=pair):
            jitter = 8 * (sizes.index(size) % 5 == number % 5)
            return 20 + jitter + 40 * ("e" in pair) + size / 1e5 * (2 if "b" in pair else 1)

        run = "\n".join(table(sizes=sizes, time=time, host="@"))
        lines.append(run.replace("@0", pair[0]).replace("@1", pair[1]))
    hosts = System(local, "sweeps", tmp_path).add(lines).view("compare")
    verdicts = {host["host"]: host["verdict"] for host in hosts}
    assert verdicts == {"a": "pass", "b": "fail", "c": "pass", "d": "pass", "e": "fail"}
