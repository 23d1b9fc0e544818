"""The template environment. Everything is escaped, and no template marks trace text as safe."""

from importlib.metadata import version
from urllib.parse import quote, urlencode

import jinja2
from starlette.requests import Request

from misstep_analysis.diagnosis.outcomes import ENDINGS
from misstep_analysis.formats import utc
from misstep_api.console import values


def address(*segments: str, **parameters: object) -> str:
    """A path on this server. Its parts stay text whatever they hold."""
    given = urlencode({name: value for name, value in parameters.items() if value not in (None, "")})
    return "/" + "/".join(quote(segment, safe="") for segment in segments) + (f"?{given}" if given else "")


def _this_page(request: Request, **changes: object) -> str:
    return address(*request.url.path.split("/")[1:], **{**request.query_params, **changes})


def _compact(number: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= max(size, 1e4):
            return (
                f"{number / size:.3g}{suffix}" if number / size < 999.5 else f"{number / size:,.0f}{suffix}"
            )
    return f"{number:,.0f}"


def _duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    for size, unit in ((3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 or 0.995 <= share < 1 else f"{share:.0%}"


templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals.update(address=address, this_page=_this_page, endings=ENDINGS, version=version("misstep"))
templates.filters.update(
    brief=values.brief,
    compact=_compact,
    dollars=lambda amount: f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}",
    duration=_duration,
    fields=values.fields,
    gist=values.gist,
    messages=values.messages,
    number=lambda number: f"{number:,.0f}",
    percent=_percent,
    plural=lambda count, noun: f"{count:,.0f} {noun}{'' if count == 1 else 's'}",
    readable=values.readable,
    time=utc,
    words=lambda name: name.replace("_", " "),
)
