"""Authorities, certificates and tokens for the tests of security, and clients that show them."""

import contextlib
import datetime
import http.client
import ipaddress
import itertools
import os
import secrets
import ssl
from dataclasses import dataclass
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from harness import Client

RIGHTS = ["ingest", "read", "admin"]
SERVER_NAMES = [x509.DNSName("monitor.test"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
PEM = serialization.Encoding.PEM
numbers = itertools.count()


class Certificate:
    """A key and its certificate, in the files `key` and `cert`. With no issuer it is a root."""

    def __init__(self, folder, name, issuer=None, *, use=None, names=(), days=(-1, 1), key=None):
        self.folder, self.private = folder, key or ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        signer = issuer or self
        first, last = (datetime.datetime.utcnow() + datetime.timedelta(days=day) for day in days)
        builder = x509.CertificateBuilder(
            signer.subject, self.subject, self.private.public_key(), 1 + next(numbers), first, last
        ).add_extension(x509.BasicConstraints(ca=not use, path_length=None), critical=True)
        if use:
            builder = builder.add_extension(x509.ExtendedKeyUsage([use]), critical=False)
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        own = builder.sign(signer.private, hashes.SHA256()).public_bytes(PEM)
        self.chain = own + issuer.chain if issuer else b""
        self.cert = folder / f"{next(numbers)}.crt"
        self.key = self.cert.with_suffix(".key")
        self.cert.write_bytes(self.chain or own)
        form, clear = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        self.key.write_bytes(self.private.private_bytes(PEM, form, clear))

    def client(self, name, **how):
        return Certificate(self.folder, name, self, use=ExtendedKeyUsageOID.CLIENT_AUTH, **how)

    def server(self, names=SERVER_NAMES, **how):
        use = ExtendedKeyUsageOID.SERVER_AUTH
        return Certificate(self.folder, "server", self, use=use, names=names, **how)


def new_token():
    return secrets.token_hex(24)


class Secret:
    """A folder that changes as the kubelet changes a mounted Secret: by swapping one link."""

    def __init__(self, folder, **files):
        self.folder, self.files = folder, {}
        folder.mkdir()
        self.update(**files)

    def __getitem__(self, name):
        return self.folder / name

    def update(self, **changes):
        """A file is given as its text, as a path to copy, or as None to remove it."""
        self.files |= changes
        version = self.folder / f"..{next(numbers)}"
        version.mkdir()
        for name, content in self.files.items():
            if content is not None:
                text = content.read_text() if isinstance(content, Path) else content
                (version / name).write_text(text)
                os.utime(version / name, (0, 0))
            if not self[name].is_symlink():
                self[name].symlink_to(f"..data/{name}")
        self["..next"].symlink_to(version.name)
        self["..next"].rename(self["..data"])


@dataclass
class Caller:
    """Whom a client trusts, and what it shows. Without `ca` it uses no TLS."""

    ca: Certificate = None
    token: str = None
    certificate: Certificate = None

    def flags(self, folder):
        flags = ["--tls-ca", self.ca.cert] if self.ca else []
        if self.certificate:
            flags += ["--tls-cert", self.certificate.cert, "--tls-key", self.certificate.key]
        if self.token:
            path = folder / f"{next(numbers)}.token"
            path.write_text(self.token + "\n")
            flags += ["--token-file", path]
        return flags

    def cli(self, address, folder):
        return Client("--server", address, *self.flags(folder))

    @property
    def metadata(self):
        return [("authorization", f"Bearer {self.token}")] if self.token else []

    def channel(self, address):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if not self.ca:
            return grpc.insecure_channel(address, options)
        own = [self.certificate.key, self.certificate.cert] if self.certificate else []
        texts = [path.read_bytes() for path in [self.ca.cert, *own]]
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(*texts), options)

    def call(self, address, method):
        """Sends an empty request, and gives the status's name and its details."""
        with self.channel(address) as channel:
            call = channel.stream_stream(method)(iter([b""]), metadata=self.metadata, timeout=60)
            with contextlib.suppress(grpc.RpcError):
                list(call)
            return call.code().name, call.details()

    def connect(self, address):
        if not self.ca:
            return http.client.HTTPConnection(address, timeout=60)
        context = ssl.create_default_context(cafile=self.ca.cert)
        if self.certificate:
            context.load_cert_chain(self.certificate.cert, self.certificate.key)
        return http.client.HTTPSConnection(address, timeout=60, context=context)

    def get(self, address, path, **headers):
        """The response, with its body in `text`."""
        with contextlib.closing(self.connect(address)) as connection:
            connection.request("GET", path, headers=dict(self.metadata) | headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response


class Locked:
    """An aggregator with TLS, whose files lie in `secret`. Each right has a token, and a name for
    certificates."""

    def __init__(self, cluster):
        self.cluster, self.folder = cluster, cluster.folder
        self.ca = Certificate(self.folder, "authority")
        self.tokens = {right: new_token() for right in RIGHTS}
        self.access = "".join(
            f"token the-{right}er {right} {token}\ncert *.{right}.test {right}\n"
            for right, token in self.tokens.items()
        )
        own = self.ca.server()
        self.secret = Secret(
            self.folder / "secret", cert=own.cert, key=own.key, ca=self.ca.cert, access=self.access
        )
        self.process = cluster.aggregator(*self.server_flags())
        self.address, self.http = self.process.address, self.process.http

    def server_flags(self, prefix=""):
        files = {"tls-cert": "cert", "tls-key": "key", "tls-client-ca": "ca", "access": "access"}
        return [f"--{prefix}{flag}={self.secret[name]}" for flag, name in files.items()]

    def caller(self, right, kind="token"):
        if kind == "token":
            return Caller(self.ca, self.tokens[right])
        return Caller(self.ca, certificate=self.ca.client(f"one.{right}.test"))

    def cli(self, right, kind="token"):
        return self.caller(right, kind).cli(self.address, self.folder)
