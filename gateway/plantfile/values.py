"""The kinds of value in a plant file, each with the check that it needs on its own."""

import math
import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, StringConstraints

from gateway.errors import UserError

NODE_ID = re.compile(
    r"(ns=\d{1,4};|nsu=[^;]+;)?(i=\d{1,10}|s=.+|g=[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|b=[\w+/]+=*)"
)


def _node(text: str) -> str:
    if not NODE_ID.fullmatch(text):
        raise ValueError(f'{text!r} is not a node id. Expected the like of "nsu=urn:plant;s=Speed" or "ns=2;i=7"')
    return text


def _endpoint(text: str) -> str:
    # No message repeats the text, which may hold a password.
    if "@" in text or "?" in text:
        raise ValueError(
            "must hold no user name, password or query, because the plant file goes into the journal. "
            "Use user and password_env under [plant.security]"
        )
    try:
        url = urlsplit(text)
        complete = url.scheme == "opc.tcp" and url.hostname and url.port
    except ValueError:
        complete = False
    if not complete or re.search(r"\s", url.netloc):
        raise ValueError('expected "opc.tcp://HOST:PORT", with a port from 1 to 65535 (usually 4840)')
    return text


def checked_endpoint(text: str) -> str:
    """For an endpoint from the command line."""
    try:
        return _endpoint(text.strip())
    except ValueError as error:
        raise UserError(f"--endpoint: {error}") from None


def _pair(value: Any) -> Any:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError("expected [low, high]: two numbers, with a point for decimals")
    return tuple(value)


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if not pair[0] < pair[1]:
        raise ValueError(f"the low end, {pair[0]:g}, must be below the high end, {pair[1]:g}")
    return pair


def _seconds_or(word: str) -> PlainValidator:
    def validate(value: Any) -> Any:
        if value == word:
            return value
        if type(value) not in (int, float) or not 1e-3 <= value <= 1e7:
            raise ValueError(f'expected seconds, as a number without quotes from 0.001 up, or "{word}"')
        return float(value)

    return PlainValidator(validate)


def _matching(pattern: str, expected: str) -> AfterValidator:
    def validate(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"expected {expected}")
        return text

    return AfterValidator(validate)


def _finite_span(pair: tuple[float, float]) -> tuple[float, float]:
    if not math.isfinite(pair[1] - pair[0]):
        raise ValueError("both ends must be finite")
    return pair


Number = Annotated[float, Field(allow_inf_nan=False)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Label = Annotated[Text, _matching(r"[^\x00-\x1f\x7f]{1,200}", "one line of at most 200 characters")]
Node = Annotated[Label, AfterValidator(_node)]
Endpoint = Annotated[Label, AfterValidator(_endpoint)]
Bounds = Annotated[tuple[float, float], BeforeValidator(_pair), AfterValidator(_rising)]
Range = Annotated[Bounds, AfterValidator(_finite_span)]
Period = Annotated[float | Literal["lockstep"], _seconds_or("lockstep")]
Takeover = Annotated[float | Literal["never"], _seconds_or("never")]
Variable = Annotated[Text, _matching(r"[A-Za-z_]\w*", "the name of an environment variable, not the secret itself")]
Function = Annotated[Text, _matching(r"\w+(\.\w+)*:\w+", '"module:function"')]
