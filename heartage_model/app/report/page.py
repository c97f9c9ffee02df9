"""Filling a template. Everything that comes from a file or a table is escaped."""

from typing import Any

import jinja2

from heartage_model.app.rows import printable
from heartage_model.app.summary import DISCLAIMER


def render(template: str, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"printable": printable, "sentence": lambda text: f"{text[:1].upper()}{text[1:]}."}
    return environment.get_template(template).render(disclaimer=DISCLAIMER, **content)
