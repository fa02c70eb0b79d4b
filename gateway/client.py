"""A synchronous client of the gateway's API. Replies are the API's JSON objects, as docs/api.md describes them."""

import http.client
import json
import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from gateway.errors import UserError

if TYPE_CHECKING:
    from gateway.channel import Channel

Reply = dict[str, Any]
Proposal = str | int | Mapping[str, float]
"""An action's name or index or, where actions are continuous, a change for each actuator."""

ADDRESS_FILE = "service.json"
"""In the data folder, while the service runs: where it listens."""


class GatewayError(UserError):
    """The gateway refused a request, or could not be asked. `reply` is what it answered, if anything."""

    def __init__(self, message: str, reply: Reply | None = None) -> None:
        super().__init__(message)
        self.reply = reply or {}


class Unreachable(GatewayError):
    """No answer came. A proposal that ends so may have been executed: ask for the state."""


class Unauthorised(GatewayError):
    """The token is wrong, or is not an operator's."""


class Malformed(GatewayError):
    """The request made no sense. The plant was not moved by it."""


class Stale(GatewayError):
    """The proposal was not for the current step, so ticks were missed or there was a gap. `reply` is the state."""


class Busy(GatewayError):
    """Another agent is driving, or too many requests are waiting."""


class Unavailable(GatewayError):
    """The plant is out of reach, its readings cannot be trusted, or a lockstep plant is in observe mode."""


class NotActive(GatewayError):
    """Proposals would be judged, but not executed."""


_REFUSALS: dict[str, type[GatewayError]] = {
    "unauthorised": Unauthorised,
    "forbidden": Unauthorised,
    "malformed": Malformed,
    "too_large": Malformed,
    "stale": Stale,
    "busy": Busy,
    "too_many": Busy,
    "unavailable": Unavailable,
}


class Client:
    """Steps go over one WebSocket, which holds the agent's seat until `close()`. Not thread-safe.

    Connections are direct: no proxy from the environment ever sees the token. `certificate` is the file of the one
    certificate to trust for an https address, in place of the system's authorities. `pem` gives it as text.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        certificate: str | Path | None = None,
        pem: str | None = None,
        timeout: float = 30,
    ) -> None:
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError as error:
            raise UserError(f"{url!r} is not an address: {error}") from error
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise UserError(f"The gateway's address must look like http://127.0.0.1:8480, not {url!r}.")
        token = token.strip().removeprefix("\ufeff")
        if not (token and token.isascii() and token.isprintable()):
            raise UserError("The token is empty, or holds characters that no token has.")
        self.url = url.rstrip("/")
        self._address = (parts.hostname, port or (443 if parts.scheme == "https" else 80))
        self._prefix = parts.path.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"}
        self._tls = _trust(certificate, pem) if parts.scheme == "https" else None
        self._timeout = timeout
        self._channel: Channel | None = None

    @classmethod
    def from_data(cls, data: str | Path, *, operator: bool = False) -> Self:
        """The client of the service that runs on a data folder."""
        return cls.find(data, None, None, operator=operator)

    @classmethod
    def from_options(cls, data: str | Path | None, url: str | None, *, operator: bool = False) -> Self:
        """For a command's `--data` and `--url`. GATEWAY_TOKEN, where set, stands in for the folder's token."""
        return cls.find(data, url, os.environ.get("GATEWAY_TOKEN") or None, operator=operator)

    @classmethod
    def find(cls, data: str | Path | None, url: str | None, token: str | None, *, operator: bool = False) -> Self:
        """Take from the data folder whichever of `url` and `token` is not given."""
        pem = None
        if url is None:
            if data is None:
                raise UserError("Say which gateway: give --data DIR, or --url and a token in GATEWAY_TOKEN.")
            try:
                address = json.loads(Path(data, ADDRESS_FILE).read_bytes())
                url, pem = address["url"], address["pem"]
            except (FileNotFoundError, ValueError, KeyError) as error:
                advice = f"Start one with `gateway serve FILE --data {data}`."
                raise Unreachable(f"No gateway is running on {data}. {advice}") from error
        if token is None:
            if data is None:
                raise UserError("With --url, put the token in the environment variable GATEWAY_TOKEN.")
            token = Path(data, "operator.token" if operator else "agent.token").read_text("utf-8", "replace")
        return cls(url, token, pem=pem)

    def spec(self) -> Reply:
        """`signals` in state order (`name`, `kind`, `range`, an actuator's `max_step`), `actions` (each name's
        changes, in index order; None where continuous), `period`, `threshold`, `limits` and the plant's `name`."""
        return self.request("GET", "/v1/spec")

    def state(self) -> Reply:
        """`step`, `state` (by name, in state order), `mode`, `controller`, `verdicts`, `locked_out` and `since`,
        the first step after the last gap."""
        return self.request("GET", "/v1/state")

    def active_state(self) -> Reply:
        """The state, provided that safe proposals would be executed."""
        return require_active(self.state())

    def status(self) -> Reply:
        """Who is in control and why, the mode, the link and the alarms. Answers even without the plant."""
        return self.request("GET", "/v1/status")

    def step(self, step: int, action: Proposal) -> Reply:
        """Propose `action` for `step`, and wait until that step has happened.

        The reply is the new state with `reward`, `fatal`, `proposed`, `executed`, `controller`, `reason`, `why`,
        `late` (the proposal missed its tick) and `gap` (what lies between the two states is not one clean step).
        """
        try:
            if self._channel is None:
                self._channel = self._open_channel()
            reply = self._channel.ask({"step": step, "action": action})
        except BaseException as error:
            self.close()  # or an answer that comes after all would be taken for the next proposal's
            if isinstance(error, OSError):
                raise self._unreachable(error) from error
            raise
        return _accepted(reply)

    def mode(self, mode: str, note: str = "") -> Reply:
        """Switch to `observe`, `backup` or `active`, with an operator's token. Returns the status."""
        return self.request("POST", "/v1/mode", {"mode": mode, "note": note})

    def surprise(self, answer: str, note: str = "") -> Reply:
        """`accept` or `discard` the data set aside after a surprise, with an operator's token. Returns the status."""
        return self.request("POST", "/v1/surprise", {"answer": answer, "note": note})

    def request(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Reply:
        """One HTTP request on a connection of its own."""
        connection = (
            http.client.HTTPSConnection(*self._address, timeout=self._timeout, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(*self._address, timeout=self._timeout)
        )
        try:
            headers = self._headers | {"Content-Type": "application/json"}
            connection.request(method, self._prefix + path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            content = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise self._unreachable(error) from error
        finally:
            connection.close()
        if not response.getheader("Content-Type", "").startswith("application/json"):
            raise Unreachable(f"{self.url} answered {response.status} {response.reason}, and not as a gateway does.")
        return _accepted(json.loads(content))

    def close(self) -> None:
        """Give up the agent's seat. The client can be used again."""
        if self._channel is not None:
            self._channel.close()
            self._channel = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_channel(self) -> "Channel":
        from gateway.channel import Channel  # only an agent pays for this import

        period = self.spec()["period"]
        lockstep = period == "lockstep"
        patience = self._timeout + (0 if lockstep else 2 * period)
        return Channel(self._address, self._prefix + "/v1/ws", self._headers, self._tls, patience, lockstep=lockstep)

    def _unreachable(self, error: Exception) -> Unreachable:
        return Unreachable(f"The gateway at {self.url} does not answer: {error}")


def require_active(reply: Reply) -> Reply:
    """Pass on a state or a step's reply, unless it shows that the agent is off."""
    if reply["locked_out"]:
        problem = f"The agent is locked out: {reply['locked_out']}."
    elif reply["mode"] != "active":
        problem = f"The gateway is in {reply['mode']} mode, where proposals are not executed."
    else:
        return reply
    raise NotActive(f"{problem} An operator lets the agent drive with `gateway mode active`.", reply)


def _accepted(reply: Reply) -> Reply:
    if "error" in reply:
        raise _REFUSALS.get(reply["error"], GatewayError)(str(reply.get("message", reply["error"])), reply)
    return reply


def _trust(certificate: str | Path | None, pem: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certificate, cadata=pem)
    if certificate or pem:
        # A pinned certificate identifies the gateway by itself, under whatever address it is reached.
        context.check_hostname = False
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
