"""Reads the CSV exports of process historians, and resamples them to a control period."""

from plant_adapters.historian.request import HistoryError, LeftOut, Options, Tag
from plant_adapters.historian.resample import History, read_history

__all__ = ["History", "HistoryError", "LeftOut", "Options", "Tag", "read_history"]
