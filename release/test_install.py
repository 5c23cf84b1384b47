"""Each way of installing works in a fresh environment outside the checkout.

`python run.py distcheck` builds `dist/` and runs this.
"""

import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent

#: Prints the backend, and saves results from each of the core's vector loops.
ANSWERS = """
import sys, numpy, nbfast
rng = numpy.random.default_rng(0)
words = [f"{stem}{n}" for stem in ("Ab", "çÉ", "包裹", "long" * 5) for n in range(40)]
y = rng.integers(20, size=200)
texts = [" ".join(words[n] for n in rng.poisson(8 * label + 30, 30) % 160) for label in y]
table = {"a": rng.normal(y), "b": rng.poisson(y).astype(str)}
models = [
    (nbfast.TextClassifier(ngram_range=(1, 2)).fit(texts, y).calibrate(texts, y), texts),
    (nbfast.TextClassifier(weighting="tfidf", n_features=999).fit(texts, y % 2), texts),
    (nbfast.TableClassifier().fit(table, y), table),
]
numpy.save(sys.argv[1], numpy.hstack([model.predict_proba(X) for model, X in models]))
print(nbfast.backend())
"""


class Environment:
    def __init__(self, folder, requirement, with_rust):
        self.folder, self.scripts = (
            folder,
            folder / "env" / ("Scripts" if os.name == "nt" else "bin"),
        )
        venv.create(folder / "env", with_pip=True, symlinks=os.name != "nt")
        shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
        path = [str(self.scripts), *[os.environ["PATH"]] * with_rust]
        self.variables = {**os.environ, "PATH": os.pathsep.join(path), "PYTHONPATH": ""}
        self.variables.pop("OPENBLAS_CORETYPE", None)  # NumPy too must go by the CPU that it finds
        self.python = self.scripts / "python"
        self.run(self.python, "-m", "pip", "install", "--quiet", requirement)

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, env=self.variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def check_first_steps(self):
        assert "on the rust backend" in self.run(self.python, "quickstart.py")
        nbfast = self.scripts / "nbfast"
        self.run(nbfast, "train", "tickets.csv", "--label", "team", "--text", "body", "-o", "m.nb")
        assert self.run(nbfast, "predict", "m.nb", "tickets.csv").split()[1].startswith("shipping")

    def answers(self, *emulator):
        backend = self.run(*emulator, self.python, "-c", ANSWERS, "answers.npy").strip()
        return backend, np.load(self.folder / "answers.npy")


def built(pattern):
    (path,) = ROOT.glob(f"dist/{pattern}")
    return path


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("wheel"), f"{built('*.whl')}[cli]", with_rust=False)


def test_the_wheel_needs_no_rust(wheel):
    assert sys.platform != "linux" or "manylinux" in built("*.whl").name
    wheel.check_first_steps()


def test_the_same_answers_without_avx(wheel):
    if platform.machine() != "x86_64" or not (qemu := shutil.which("qemu-x86_64")):
        pytest.skip("needs qemu-x86_64")
    backend, answers = wheel.answers(qemu, "-cpu", "Nehalem")
    assert backend == "rust"
    np.testing.assert_allclose(answers, wheel.answers()[1], atol=1e-8)


def test_the_same_answers_without_the_extension(wheel):
    _, expected = wheel.answers()
    (extension,) = (
        p
        for p in wheel.folder.rglob("nbfast/_native.*")
        if p.suffix != ".pyi" and "lib64" not in p.parts
    )
    hidden = extension.rename(wheel.folder / "hidden")
    try:
        backend, answers = wheel.answers()
    finally:
        hidden.rename(extension)
    assert backend == "python"
    np.testing.assert_allclose(answers, expected, atol=1e-8)


def test_the_sdist(tmp_path):
    Environment(tmp_path, f"{built('*.tar.gz')}[cli]", with_rust=True).check_first_steps()


def test_the_repository(tmp_path):
    address = ROOT.as_uri().replace("://", "://localhost", 1)  # older pips want a host
    Environment(tmp_path, f"nbfast[cli] @ git+{address}", with_rust=True).check_first_steps()
