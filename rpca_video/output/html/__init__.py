"""HTML pages: one for each result, and an index of a batch."""

from __future__ import annotations

from base64 import b64encode
from pathlib import Path

from rpca_video.output.report import clock_time, counted


def data_url(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def render(template: str, path: Path, **values: object) -> None:
    """Write a template to a file. All values are escaped, so names and messages stay text."""
    # Imported here, so that a run without a page does not wait for it.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("rpca_video.output.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"embed": data_url, "clock": clock_time, "counted": counted}
    text = environment.get_template(template).render(values)
    path.write_text(text, encoding="utf-8", errors="backslashreplace")  # A name may be any bytes.
