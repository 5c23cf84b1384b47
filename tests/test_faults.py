"""Forks, threads, Ctrl-C, failed saves and panics leave a model, and its file, whole."""

import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from support import TEXTS, corpus, file_bytes, output_of, run_python, tickets

import nbfast
from nbfast import TextClassifier, _native
from nbfast._bayes.model import BayesModel

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


@posix
def test_a_forked_child_predicts_after_the_parent_has_and_while_it_learns():
    script = """
        import os, signal, threading
        from nbfast import TextClassifier

        texts, labels = ["late parcel " * 50, "refund invoice " * 50] * 2000, [0, 1] * 2000
        model = TextClassifier(n_jobs=4).fit(texts, labels)
        assert model.predict(texts).tolist() == labels

        def learn():
            while not done.is_set():
                model.partial_fit([" ".join(f"w{n}" for n in range(3000))] * 2, [0, 1])

        done = threading.Event()
        threading.Thread(target=learn).start()
        statuses = []
        for _ in range(15):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                os._exit(model.partial_fit(texts, labels).predict(texts).tolist() != labels)
            statuses.append(os.waitpid(child, 0)[1])
        done.set()
        print(set(statuses))
    """
    assert output_of(script) == "{0}"


def test_threads_see_the_model_before_or_after_each_update(backend, monkeypatch):
    monkeypatch.setattr("nbfast._input.columns.BATCH_ROWS", 2)
    X, y = corpus(40, classes=12, words=300 if backend == "rust" else 5)
    asked = X[:6]
    model, serial = (TextClassifier().fit(X[:2], y[:2]) for _ in range(2))
    states = {serial.predict_joint_log_proba(asked).tobytes()}
    for row in range(2, len(X)):
        states.add(serial.partial_fit([X[row]], [y[row]]).predict_joint_log_proba(asked).tobytes())

    done, predicted, seen = threading.Event(), threading.Event(), set()

    def predict():
        while not done.is_set():
            seen.add(model.predict_joint_log_proba(iter(asked)).tobytes())
            predicted.set()

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(predict) for _ in range(3)]
        for row in range(2, len(X)):
            model.partial_fit([X[row]], [y[row]])
            predicted.clear()
            predicted.wait(1)
        done.set()
        for reader in readers:
            reader.result()
    assert len(seen) > 1
    assert seen <= states


def test_a_call_in_progress_keeps_the_model_it_started_with(model, monkeypatch):
    monkeypatch.setattr("nbfast._input.columns.BATCH_ROWS", 1)

    def texts():
        yield "parcel"
        model.partial_fit(["parcel " * 9], ["bill"])
        yield "parcel"

    assert list(model.predict(texts())) == ["ship", "ship"]
    assert model.predict_one("parcel") == "bill"


def test_threads_that_learn_at_once_lose_nothing(backend):
    X, y = corpus(120, classes=9)
    model = TextClassifier()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text, label: model.partial_fit([text], [label]), X, y))
    assert file_bytes(model) == file_bytes(TextClassifier().fit(X, y))


@posix
@pytest.mark.parametrize("call", ["fit", "partial_fit", "forget", "predict"])
@pytest.mark.parametrize("n_jobs", [1, 4])
def test_ctrl_c_stops_a_long_call_within_half_a_second(backend, call, n_jobs, monkeypatch):
    monkeypatch.setenv("NBFAST_BACKEND", backend)
    script = f"""
        import os, pickle, signal, threading, time
        from nbfast import TextClassifier

        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = TextClassifier(n_jobs={n_jobs}).fit(["late parcel", "refund"], [0, 1])
        before = pickle.dumps(model)
        texts = ["late parcel " * 50_000] * 200_000  # 120 GB
        arguments = [texts] if {call == "predict"} else [texts, [0] * len(texts)]
        sent = []

        def interrupt():
            sent.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)

        threading.Timer(0.15, interrupt).start()
        try:
            model.{call}(*arguments)
        except KeyboardInterrupt:
            print(time.monotonic() - sent[0] < 0.5, pickle.dumps(model) == before)
    """
    assert output_of(script) == "True True"


@pytest.mark.parametrize(
    ("call", "step", "label"),
    [("partial_fit", "add", "bill"), ("partial_fit", "add", "new"), ("forget", "subtract", "bill")],
)
def test_ctrl_c_during_the_last_step_is_undone(model, call, step, label, monkeypatch):
    before = file_bytes(model.partial_fit([], [], classes=["new"]))
    change = getattr(BayesModel, step)

    def interrupted(*arguments, **options):
        change(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(BayesModel, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        getattr(model, call)(["refund charge"], [label])
    assert file_bytes(model) == before


def test_ctrl_c_inside_an_arrow_stream_is_still_ctrl_c(model):
    def batches():
        yield pa.record_batch({"text": TEXTS})
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.predict(pa.RecordBatchReader.from_batches(pa.schema({"text": "string"}), batches()))


@posix
@pytest.mark.parametrize("killed", [False, True], ids=["disk full", "killed"])
def test_a_save_that_stops_half_way_leaves_the_old_file(tmp_path, killed):
    tickets().save(path := tmp_path / "model.nb")
    script = f"""
        import resource, signal, sys
        from nbfast import TextClassifier

        model = TextClassifier().fit([" ".join(f"w{{n}}" for n in range(20_000))], ["new"])
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        model.save(sys.argv[1])
    """
    done = run_python(script, path)
    if killed:
        assert done.returncode == -signal.SIGXFSZ
    else:
        assert f"File too large: '{path}'" in done.stderr
        assert list(tmp_path.iterdir()) == [path]
    assert nbfast.load(path).predict_one("parcel") == "ship"


@pytest.mark.parametrize("n_jobs", [1, 4])
def test_a_panic_becomes_an_ordinary_picklable_exception(n_jobs):
    model = tickets()
    analyzer = model._state.schema.text.analyzer
    documents = _native.Documents(["late parcel " * 100] * 2000, 0, None)
    labels = np.zeros(2000, np.uint32), [0], 1, np.ones(1500)  # too few weights
    with pytest.raises(RuntimeError, match="internal error") as raised:
        _native.count_texts(documents, analyzer, None, labels, n_jobs)
    assert pickle.loads(pickle.dumps(raised.value)).args == raised.value.args
    assert list(model.predict(TEXTS)) == ["ship", "bill", "bill"]


@pytest.mark.parametrize("kind", [nbfast.NotFittedError, nbfast.ModelFileError])
def test_exceptions_can_be_pickled(kind):
    assert type(pickle.loads(pickle.dumps(kind("message")))) is kind
