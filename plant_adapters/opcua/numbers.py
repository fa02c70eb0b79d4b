"""Numbers as OPC UA tags hold them, and as they travel in a DataValue (Part 6, 5.2.2.17)."""

import math
import struct

import numpy as np
from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import Primitives, struct_to_binary, variant_from_binary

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
NUMERIC = {kind: struct.Struct(getattr(Primitives, kind.name).format) for kind in (*INTEGERS, Type.Float, Type.Double)}
_FLOAT, _DOUBLE = Type.Float, Type.Double
_LARGEST_COUNT = {kind: high for kind, (_, high) in INTEGERS.items()} | {_FLOAT: 2**24 - 1, _DOUBLE: 2**53 - 1}
_LARGEST_FLOAT = float(np.finfo(np.float32).max)

_STATUS = NUMERIC[Type.UInt32]
_CODE = 0xFFFF0000
"""The rest of a status holds flags, such as that a value is at a limit."""
_NOT_GOOD = 0xC0000000

_HAS_VALUE, _HAS_STATUS = 1, 2
"""The first two bits of the mask with which a DataValue begins."""
_TIME_BYTES = [8 * (bits & 3).bit_count() + 2 * (bits >> 2).bit_count() for bits in range(16)]
"""By the mask's other four bits: two timestamps, and the picoseconds of each."""


def status_name(status: int) -> str:
    return str(ua.StatusCode(status & _CODE).name)


def plainly_good(status: int) -> bool:
    """Unlike asyncua's `is_good`, false for the like of `GoodClamped`."""
    return not status & _CODE


def _shortest(value: float) -> float:
    """The shortest decimal that is the same Float, so that 0.4 is 0.4 to an expression and not 0.4000000059."""
    return float(str(np.float32(value)))


def stored(kind: ua.VariantType, role: Role, value: float) -> float:
    """What a tag reads after `value` is written to it."""
    if role is Role.COUNTER:
        return float(int(value) % (_LARGEST_COUNT[kind] + 1))
    if kind is _DOUBLE:
        return value
    if kind is _FLOAT:
        return _shortest(min(max(value, -_LARGEST_FLOAT), _LARGEST_FLOAT))
    low, high = INTEGERS[kind]
    return float(min(max(round(value), low), high))


def to_write(kind: ua.VariantType, role: Role, value: float) -> bytes:
    """A DataValue in the tag's own type. Many servers refuse one that carries a status or a timestamp."""
    if not math.isfinite(value):
        raise ValueError(f"Refusing to write {value} to the plant")
    value = stored(kind, role, value)
    return bytes((_HAS_VALUE, kind)) + NUMERIC[kind].pack(int(value) if kind in INTEGERS else value)


def readings(data: bytes, count: int) -> list[Reading]:
    """Of the `count` DataValues with which `data` begins."""
    found, at = [], 0
    for _ in range(count):
        mask, value, fault = data[at], None, None
        at += 1
        if mask & _HAS_VALUE and (layout := NUMERIC.get(data[at])):
            (number,) = layout.unpack_from(data, at + 1)
            value = _shortest(number) if data[at] == _FLOAT else float(number)
            at += 1 + layout.size
        elif mask & _HAS_VALUE:  # text, an array or the like, which only has to be stepped over
            variant_from_binary(rest := Buffer(data, at))
            at = rest.cur_pos
        if mask & _HAS_STATUS:
            (status,) = _STATUS.unpack_from(data, at)
            fault = status_name(status) if status & _NOT_GOOD else None
            at += _STATUS.size
        at += _TIME_BYTES[mask >> 2]
        if value is None:
            found.append(Reading(math.nan, fault or "NotANumber"))
        else:
            found.append(Reading(value, fault or (None if math.isfinite(value) else "NotFinite")))
    return found


def reading(value: ua.DataValue) -> Reading:
    return readings(struct_to_binary(value), 1)[0]
