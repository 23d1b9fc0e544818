"""Fidelity gates: a result of the right shape and poor content is refused, not passed on."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

from misstep.guards.errors import Degraded, require
from misstep.guards.frames import note
from misstep.guards.guard import Function, Guard
from misstep.guards.truncation import is_cut_off
from misstep.snapshot import Snapshot
from misstep.wrapping import is_async

Terms = Iterable[str] | Callable[..., Iterable[str]]

_CITATION = re.compile(
    r"https?://[^\s)\]>\"']*[\w/]|(?<=\[)\^?\d+(?:, ?\d+)*(?=\])|(?<=【)[^【】]{1,80}(?=】)"
)
_CITATION_LISTS = ("citations", "sources", "references")
_WHOLE = 1 << 30


class Gate(Guard):
    """A decorator; `check` judges a value that is already at hand."""

    def __init__(
        self,
        fields: Iterable[str],
        covers: Terms,
        citations: int,
        whole: bool,
        scorer: Function | None,
        at_least: float,
    ) -> None:
        require("citations", citations, 0, whole=True)
        require("at_least", at_least, 0)
        self._fields, self._citations, self._whole = _listed(fields), citations, whole
        self._covers = covers if callable(covers) else _listed(covers)
        self._scorer, self._at_least = scorer, at_least

    def check[T](self, result: T, /, *args: Any, **kwargs: Any) -> T:
        """Returns the result, or raises `Degraded`. Other arguments go to a `covers` that is a function."""
        return self._passed(result, "The step", args, kwargs)

    def _function(self, function: Function, name: str) -> Function:
        if self._scorer and is_async(self._scorer):
            raise TypeError(f"{name} is not async, so its scorer cannot be.")

        def call(*args: Any, **kwargs: Any) -> Any:
            return self._passed(function(*args, **kwargs), name, args, kwargs)

        return call

    def _coroutine(self, function: Function, name: str) -> Function:
        async def call(*args: Any, **kwargs: Any) -> Any:
            result = await function(*args, **kwargs)
            self._follow_rules(result, name, args, kwargs)
            if self._scorer:
                score = self._scorer(result)
                self._require_score(await score if inspect.isawaitable(score) else score, result, name)
            return result

        return call

    def _passed[T](self, result: T, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> T:
        self._follow_rules(result, name, args, kwargs)
        if self._scorer:
            self._require_score(self._scorer(result), result, name)
        return result

    def _follow_rules(self, result: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        flaws = []
        if blank := [path for path in self._fields if _is_blank(_field(result, path))]:
            flaws.append(f"it leaves {', '.join(blank)} blank")
        elif _is_blank(result):
            flaws.append("it is empty")
        if self._whole and is_cut_off(result):
            flaws.append("it is cut off")
        if terms := _listed(self._covers(*args, **kwargs)) if callable(self._covers) else self._covers:
            text = _text(result).casefold()
            missing = [term for term in terms if not _mentions(text, term.casefold())]
            if (len(terms) - len(missing)) / len(terms) < self._at_least:
                flaws.append(f"it does not cover {', '.join(missing)}")
        if self._citations and (cited := _count_citations(result)) < self._citations:
            flaws.append(f"it cites {cited} of {self._citations} sources")
        if flaws:
            raise _refusal(name, "; ".join(flaws), result)

    def _require_score(self, score: float, result: object, name: str) -> None:
        if not score >= self._at_least:
            raise _refusal(name, f"it scores {score:.2f}, under {self._at_least:g}", result)


def gate(
    *,
    fields: Iterable[str] = (),
    covers: Terms = (),
    citations: int = 0,
    whole: bool = True,
    scorer: Function | None = None,
    at_least: float = 0.7,
) -> Gate:
    """Raises `Degraded`, and marks the step, if a result is empty or fails one of the rules.

    All `fields` must be filled, `at_least` of the terms in `covers` mentioned, and `citations` distinct
    sources cited. With `whole` it must not be cut off, and a `scorer` must give it `at_least`.
    """
    return Gate(fields, covers, citations, whole, scorer, at_least)


def _refusal(name: str, flaws: str, result: object) -> Degraded:
    note("degraded", "degraded", of=name, flaws=flaws)
    return Degraded(f"{name} gave a degraded result: {flaws}.", result)


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _field(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = (
            value.get(name)
            if type(value) is dict or isinstance(value, Mapping)
            else getattr(value, name, None)
        )
    return value


def _is_blank(value: object) -> bool:
    """0 and False are answers."""
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, Sized) and len(value) == 0)


def _text(result: object) -> str:
    """Its values, without the names of its fields."""
    waiting, parts = [result if isinstance(result, str) else Snapshot().take(result, _WHOLE)], []
    for value in waiting:
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif value is not None:
            parts.append(str(value))
    return "\n".join(parts)


def _mentions(text: str, term: str) -> bool:
    """At the start of a word, so "tax" is in "taxes" and not in "syntax". Chinese has no such boundary."""
    at = text.find(term)
    while at > 0 and text[at - 1 : at + 1].isascii() and text[at - 1 : at + 1].isalnum():
        at = text.find(term, at + 1)
    return at >= 0


def _count_citations(result: object) -> int:
    for name in _CITATION_LISTS:
        if isinstance(listed := _field(result, name), list | tuple | set):
            return len({repr(source) for source in listed if not _is_blank(source)})
    found = set(_CITATION.findall(_text(result)))
    links = {citation for citation in found if citation.startswith("http")}
    marks = {mark.strip("^ ") for citation in found - links for mark in citation.split(",")}
    # A numbered mark and its link are one source.
    return max(len(links), len(marks))
