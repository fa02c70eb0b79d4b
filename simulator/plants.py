"""The bundled plants and their plant files."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import jinja2

from simulator.base import PlantEnv
from simulator.burnsim import BurnSim
from simulator.controls import default_takeover
from simulator.reactor import Reactor

PLANTS: dict[str, Callable[..., PlantEnv[Any, Any]]] = {
    "burnsim": BurnSim,
    "burnsim-noisy": partial(BurnSim, process_noise=0.05),
    "reactor": Reactor,
}
DEFAULT_ENDPOINT = "opc.tcp://127.0.0.1:4840"


def plant_file_text(
    name: str = "burnsim",
    endpoint: str = DEFAULT_ENDPOINT,
    period: float | None = None,
    takeover: float | Literal["never"] | None = None,
) -> str:
    """The commented plant file for a simulator that was started with the same arguments."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("simulator", "plantfiles"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False)
    return templates.get_template(f"{name.removesuffix('-noisy')}.toml.j2").render(
        name=name,
        namespace=PLANTS[name]().namespace,
        endpoint=endpoint,
        period=period,
        takeover=takeover or (period and default_takeover(period)),
    )
