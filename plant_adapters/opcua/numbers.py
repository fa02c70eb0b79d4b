"""Numbers as OPC UA tags hold them."""

import math

import numpy as np
from asyncua import ua
from asyncua.ua.ua_binary import pack_uatype

from plant_adapters.protocol import Reading, Role

Type = ua.VariantType

INTEGERS = {
    Type.Boolean: (0, 1),
    Type.SByte: (-(2**7), 2**7 - 1),
    Type.Byte: (0, 2**8 - 1),
    Type.Int16: (-(2**15), 2**15 - 1),
    Type.UInt16: (0, 2**16 - 1),
    Type.Int32: (-(2**31), 2**31 - 1),
    Type.UInt32: (0, 2**32 - 1),
    # Readings are floats, which hold integers exactly up to here.
    Type.Int64: (-(2**53), 2**53 - 1),
    Type.UInt64: (0, 2**53 - 1),
}
NUMERIC = {*INTEGERS, Type.Float, Type.Double}
_LARGEST_COUNT = {kind: high for kind, (_, high) in INTEGERS.items()} | {Type.Float: 2**24 - 1, Type.Double: 2**53 - 1}
_LARGEST_FLOAT = float(np.finfo(np.float32).max)
_CODE = 0xFFFF0000
"""The rest of a status holds flags, such as that a value is at a limit."""
_NOT_GOOD = 0xC0000000
_VALUE_ALONE = 1
"""As a DataValue's mask of the fields that follow."""


def status_name(status: ua.StatusCode) -> str:
    return str(ua.StatusCode(status.value & _CODE).name)


def plainly_good(status: ua.StatusCode) -> bool:
    """Unlike `is_good`, false for the like of `GoodClamped`."""
    return not status.value & _CODE


def _shortest(value: float) -> float:
    """The shortest decimal that is the same Float, so that 0.4 is 0.4 to an expression and not 0.4000000059."""
    return float(str(np.float32(value)))


def stored(kind: ua.VariantType, role: Role, value: float) -> float:
    """What a tag reads after `value` is written to it."""
    if role is Role.COUNTER:
        return float(int(value) % (_LARGEST_COUNT[kind] + 1))
    if kind is Type.Double:
        return value
    if kind is Type.Float:
        return _shortest(min(max(value, -_LARGEST_FLOAT), _LARGEST_FLOAT))
    low, high = INTEGERS[kind]
    return float(min(max(round(value), low), high))


def to_write(kind: ua.VariantType, role: Role, value: float) -> bytes:
    """An encoded DataValue in the tag's own type. Many servers refuse one that carries a status or a timestamp."""
    if not math.isfinite(value):
        raise ValueError(f"Refusing to write {value} to the plant")
    value = stored(kind, role, value)
    return bytes((_VALUE_ALONE, kind)) + bytes(pack_uatype(kind, int(value) if kind in INTEGERS else value))


def reading(data: ua.DataValue) -> Reading:
    status, variant = data.StatusCode, data.Value
    fault = status_name(status) if status is not None and status.value & _NOT_GOOD else None
    if variant is None or variant.VariantType not in NUMERIC or not isinstance(variant.Value, int | float):
        return Reading(math.nan, fault or "NotANumber")
    value = _shortest(variant.Value) if variant.VariantType is Type.Float else float(variant.Value)
    return Reading(value, fault or (None if math.isfinite(value) else "NotFinite"))
