"""What the programs open, and send, when they are told little. Addresses beyond loopback exist only
in a network namespace of the test's own."""

import ctypes
import hashlib
import os
import socket
import subprocess

import pytest
from harness import BIN, Client, commwatch
from locks import Caller, Certificate, Locked, new_token

ELSEWHERE = "192.0.2.1"
CLONE_NEWNET = 0x40000000
TLS_HANDSHAKE = b"\x16\x03"
TOKEN = "0123456789abcdefTOKEN"


@pytest.fixture
def island():
    """Moves this thread, and so what it starts, to a network where ELSEWHERE is this machine."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as home:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip(f"no network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            commands = f"link set lo up\naddress add {ELSEWHERE}/32 dev lo\n"
            subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
            yield
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0


def start(cluster, *flags):
    return cluster.start(BIN / "commwatch-aggregator", "--data", cluster.folder / "store", *flags)


def complaint(cluster, *flags, status):
    process = start(cluster, "--listen", "127.0.0.1:0", "--http", "off", *flags)
    assert process.popen.wait(timeout=60) == status
    assert not (cluster.folder / "store").exists()
    return process.output()


def test_the_default_is_loopback(island, cluster):
    start(cluster).wait_for_output("http on")
    for port in 7460, 7461:
        socket.create_connection(("127.0.0.1", port)).close()
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((ELSEWHERE, port))


@pytest.mark.parametrize("flag", ["--listen", "--http"])
def test_other_addresses_need_both_tls_and_credentials(island, cluster, flag):
    locked = Locked(cluster)
    cert, key, _, access = locked.server_flags()
    for address in "0.0.0.0:0", ":0", "[::]:0", f"{ELSEWHERE}:0", "0:0":
        for given in [], [cert, key], [access]:
            assert "or else --insecure" in complaint(cluster, flag, address, *given, status=2)

    process = start(cluster, flag, "0.0.0.0:9000", cert, key, access)
    process.wait_for_output("http on")
    assert "insecure" not in process.output()
    if flag == "--listen":
        reader = locked.caller("read").cli(f"{ELSEWHERE}:9000", cluster.folder)
        assert reader.view("jobs", "--tls-server-name", "monitor.test") == []


def test_the_agents_port_has_the_same_rule(island, cluster):
    refused = cluster.agent("127.0.0.1:9000", "--http", "0.0.0.0:9001")
    assert refused.popen.wait(timeout=60) == 2
    assert "--http-access, or else --insecure" in refused.output()
    allowed = cluster.agent("127.0.0.1:9000", "--http", "0.0.0.0:9001", "--insecure")
    allowed.wait_for_output("http on")
    assert "has no authentication or encryption" in allowed.output()
    assert Caller().get(f"{ELSEWHERE}:9001", "/metrics").status == 200


def test_insecure_is_obeyed_with_a_warning_and_keeps_the_tokens(island, cluster):
    access = cluster.folder / "access"
    access.write_text(f"token a read {TOKEN}")
    process = start(
        cluster, "--listen", ":9000", "--http", ":9001", "--insecure", "--access", access
    )
    process.wait_for_output("http on")
    assert process.output().count("has no encryption") == 2
    reader = Caller(token=TOKEN)
    assert reader.cli(f"{ELSEWHERE}:9000", cluster.folder).view("jobs", "--insecure") == []
    assert reader.get(f"{ELSEWHERE}:9001", "/api/v1/jobs").status == 200
    assert Caller().get(f"{ELSEWHERE}:9001", "/api/v1/jobs").status == 401


@pytest.mark.parametrize("program", ["commwatch", "commwatch-agent"])
@pytest.mark.parametrize(
    ("host", "flags", "is_encrypted"),
    [(ELSEWHERE, [], True), (ELSEWHERE, ["--insecure"], False), ("127.0.0.1", [], False)],
)
def test_a_token_leaves_the_machine_encrypted(island, cluster, program, host, flags, is_encrypted):
    flags = flags + Caller(token=TOKEN).flags(cluster.folder)
    with socket.create_server((host, 9000)) as listener:
        listener.settimeout(60)
        if program == "commwatch":
            cluster.start(BIN / program, "jobs", "--server", f"{host}:9000", *flags)
        else:
            cluster.agent(f"{host}:9000", *flags)
        with listener.accept()[0] as connection:
            first = connection.recv(2, socket.MSG_WAITALL)
    assert first == (TLS_HANDSHAKE if is_encrypted else b"PR")


def test_a_web_page_cannot_read_the_loopback_port(cluster):
    address = cluster.aggregator().http
    for host, status in [
        ("rebound.test:7461", 403),
        ("127.0.0.1.rebound.test", 403),
        ("localhost.rebound.test", 403),
        ("LOCALHOST:8000", 200),
        ("127.0.0.1", 200),
        ("[::1]:7461", 200),
    ]:
        assert Caller().get(address, "/api/v1/jobs", Host=host).status == status, host
    assert Caller().get(address, "/healthz", Host="balancer.test").status == 200


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"token a read {TOKEN} more", "access:1: expected 'token NAME"),
        (f"# a comment\n{TOKEN}", "access:2: expected 'token NAME"),
        (f"token a {TOKEN} read", "access:1: the third word must be rights"),
        (f"token a read, {TOKEN}", "access:1: the third word must be rights"),
        ("token a read TOKEN", "access:1: a token has 16 to"),
        (f"token a read sha256:{'TOKEN':0<64}", "access:1: sha256: takes 64"),
        (f"token a read {TOKEN}".encode("utf-16"), "access is not text in UTF-8"),
        (b"#" * (5 << 20), "access is larger than the limit of 4 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_access_file_is_named_and_not_quoted(cluster, text, words):
    access = cluster.folder / "access"
    access.write_bytes(text if isinstance(text, bytes) else text.encode())
    output = complaint(cluster, "--access", access, status=1)
    assert words in output and "TOKEN" not in output


def test_bad_tls_settings_are_one_message(cluster):
    ca = Certificate(cluster.folder, "authority")
    own = ca.server()
    for cert, key, words in [
        (own.cert, ca.key, "is not the key of"),
        (own.key, own.key, "holds no certificate"),
        (own.cert, own.cert, "holds no private key"),
        (own.cert, cluster.folder, "not a regular file"),
    ]:
        output = complaint(cluster, "--tls-cert", cert, "--tls-key", key, status=1)
        assert words in output and output.count("\n") == 1
    assert "go together" in complaint(cluster, "--tls-cert", own.cert, status=2)
    flags = ["--tls-cert", own.cert, "--tls-key", own.key, "--tls-client-ca", ca.cert]
    assert "needs --access" in complaint(cluster, *flags, status=2)
    address = cluster.aggregator().address
    done = commwatch("jobs", "--server", address, "--tls-ca", ca.cert, status=1)
    assert "does it serve TLS?" in done.stderr


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_files_work_as_editors_save_them(cluster, line_end):
    def saved(name, text, end="\r\n"):
        path = cluster.folder / name
        path.write_bytes(text.rstrip().replace("\n", end).encode("utf-8-sig"))
        return path

    ca = Certificate(cluster.folder, "authority")
    own, tokens = ca.server(), [new_token() for _ in range(3)]
    digest = hashlib.sha256(tokens[1].encode()).hexdigest().upper()
    saved("third", tokens[2])
    access = f"""token a read {tokens[0]}  # the first

        \ttoken\tb admin,read sha256:{digest}
        token c read file:third"""
    aggregator = cluster.aggregator(
        *("--access", saved("access", access, line_end)),
        *("--tls-cert", saved("cert", own.cert.read_text())),
        *("--tls-key", saved("key", own.key.read_text())),
    )
    client = Client("--server", aggregator.address, "--tls-ca", saved("ca", ca.cert.read_text()))
    for token in tokens:
        assert client.view("jobs", "--token-file", saved("token", token)) == []
