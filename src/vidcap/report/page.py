"""Rendering a template, with its styles, scripts and data inside it, as one file."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from vidcap import __version__
from vidcap.files.atomic import write_text
from vidcap.report.escape import script_json

TEMPLATES = Path(__file__).with_name("templates")


def write_page(template: str, output: Path, **context: object) -> None:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"asset": _asset, "version": __version__}
    environment.filters |= {
        "script_json": lambda content: Markup(script_json(content)),
        "fixed": lambda value, places=2: "\N{EN DASH}" if value is None else f"{value:z.{places}f}",
        "count": "{:,}".format,
        "percent": "{:.1%}".format,
    }
    write_text(output, environment.get_template(template).render(context))


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _asset(name: str) -> Markup:
    return Markup((TEMPLATES / name).read_text(encoding="utf-8"))
