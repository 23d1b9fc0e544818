"""Walks files and folders, and hands each record to the reader of its format."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from misstep.model import Fragment, Outcome, TraceInfo, Update
from misstep_ingest.files.chat import ChatReader
from misstep_ingest.files.formats import UNKNOWN, read_record, regroup
from misstep_ingest.files.records import read_records
from misstep_ingest.settings import IngestSettings
from misstep_ingest.validation import check_fragment
from misstep_ingest.values import dig

_TRACE_SUFFIXES = {".json", ".jsonl", ".ndjson", ".pb", ".binpb"}
# A file that opens with this many bad records is something else.
_MOST_OPENING_PROBLEMS = 10_000
_FALSE_WORDS = {"", "false", "no", "n", "0", "0.0", "fail", "failed", "failure", "error"}


class ReadOptions(Struct, kw_only=True, frozen=True):
    """What the user says about the runs in the files."""

    # A field of each record, or a dotted path to one, that is truthy on success.
    outcome_field: str | None = None
    failed: bool = False
    project: str | None = None
    limits: IngestSettings = field(default_factory=IngestSettings)


class Problem(Struct, frozen=True):
    """Something that could not be read. `position` is empty where that is the whole file."""

    file: str
    position: str
    cause: str

    def __str__(self) -> str:
        place = ", ".join(filter(None, (self.file, self.position)))
        return f"{place}: {self.cause}" if place else self.cause


class Skipped(Struct, frozen=True):
    """A file, found in a folder, that holds no traces."""

    file: str


def list_files(paths: Sequence[Path | str]) -> dict[Path, bool]:
    """Each file once, in input order and natural order within folders, and whether it was named."""
    files: dict[Path, tuple[Path, bool]] = {}
    for path in map(Path, paths):
        for file in sorted(_walk(path), key=_natural_order) if path.is_dir() else [path]:
            files.setdefault(file.resolve(), (file, file is path))
    return dict(files.values())


def read_paths(
    paths: Sequence[Path | str],
    options: ReadOptions | None = None,
    progress: Callable[[int], None] = lambda _: None,
) -> Iterator[Fragment | Problem | Skipped]:
    """Streams what the files hold. One trace may come as several fragments.

    `progress` is told how many more bytes of the files have been read.
    """
    reader = _FileReader(options or ReadOptions(), progress)
    for file, named in list_files(paths).items():
        yield from reader.read(file, named)


class _FileReader:
    """Reads the files of one import."""

    def __init__(self, options: ReadOptions, progress: Callable[[int], None]) -> None:
        self._progress = progress
        self._options = options
        self._chats = ChatReader()

    def read(self, file: Path, named: bool) -> Iterator[Fragment | Problem | Skipped]:
        """A file in a folder may be anything, so it has problems only if it seems meant as traces."""
        held: list[Problem] = []
        has_traces = False
        for item in self._read_file(file):
            if has_traces:
                yield item
            elif isinstance(item, Problem):
                held.append(item)
                if len(held) >= _MOST_OPENING_PROBLEMS:
                    break
            else:
                has_traces = True
                yield from held
                yield item
        if has_traces:
            return
        broken = [problem for problem in held if problem.cause != UNKNOWN]
        if broken and (_TRACE_SUFFIXES.intersection(file.suffixes) or not file.exists()):
            yield from broken
        elif named:
            yield Problem(str(file), "", UNKNOWN if held else "the file holds no records")
        else:
            yield Skipped(str(file))

    def _read_file(self, file: Path) -> Iterator[Fragment | Problem]:
        try:
            for position, value in regroup(read_records(file, self._progress)):
                for item in self._read_record(value):
                    yield item if isinstance(item, Fragment) else Problem(str(file), position, item)
        except (OSError, EOFError, zlib.error, ValueError) as error:
            yield Problem(str(file), "", getattr(error, "strerror", None) or str(error))

    def _read_record(self, value: Any) -> list[Fragment | str]:
        try:
            items = list(self._checked(read_record(value, self._chats)))
        except (ValueError, RecursionError) as error:
            return [str(error)]
        outcome = self._stated_outcome(value)
        if outcome or self._options.project:
            for item in items:
                if isinstance(item, Fragment):
                    # At a fixed, early time: importing again changes nothing, and later feedback wins.
                    stated = TraceInfo(outcome=outcome, project=self._options.project)
                    item.updates.append(Update(item.trace_id, 1, stated))
        if self._options.outcome_field and outcome is None:
            items.append(f"no field {self._options.outcome_field!r}, so the outcome was left to diagnosis")
        return items

    def _checked(self, items: Iterable[Fragment | str]) -> Iterator[Fragment | str]:
        """The pipeline checks too, but only here is it known where in which file a bad step stood."""
        for item in items:
            if isinstance(item, str):
                yield item
                continue
            checked, rejections = check_fragment(item, self._options.limits)
            if checked.steps or checked.updates:
                yield checked
            yield from (rejection.cause for rejection in rejections)

    def _stated_outcome(self, record: Any) -> Outcome | None:
        if self._options.failed:
            return "failure"
        if not (name := self._options.outcome_field) or not isinstance(record, dict):
            return None
        value = record[name] if name in record else dig(record, *name.split("."))
        if value is None or value != value:  # NaN is how data frames write a missing value.
            return "failure" if name in record else None
        succeeded = value.strip().lower() not in _FALSE_WORDS if isinstance(value, str) else value
        return "success" if succeeded else "failure"


def _walk(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(folder).parts):
            yield file


def _natural_order(file: Path) -> list[list[str | int]]:
    return [
        [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", part))]
        for part in file.parts
    ]
