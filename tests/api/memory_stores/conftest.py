import pytest

from tests.support.memory_stores import MemoryStore


@pytest.fixture(autouse=True)
def _files_root(settings, tmp_path):
    settings.FILES_ROOT = tmp_path / "kept"


@pytest.fixture
def store(bench):
    return MemoryStore.of(bench)
