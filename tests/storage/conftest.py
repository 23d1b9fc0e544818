"""Every test that takes `store` runs on every back end."""

import pytest

from misstep_api.settings import from_environment
from misstep_storage.cold.archive import Archive
from misstep_storage.cold.objects import Folder
from misstep_storage.cold.s3 import Bucket, S3Settings
from misstep_storage.elastic.connection import Connection
from misstep_storage.elastic.settings import SearchSettings
from misstep_storage.elastic.store import ElasticStore
from misstep_storage.sqlite import SqliteStore
from tests.cluster.stack import isolated_settings
from tests.storage.samples import NOON


class Clock:
    now_ns = NOON + 10**9

    def __call__(self):
        self.now_ns += 1000
        return self.now_ns


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(params=["sqlite", "memory", pytest.param("elasticsearch", marks=pytest.mark.cluster)])
def back_end(request, tmp_path, clock):
    if request.param == "elasticsearch":
        environment = isolated_settings()
        settings = from_environment(SearchSettings, "MISSTEP_SEARCH_", environment)
        archive = Archive(Bucket(from_environment(S3Settings, "MISSTEP_S3_", environment)))
        store = ElasticStore(settings, archive, clock)
        yield store, archive
        connection = Connection(settings)
        indices = connection.request("GET", f"/{settings.index_prefix}-*/_alias")
        connection.request("DELETE", f"/{','.join(indices)}")
    else:
        archive = Archive(Folder(tmp_path / "cold"))
        store = SqliteStore(tmp_path / "misstep.db" if request.param == "sqlite" else None, archive, clock)
        yield store, archive
    store.close()


@pytest.fixture
def store(back_end):
    return back_end[0]


@pytest.fixture
def archive(back_end):
    return back_end[1]
