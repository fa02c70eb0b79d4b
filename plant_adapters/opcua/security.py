"""Proving who the gateway is, and checking who the server is, before any password is sent."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from asyncua.crypto.truststore import TrustStore
from cryptography import x509

from plant_adapters.opcua.certificates import application_uri, expiry, fingerprint, read_certificate, read_key
from plant_adapters.protocol import PlantMismatch

ENCRYPTED = ua.MessageSecurityMode.SignAndEncrypt


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """Files are read at each connect, so a renewed certificate needs no restart."""

    policy: str
    certificate: Path
    private_key: Path
    server_certificate: Path | None = None
    trusted: Path | None = None
    """A folder of certificates, of servers or of their issuers. Revocation lists go in its subfolder `crl`."""
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    user_certificate: Path | None = None
    user_private_key: Path | None = None


def offered_certificate(endpoint: ua.EndpointDescription) -> x509.Certificate:
    certificate: x509.Certificate | None = uacrypto.x509_from_der(endpoint.ServerCertificate)
    if certificate is None:
        raise PlantMismatch(["The server offers encryption but shows no certificate"])
    return certificate


async def secure(client: Client, offers: Sequence[ua.EndpointDescription], credentials: Credentials | None) -> None:
    """Set the client up for exactly what was asked for, or refuse. The server's list of `offers` can only veto."""
    mode = ENCRYPTED if credentials else ua.MessageSecurityMode.None_
    policy = getattr(security_policies, f"SecurityPolicy{credentials.policy if credentials else 'None'}")
    offer = next((each for each in offers if each.SecurityMode == mode and each.SecurityPolicyUri == policy.URI), None)
    if offer is None:
        wanted = f"{credentials.policy} with SignAndEncrypt" if credentials else "a link without security"
        advice = "" if credentials else ". Add [plant.security]; `gateway certificate` starts one"
        raise PlantMismatch([f"The server does not offer {wanted}. It offers: {_describe(offers)}{advice}"])
    if credentials is None:
        return
    server = offered_certificate(offer)
    await _verify(server, credentials)
    own = read_certificate(credentials.certificate)
    key = read_key(credentials.private_key, own)
    client.application_uri = application_uri(own, credentials.certificate)
    # The channel is encrypted to the certificate just verified, so only the holder of its key can answer.
    client.security_policy = policy(server, own, key, mode)
    client.uaclient.set_security(client.security_policy)
    if credentials.user is not None:
        client.set_user(credentials.user)
        client.set_password(credentials.password or "")
    if credentials.user_certificate and credentials.user_private_key:
        client.user_certificate = read_certificate(credentials.user_certificate)
        client.user_private_key = read_key(credentials.user_private_key, client.user_certificate)


def policy_name(offer: ua.EndpointDescription) -> str:
    return (offer.SecurityPolicyUri or "").rpartition("#")[2].replace("_", "")


def _describe(offers: Sequence[ua.EndpointDescription]) -> str:
    names = {f"{policy_name(each)} with {each.SecurityMode.name}" for each in offers}
    return ", ".join(sorted(names)).replace("None with None_", "no security") or "nothing"


async def _verify(server: x509.Certificate, credentials: Credentials) -> None:
    shown = f"The server's certificate (SHA-256 {fingerprint(server)})"
    if problem := expiry(server):
        raise PlantMismatch([f"{shown} {problem}"])
    if credentials.server_certificate:
        if server != read_certificate(credentials.server_certificate):
            raise PlantMismatch([f"{shown} is not the one in {credentials.server_certificate}"])
        return
    folder = credentials.trusted
    if folder is None or not folder.is_dir():
        raise PlantMismatch([f"There is no folder {folder} of trusted certificates"])
    store = TrustStore([folder], [folder / "crl"])
    try:
        await store.load()
    except (OSError, ValueError) as error:
        raise PlantMismatch([f"Cannot read trusted certificates (.der or .pem) from {folder}: {error}"]) from error
    if not store.is_trusted(server):
        raise PlantMismatch([f"{shown} is not in {folder}, and neither is its issuer's"])
    if store.is_revoked(server):
        raise PlantMismatch([f"{shown} has been revoked"])
