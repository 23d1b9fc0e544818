"""Writes a report out. Every value is escaped for its format."""

from functools import cache
from typing import Literal

import jinja2
import msgspec

from misstep_analysis.formats import utc
from misstep_analysis.markdown import inert
from misstep_analysis.reports.building import Report

Format = Literal["html", "markdown", "json"]

MEDIA_TYPES: dict[Format, str] = {
    "html": "text/html",
    "markdown": "text/markdown",
    "json": "application/json",
}
_FENCE = "\n```python\n"


class _Block(str):
    """An indented block of code, which no text in it can close."""


def render(report: Report, format_: Format) -> bytes:
    if format_ == "json":
        return msgspec.json.encode(report)
    return _template(format_).render(report=report).encode()


@cache
def _template(format_: Format) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=format_ == "html",
        finalize=_in_markdown if format_ == "markdown" else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        time=utc,
        number=lambda value: "" if value is None else f"{value:,.0f}",
        prose=lambda advice: advice.text.partition(_FENCE)[0].strip(),
        code=lambda advice: advice.text.partition(_FENCE)[2].rstrip().removesuffix("```").strip(),
        code_block=lambda code: _Block("\n".join(f"      {line}" for line in code.splitlines())),
        percent=lambda share: f"{share:.1%}",
    )
    return environment.get_template("report.html" if format_ == "html" else "report.md")


def _in_markdown(value: object) -> str:
    return value if isinstance(value, _Block) else inert(value)
