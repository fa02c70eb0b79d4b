"""The plant file: all that the gateway is told about a plant. Reading one runs no user code and opens no link."""

from gateway.plantfile.changes import data_conflict, safety_changes
from gateway.plantfile.reading import PlantFileError, load, parse
from gateway.plantfile.tables import PlantFile
from plant_adapters.protocol import ACK, HEARTBEAT, MODE, PERMIT, REWARD, SEQUENCE

__all__ = [
    "ACK",
    "HEARTBEAT",
    "MODE",
    "PERMIT",
    "REWARD",
    "SEQUENCE",
    "PlantFile",
    "PlantFileError",
    "data_conflict",
    "load",
    "parse",
    "safety_changes",
]
