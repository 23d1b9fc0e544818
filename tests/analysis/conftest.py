import itertools

import pytest

from misstep_analysis.embedding import load_embedder
from misstep_analysis.jobs import analyze
from misstep_analysis.patterns import PatternBook
from misstep_api.settings import Settings
from misstep_storage.sqlite import SqliteStore
from tests.analysis import runs


@pytest.fixture(scope="session")
def embedder():
    embedder = load_embedder(Settings().embedding_model)
    if not embedder.available():
        pytest.skip(embedder.problem)
    return embedder


class Desk:
    """A store, with short ways to add runs and to analyse them."""

    def __init__(self):
        self.store = SqliteStore(None)
        self.book = PatternBook(self.store)
        self.embedder = load_embedder("none")
        self._ids = (f"t{number}" for number in itertools.count())

    def fail(self, count=1, *what, **facts):
        return self._add(runs.failure, count, what, facts)

    def succeed(self, count=1, *what, **facts):
        return self._add(runs.success, count, what, facts)

    def analyze(self, **options):
        self.report = analyze(self.store, self.embedder, **options)
        return self.book.ranked().items

    def _add(self, make, count, what, facts):
        fragments = [make(next(self._ids), *what, **facts) for _ in range(count)]
        self.store.write(fragments)
        return [fragment.trace_id for fragment in fragments]


@pytest.fixture
def desk():
    desk = Desk()
    yield desk
    desk.store.close()
