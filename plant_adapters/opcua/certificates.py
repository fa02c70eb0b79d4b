"""Making and reading OPC UA application certificates."""

import os
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from plant_adapters.protocol import PlantMismatch

BACKDATED = timedelta(days=1)
"""A PLC whose clock is behind would refuse a certificate that starts now, as asyncua's own do."""


def make_certificate(certificate: Path, private_key: Path, uri: str, days: int) -> None:
    """A self-signed certificate in DER, and its key in PEM, which only the owner can read. Overwrites nothing."""
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "safety-gateway")])
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - BACKDATED, now + timedelta(days=days)
    )
    # OPC 10000-6, 6.2.2. The usages are: sign, non-repudiation, encipher keys and data, and sign this certificate.
    for extension in (
        x509.SubjectAlternativeName([x509.UniformResourceIdentifier(uri), x509.DNSName(socket.gethostname())]),
        x509.BasicConstraints(ca=False, path_length=None),
        x509.KeyUsage(True, True, True, True, False, True, False, False, False),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
    ):
        builder = builder.add_extension(extension, critical=False)
    made = builder.sign(key, hashes.SHA256())
    with open(private_key, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(cert_gen.dump_private_key_as_pem(key))
    save_certificate(made, certificate)


def save_certificate(certificate: x509.Certificate, path: Path) -> None:
    with path.open("xb") as file:
        file.write(certificate.public_bytes(serialization.Encoding.DER))


def fingerprint(certificate: x509.Certificate, algorithm: hashes.HashAlgorithm | None = None) -> str:
    return certificate.fingerprint(algorithm or hashes.SHA256()).hex()


def expiry(certificate: x509.Certificate) -> str | None:
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if start <= datetime.now(UTC) <= end:
        return None
    return f"is valid only from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise PlantMismatch([f"Cannot read {path}: {error.strerror}"]) from error


def read_certificate(path: Path) -> x509.Certificate:
    content = _content(path)
    try:
        load = x509.load_pem_x509_certificate if b"-----BEGIN" in content else x509.load_der_x509_certificate
        return load(content)
    except ValueError:
        raise PlantMismatch([f"{path} is not a certificate in DER or PEM"]) from None


def read_key(path: Path, certificate: x509.Certificate) -> PrivateKeyTypes:
    content = _content(path)
    try:
        load = serialization.load_pem_private_key if b"-----BEGIN" in content else serialization.load_der_private_key
        key = load(content, None)
    except (ValueError, TypeError):
        raise PlantMismatch([f"{path} is not a private key in DER or PEM with no passphrase"]) from None
    if key.public_key() != certificate.public_key():
        raise PlantMismatch([f"{path} is not the private key of the certificate that it is given with"])
    return key


def application_uri(certificate: x509.Certificate, path: Path) -> str:
    """Servers refuse a client that calls itself anything else."""
    if problem := expiry(certificate):
        raise PlantMismatch([f"{path} {problem}. `gateway certificate` makes a new one"])
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return names.get_values_for_type(x509.UniformResourceIdentifier)[0]
    except (x509.ExtensionNotFound, IndexError):
        raise PlantMismatch([f"{path} holds no application URI. `gateway certificate` makes one that does"]) from None
