import shlex

import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from support import BACKENDS, tickets, using

from nbfast import cli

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


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a line of the command in an empty folder, checks its status, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found, output = cli.run(shlex.split(line)), capsys.readouterr()
        assert found == status, output.err
        return output

    return run
