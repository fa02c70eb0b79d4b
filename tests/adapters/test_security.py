import asyncio
import logging
import shutil
import stat
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from gateway.cli.main import main
from gateway.errors import UserError
from gateway.plantfile import ACK, SEQUENCE, parse
from gateway.plantfile.link import open_plant
from plant_adapters.opcua.certificates import make_certificate, read_certificate, read_key
from plant_adapters.protocol import PlantMismatch
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text
from simulator.server import PlantServer
from tests.adapters.picky import PickyServer, Secured

KEYS = 'certificate = "own.der"\nprivate_key = "own.pem"\n'
PINNED = 'server_certificate = "plant.der"\n'
USER = 'user = "gateway"\npassword_env = "PLANT_PASSWORD"\n'


class SecureServer(Secured, PlantServer):
    pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its certificate is issued by authority/ca.der."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("own", "user", "stranger", "plant"):
        make_certificate(folder / f"{name}.der", folder / f"{name}.pem", Secured.uri, 1)
    plant, stranger = read_certificate(folder / "plant.der"), read_certificate(folder / "stranger.der")
    key, name = read_key(folder / "stranger.pem", stranger), x509.Name.from_rfc4514_string("CN=authority")
    start, end = datetime.now(UTC) - timedelta(1), datetime.now(UTC) + timedelta(1)
    authority = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end)
    extensions = [each for each in plant.extensions if not isinstance(each.value, x509.AuthorityKeyIdentifier)]
    revoked = x509.RevokedCertificateBuilder(2, start).build()
    (folder / "revoked/crl").mkdir(parents=True)
    (folder / "authority").mkdir()
    (folder / "empty").mkdir()
    for path, builder in {
        "authority/ca.der": authority.add_extension(x509.BasicConstraints(True, None), True),
        "plant.der": x509.CertificateBuilder(name, plant.subject, plant.public_key(), 2, start, end, extensions),
        "revoked/crl/list.der": x509.CertificateRevocationListBuilder(name, start, end, [], [revoked]),
        "expired.der": x509.CertificateBuilder(name, name, key.public_key(), 3, start, start + timedelta(hours=1)),
    }.items():
        (folder / path).write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.DER))
    shutil.copy(folder / "authority/ca.der", folder / "revoked")
    (folder / "strangers").mkdir()
    shutil.copy(folder / "own.der", folder / "strangers")
    (folder / "password.txt").write_text(f"\ufeff{Secured.password}\r\n", encoding="utf-8")
    server = SecureServer(BurnSim())
    server.folder = folder
    with server.in_thread():
        yield server


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("PLANT_PASSWORD", Secured.password)


def link(server, security, folder=None):
    table = f"\n[plant.security]\n{security}" if security else ""
    return open_plant(parse(plant_file_text(endpoint=server.endpoint) + table, folder or server.folder))


@pytest.mark.parametrize(
    "security",
    [
        KEYS + PINNED + USER,
        KEYS + PINNED + 'policy = "Aes128Sha256RsaOaep"\nuser = "gateway"\npassword_file = "password.txt"',
        KEYS + PINNED + 'policy = "Aes256Sha256RsaPss"\nuser_certificate = "user.der"\nuser_private_key = "user.pem"',
        KEYS + USER + 'trusted = "authority"',
    ],
    ids=["password from the environment", "password from a file", "user certificate", "trusted issuer"],
)
async def test_an_encrypted_link_drives_the_plant_and_logs_no_secret(server, security, caplog):
    caplog.set_level(logging.ERROR, "asyncua.server")
    caplog.set_level(logging.DEBUG)
    plant = link(server, security)
    await plant.connect()
    sequence = server.controls.ack + 1
    assert await plant.write({SEQUENCE: sequence}, 10) == {}
    assert (await plant.read(10))[ACK].value == sequence
    await plant.close()
    assert "word#1" not in caplog.text + repr(plant.credentials)


@pytest.mark.parametrize(
    ("security", "cause"),
    [
        ("", "does not offer a link without security. It offers: Aes128"),
        (KEYS + USER + 'server_certificate = "stranger.der"', "is not the one in"),
        (KEYS + USER + 'server_certificate = "absent.der"', "Cannot read"),
        (KEYS + USER + 'server_certificate = "password.txt"', "is not a certificate"),
        (KEYS + USER + 'trusted = "strangers"', "neither is its issuer's"),
        (KEYS + USER + 'trusted = "empty"', "Cannot read trusted certificates"),
        (KEYS + USER + 'trusted = "absent"', "There is no folder"),
        (KEYS + USER + 'trusted = "revoked"', "revoked$"),
        (PINNED + USER + 'certificate = "own.der"\nprivate_key = "user.pem"', "is not the private key"),
        (PINNED + USER + 'certificate = "expired.der"\nprivate_key = "stranger.pem"', "is valid only from"),
    ],
)
async def test_no_login_is_sent_until_both_certificates_are_in_order(server, security, cause):
    logins = server.logins
    with pytest.raises(PlantMismatch, match=cause):
        await link(server, security).connect()
    assert server.logins == logins


async def test_a_wrong_or_missing_login_is_named(server, monkeypatch):
    monkeypatch.setenv("PLANT_PASSWORD", "wrong")
    for login in (USER, ""):
        with pytest.raises(PlantMismatch, match="does not accept the login"):
            await link(server, KEYS + PINNED + login).connect()
    monkeypatch.delenv("PLANT_PASSWORD")
    with pytest.raises(UserError, match=r"password_env.*not set"):
        link(server, KEYS + PINNED + USER)


async def test_a_server_that_offers_less_is_refused_not_settled_for(server):
    async with PlantServer(BurnSim()) as plain:
        with pytest.raises(
            PlantMismatch, match=r"does not offer Basic256Sha256 with SignAndEncrypt. It offers: no sec"
        ):
            await link(plain, KEYS + PINNED + USER, server.folder).connect()


async def test_channel_renewals_lose_no_request_when_the_servers_clock_is_behind(server):
    class Renewing(Secured, PickyServer):
        folder, channel_seconds = server.folder, 0.5

    async def keep_reading():
        while picky.renewals < 3:
            await plant.read(10)

    async with Renewing(BurnSim()) as picky:
        plant = link(picky, KEYS + PINNED + USER)
        await plant.connect()
        await asyncio.gather(*(keep_reading() for _ in range(4)))
        assert await plant.write({SEQUENCE: 1}, 10) == {}
        await plant.close()


def test_certificate_then_init_then_check_reach_a_secured_server(server, tmp_path):
    def gateway(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    made = gateway("certificate", tmp_path / "keys", "--endpoint", server.endpoint)
    key = tmp_path / "keys/gateway.key.pem"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert read_certificate(tmp_path / "keys/gateway.der").not_valid_before_utc < datetime.now(UTC) - timedelta(hours=9)
    assert read_certificate(server.folder / "plant.der").fingerprint(hashes.SHA1()).hex() in made.stderr
    before = key.read_bytes()
    assert gateway("certificate", tmp_path / "keys", "--endpoint", server.endpoint).stdout == made.stdout
    assert key.read_bytes() == before

    (tmp_path / "security.toml").write_text(made.stdout + USER)
    drafted = gateway("init", "--endpoint", server.endpoint, "--security", tmp_path / "security.toml")
    assert 'policy = "Aes256Sha256RsaPss"' in drafted.stdout
    (tmp_path / "plant.toml").write_text(drafted.stdout)
    assert "humming" in gateway("check", tmp_path / "plant.toml").stdout
