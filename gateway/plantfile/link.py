"""From a plant file to a link to its plant. This is where secrets are fetched."""

import os
from pathlib import Path

from gateway.errors import UserError
from gateway.plantfile.tables import PlantFile, Security
from gateway.plantfile.wiring import Wiring, wiring
from plant_adapters.opcua.plant import OpcUaPlant
from plant_adapters.opcua.security import Credentials
from plant_adapters.protocol import Plant

PATHS = ("certificate", "private_key", "server_certificate", "trusted", "user_certificate", "user_private_key")


def wiring_of(file: PlantFile) -> Wiring:
    return wiring(file.model_dump(exclude_none=True), file.folder)


def open_plant(file: PlantFile) -> Plant:
    """Not yet connected."""
    wired = wiring_of(file)
    return OpcUaPlant(wired.endpoint, wired.tags, credentials(wired))


def credentials(wired: Wiring) -> Credentials | None:
    security = wired.security
    if security is None:
        return None
    paths = {key: wired.folder / path for key in PATHS if (path := getattr(security, key))}
    return Credentials(policy=security.policy, user=security.user, password=_password(security, wired.folder), **paths)


def _password(security: Security, folder: Path) -> str | None:
    # Neither message repeats the key's value, in case the password itself was typed there.
    if security.password_env:
        if not os.environ.get(security.password_env):
            raise UserError("plant.security.password_env: the environment variable that it names is not set")
        return os.environ[security.password_env]
    if security.password_file:
        try:
            return (folder / security.password_file).read_text(encoding="utf-8-sig").rstrip("\n")
        except OSError as error:
            raise UserError(f"plant.security.password_file: cannot read it: {error.strerror}") from None
        except UnicodeDecodeError:
            raise UserError("plant.security.password_file: it is not UTF-8 text") from None
    return None
