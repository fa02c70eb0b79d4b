"""Servers as awkward as real ones, in front of any simulated plant. Use as `plant_server(kind=PickyServer)`."""

import dataclasses
import time
from datetime import timedelta

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole

from plant_adapters.opcua.certificates import make_certificate
from simulator.server import PlantServer

Type = ua.VariantType


class PickyServer(PlantServer):
    """Float and Int16 tags, no timestamps in writes, and another namespace index after each `listen`."""

    session_seconds = 30
    channel_seconds = 3
    nodes_per_read = 3
    states_its_limit = True
    bad_seconds = 0.3
    clock_error = timedelta(minutes=-7)

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        narrow = {Type.Double: Type.Float, Type.Int32: Type.Int16}
        self.types = {name: kind if name == "Steps" else narrow.get(kind, kind) for name, kind in self.types.items()}
        self.starts = self.renewals = 0
        self._connected = 0.0

    def now(self):
        return super().now() + self.clock_error

    async def configure(self, server):
        await super().configure(server)
        self.starts += 1
        for number in range(self.starts):
            index = await server.register_namespace(f"urn:other:{number}")
            await server.nodes.objects.add_variable(ua.NodeId("Humming", index), "Decoy", 99.0)
        if self.states_its_limit:
            limit = server.get_node(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead)
            await limit.write_value(self.nodes_per_read, Type.UInt32)
        inner = server.iserver
        inner.min_session_timeout_ms = inner.max_session_timeout_ms = self.session_seconds * 1000
        inner.asyncio_transports = _Arrivals(self._greet)
        read = inner.attribute_service.read
        inner.attribute_service.read = lambda request, user: self._read(read, request, user)

    def objection(self, name, item):
        if item.Value.SourceTimestamp or item.Value.ServerTimestamp:
            return "BadWriteNotSupported"
        return super().objection(name, item)

    def _read(self, read, request, user):
        if user.role is UserRole.Admin:
            return read(request, user)
        if len(request.NodesToRead) > self.nodes_per_read:
            raise ServiceError(ua.StatusCodes.BadTooManyOperations)
        waiting = ua.DataValue(StatusCode=ua.StatusCode(ua.StatusCodes.BadWaitingForInitialData))
        early = time.monotonic() < self._connected + self.bad_seconds
        return [
            waiting if early and item.NodeId.NamespaceIndex and item.AttributeId == ua.AttributeIds.Value else value
            for item, value in zip(request.NodesToRead, read(request, user), strict=True)
        ]

    def _greet(self, transport):
        self._connected = time.monotonic()
        channel = transport.get_protocol().processor._connection
        open_channel = channel.open

        def open_briefly(request, server):
            self.renewals += request.RequestType == ua.SecurityTokenRequestType.Renew
            request.RequestedLifetime = int(self.channel_seconds * 1000)
            result = open_channel(request, server)
            result.SecurityToken = dataclasses.replace(result.SecurityToken, CreatedAt=self.now())
            return result

        channel.open = open_briefly


class _Arrivals(list):
    def __init__(self, greet):
        self.greet = greet

    def append(self, transport):
        super().append(transport)
        self.greet(transport)


class Secured:
    """Mix in before a server class. Offers only `policies`, and admits only the user "gateway" or user.der."""

    uri = "urn:test:plant"
    password = "pâss word#1"
    policies = ("Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss")
    folder = None
    """Holds plant.der and plant.pem, which are made if need be, and user.der."""
    logins = 0

    async def configure(self, server):
        await super().configure(server)
        if not (self.folder / "plant.der").exists():
            make_certificate(self.folder / "plant.der", self.folder / "plant.pem", self.uri, 1)
        await server.set_application_uri(self.uri)
        await server.load_certificate(self.folder / "plant.der")
        await server.load_private_key(self.folder / "plant.pem")
        server.set_security_policy([ua.SecurityPolicyType[f"{each}_SignAndEncrypt"] for each in self.policies])
        server.set_identity_tokens([ua.UserNameIdentityToken, ua.X509IdentityToken])
        server.iserver.user_manager = self

    def get_user(self, iserver, username=None, password=None, certificate=None):
        self.logins += 1
        if username is None:
            known = certificate == (self.folder / "user.der").read_bytes()
        else:
            known = (username, password) == ("gateway", self.password)
        return User(UserRole.User) if known else None
