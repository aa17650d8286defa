"""Expanding a grid of settings into named variants of a system."""

import itertools
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from vidcap.files.digests import digest

Point = dict[str, Any]  # A value for each swept key, such as {"rl.gamma": 0.99}.


def grid(sweep: Any) -> list[Point]:
    if not isinstance(sweep, Mapping) or not sweep:
        raise ValueError("should map settings to lists of values, such as `rl.gamma: [0.9, 0.99]`")
    axes = dict(sorted(_axes(sweep).items()))
    for key, values in axes.items():
        if key.partition(".")[0] in ("extends", "sweep"):
            raise ValueError(f"can't sweep `{key}`; list those systems in the dataset instead")
        if not isinstance(values, list) or not values:
            raise ValueError(f"`{key}` should have a list of values")
        if len({_label(value) for value in values}) < len(values):
            raise ValueError(f"`{key}` lists a value twice")
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values())]


def variant_name(system: str, point: Point) -> str:
    """For instance `tuned+rl.gamma-0.99`. Other values of the grid play no part in it."""
    return "+".join([system, *(f"{key}-{_label(value)}" for key, value in point.items())])


def _axes(sweep: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    axes = {}
    for key, values in sweep.items():
        if isinstance(values, Mapping):
            axes.update(_axes(values, f"{prefix}{key}."))
        else:
            axes[f"{prefix}{key}"] = values
    return axes


def _label(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    with suppress(TypeError, ValueError):
        return f"{float(value):.12g}".replace("+", "")  # YAML reads 1e-4 as text.
    if isinstance(value, str) and re.fullmatch(r"[\w.-]+", value, re.ASCII):
        return value
    return digest(value)[:8]
