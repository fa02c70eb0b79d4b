"""The files and the [plant.security] table that a secure link needs."""

import asyncio
import re
import socket
from pathlib import Path
from typing import get_args

from cryptography import x509
from cryptography.hazmat.primitives import hashes

from gateway.commissioning.draft import toml
from gateway.errors import UserError
from gateway.plantfile.tables import Security
from gateway.plantfile.values import checked_endpoint
from plant_adapters.opcua import certificates
from plant_adapters.opcua.security import ENCRYPTED, offered_certificate, policy_name
from plant_adapters.opcua.session import Session
from plant_adapters.protocol import PlantMismatch, PlantUnreachable

POLICIES: tuple[str, ...] = get_args(Security.model_fields["policy"].annotation)
"""Strongest last."""


def enrol(folder: Path, endpoint: str | None, uri: str | None, days: int) -> tuple[str, list[str]]:
    """The table, and what the user has left to do."""
    uri = uri or f"urn:{socket.gethostname()}:safety-gateway"
    if not re.fullmatch(r"[A-Za-z][\w+.-]*:[!-~]+", uri, re.ASCII):
        raise UserError("--uri: expected the like of urn:site:safety-gateway, in ASCII with no spaces")
    own, key, pinned = folder / "gateway.der", folder / "gateway.key.pem", folder / "server.der"
    if own.exists() != key.exists():
        raise UserError(f"{folder} has only one of {own.name} and {key.name}. Remove it, or choose another folder.")
    try:
        policy, server = asyncio.run(_best_offer(checked_endpoint(endpoint))) if endpoint else (POLICIES[0], None)
        if server and pinned.exists() and certificates.read_certificate(pinned) != server:
            raise UserError(
                f"The server now shows another certificate than {pinned}. If that is right, remove the file."
            )
        advice = [f"{'Kept' if own.exists() else 'Made'} {own}. Have the server trust it."]
        if not own.exists():
            folder.mkdir(parents=True, exist_ok=True)
            certificates.make_certificate(own, key, uri, days)
        advice += _fingerprints(certificates.read_certificate(own))
    except (PlantMismatch, PlantUnreachable) as error:
        raise UserError(str(error)) from error
    if server:
        if not pinned.exists():
            certificates.save_certificate(server, pinned)
        advice.append(f"{pinned} came over an unprotected link. Before you use it, compare with the server's own tool:")
        advice += _fingerprints(server)
    elif not pinned.exists():
        advice.append(f"Export the server's certificate to {pinned}, or run this again with --endpoint.")
    paths = {"certificate": own, "private_key": key, "server_certificate": pinned}
    lines = [f"policy = {toml(policy)}", *(f"{name} = {toml(str(path))}" for name, path in paths.items())]
    return "\n".join(["[plant.security]", *lines, '# user = "gateway"', '# password_env = "PLANT_PASSWORD"']), advice


def _fingerprints(certificate: x509.Certificate) -> list[str]:
    # Most vendors' tools show the SHA-1 thumbprint.
    return [
        f"  {each.name}: {certificates.fingerprint(certificate, each)}" for each in (hashes.SHA1(), hashes.SHA256())
    ]


async def _best_offer(endpoint: str) -> tuple[str, x509.Certificate]:
    session = Session(endpoint)
    async with session.opening():
        offers = {policy_name(each): each for each in await session.offers() if each.SecurityMode == ENCRYPTED}
    for policy in reversed(POLICIES):
        if policy in offers:
            return policy, offered_certificate(offers[policy])
    supported = f"SignAndEncrypt with one of {', '.join(POLICIES)}"
    raise UserError(f"{endpoint} offers no encrypted connection that the gateway supports ({supported}).")
