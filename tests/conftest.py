import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from support import BACKENDS, tickets, using

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    # The backend fixture holds no state, so examples may share it.
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
matplotlib.use("agg")


@pytest.fixture(params=BACKENDS)
def backend(request):
    """Runs a test once on each engine."""
    with using(request.param):
        yield request.param


@pytest.fixture
def model(backend):
    return tickets()
