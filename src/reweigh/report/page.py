"""Filling in a page's template. Everything is escaped, and images are embedded."""

from base64 import b64encode
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    pages = Environment(loader=PackageLoader("reweigh.report"), autoescape=True, undefined=StrictUndefined)
    return pages.get_template(template).render(**values)


def embedded(image: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(image).decode()}"
