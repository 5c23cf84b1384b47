"""Times calls with pytest-benchmark, and prints the tables of `docs/benchmarks.md`."""

import time

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

_TABLES = {}


@pytest.fixture
def report():
    """Adds a row to a table. The keys of the cells are its headings."""
    return lambda table, cells: _TABLES.setdefault(table, []).append(cells)


@pytest.fixture
def best_time(request):
    """Warms a call up, and returns its best time in seconds and its result.

    A ratio is only fair between calls timed side by side, so one test times several, and each gets
    a benchmark of its own.
    """
    session = request.config._benchmarksession

    def measure(name, call, brief=False):
        """A ``brief`` measure is of one call, if that takes over a second."""
        start = time.perf_counter()
        result, seconds = call(), time.perf_counter() - start
        if brief and seconds > 1:
            return seconds, result
        rounds = min(max(int((0.2 if brief else 1.5) / seconds), 2 if brief else 3), 300)
        benchmark = BenchmarkFixture(
            request.node,
            add_stats=session.benchmarks.append,
            logger=session.logger,
            warner=request.node.warn,
            disabled=False,
            **{**session.options, "group": request.node.name},
        )
        benchmark.name, benchmark.fullname = name, f"{request.node.nodeid}:{name}"
        result = benchmark.pedantic(call, rounds=rounds)
        return benchmark.stats.stats.min, result

    return measure


def pytest_terminal_summary(terminalreporter):
    for title, rows in _TABLES.items():
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
        terminalreporter.write(f"\n## {title}\n\n")
        for cells in lines:
            terminalreporter.write(f"| {' | '.join(map(str, cells))} |\n")
