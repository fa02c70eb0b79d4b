"""Where the API listens, and on what terms."""

import ipaddress
import socket
import ssl
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from gateway.errors import UserError


class Listener(NamedTuple):
    host: str
    port: int
    tls: ssl.SSLContext | None = None
    pem: str | None = None
    """The certificate in use, for local clients to pin. Its file may be renewed while the service runs."""

    def bind(self) -> socket.socket:
        listening = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET)
        try:
            listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
            listening.bind((self.host, self.port))
        except OSError as error:
            listening.close()
            advice = "Choose another address with --listen."
            raise UserError(f"Cannot listen on {self.host}:{self.port}: {error.strerror}. {advice}") from error
        return listening

    def url(self, bound: socket.socket) -> str:
        """How a client on this machine gets there."""
        host, port = bound.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def listener(address: str, certificate: Path | None, key: Path | None, allow_insecure: bool) -> Listener:
    """Checks the options. It binds nothing and looks up no name."""
    host, _, port = address.rpartition(":")
    host = host.removeprefix("[").removesuffix("]")
    if not host or not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535):
        raise UserError(f"--listen must be HOST:PORT, such as 127.0.0.1:8480, not {address!r}.")
    host = "127.0.0.1" if host == "localhost" else host
    if certificate is not None:
        return Listener(host, int(port), *_tls(certificate, key))
    if key is not None:
        raise UserError("--tls-key needs --tls-cert.")
    if not allow_insecure and not _on_loopback(host):
        raise UserError(
            f"{host} can be reached from other machines, where tokens would travel in the clear. "
            "Give --tls-cert and --tls-key, or waive that with --allow-insecure."
        )
    return Listener(host, int(port))


def _on_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _tls(certificate: Path, key: Path | None) -> tuple[ssl.SSLContext, str]:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # with no password given, OpenSSL would prompt
        own = x509.load_pem_x509_certificate(certificate.read_bytes())  # alone: the file may hold the key too
    except (OSError, ValueError) as error:
        expected = "They must be PEM files that belong together, and the key must have no passphrase"
        raise UserError(f"Cannot use {certificate} and its key for TLS. {expected} ({error}).") from error
    return context, own.public_bytes(Encoding.PEM).decode()
