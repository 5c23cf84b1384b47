"""Build nbfast into `.venv` and run one task. Needs only Python and Rust."""

import argparse
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*command: str | Path) -> None:
    environment = {**os.environ, "PYO3_PYTHON": str(PYTHON)}
    if status := subprocess.run(command, cwd=ROOT, env=environment).returncode:
        sys.exit(status)


def install(*requirements: str) -> None:
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    print(f"Installing {' '.join(requirements)} into .venv", flush=True)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *requirements)


def group(name: str) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    requirements: list[str] = project["dependency-groups"][name]
    return requirements


def quickstart(arguments: list[str]) -> None:
    install(".")
    run(PYTHON, "examples/quickstart.py", *arguments)


def test(arguments: list[str]) -> None:
    install(".[test]")
    run("cargo", "test", "--locked", "--package", "nbfast-core")
    run(PYTHON, "-m", "pytest", *arguments)


def lint(arguments: list[str]) -> None:
    install(*group("lint"))
    run(PYTHON, "-m", "ruff", "check", *arguments)
    run(PYTHON, "-m", "ruff", "format", "--check")
    run(PYTHON, "-m", "mypy")
    run("cargo", "fmt", "--check")
    run("cargo", "clippy", "--locked", "--all-targets", "--", "--deny", "warnings")


def bench(arguments: list[str]) -> None:
    install(".[cli]", *group("bench"))
    run(PYTHON, "-m", "pytest", "benches", "--benchmark-quiet", *arguments)


def main() -> None:
    tasks = {task.__name__: task for task in (quickstart, test, lint, bench)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the task's tool")
    options = parser.parse_args()
    # The tasks run in the project's folder, which need not be the caller's.
    if folder := os.environ.get("NBFAST_DATA"):
        os.environ["NBFAST_DATA"] = str(Path(folder).resolve())
    tasks[options.task](options.arguments)


if __name__ == "__main__":
    main()
