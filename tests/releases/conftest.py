import pytest

from console import sample_release


@pytest.fixture
def evolver(bench):
    sample_release.load_material(bench.store)
    return bench.as_role("evolver")
