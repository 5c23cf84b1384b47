"""The command goes from files to a model and from a model to files, as the library would."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_close, calibration_error, echoing, records, run_python

import nbfast
from nbfast._fitted import sample as _sample
from nbfast.cli import _text, _train

TICKETS = "id,body,team\n007,late parcel,ship\n8,refund invoice,bill\n9,refund charge,bill\n"
TRAIN = "train tickets.csv --label team --text body -o model.nb"
MAIN = [sys.executable, "-m", "nbfast"]


@pytest.fixture(autouse=True)
def _trained(command):
    Path("tickets.csv").write_text(TICKETS)
    command(TRAIN)


def write_csv(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def counts_of(model):
    return {name: a.tolist() for name, a in model._model().to_arrays().items()}


def test_a_text_model_is_the_librarys_and_is_calibrated(command, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK", 200_000)
    monkeypatch.setattr(_sample, "MAX_ROWS", 1500)
    monkeypatch.setattr(_train, "SAMPLED_TEXT", 300_000)
    texts, labels = (each * 4 for each in echoing(3000))
    write_csv("rows.csv", {"text": texts, "label": labels})
    command(
        "train rows.csv --label label --text text -o big.nb "
        "--ngram-range 1 2 --min-df 2 --alpha 0.5"
    )
    model = nbfast.load("big.nb")
    expected = nbfast.TextClassifier(ngram_range=(1, 2), min_df=2, alpha=0.5).fit(texts, labels)
    assert (model.get_params(), counts_of(model)) == (expected.get_params(), counts_of(expected))
    assert calibration_error(model, *echoing(5000, seed=1)) < 0.04
    rows = rows_of(command("predict big.nb rows.csv --top-k 1 --min-confidence 0.9").out)
    table = model.classify(texts, top_k=1, min_confidence=0.9)
    assert [row["prediction"] or None for row in rows] == table["prediction"]
    assert [float(row["top_1_confidence"]) for row in rows] == table["top_1_confidence"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_table_model_is_the_librarys_from_any_format(command, monkeypatch, suffix):
    monkeypatch.setattr(_text, "BLOCK", 30_000)
    columns, labels = records(900)
    table = pa.table(columns | {"y": list(map(str, labels))})
    write_csv("rows.csv", table.to_pydict())
    Path("rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in table.to_pylist()))
    pq.write_table(table, "rows.parquet")
    said = command(
        f"train rows.{suffix} --label y --ignore AMOUNT --column count=categorical -o t.nb"
    ).err
    assert "size=density, count=categorical, colour=categorical, urgent=categorical" in said
    expected = nbfast.TableClassifier(columns={"amount": "ignore", "count": "categorical"})
    assert counts_of(nbfast.load("t.nb")) == counts_of(expected.fit(columns, table["y"]))
    found = [row["confidence"] for row in rows_of(command("predict t.nb rows.csv").out)]
    assert_close(list(map(float, found)), nbfast.load("t.nb").classify(columns)["confidence"])
    assert "urgent: 1" in command("explain t.nb size=2,5 Urgent=true").out


def test_tune_takes_rows_from_all_over_and_learns_the_rest(command, monkeypatch):
    monkeypatch.setattr(_train, "TUNED_ROWS", 300)
    labels, texts = zip(*sorted(zip(*echoing(1000)[::-1], strict=True)), strict=True)
    write_csv("rows.csv", {"text": texts, "label": labels})
    said = command(
        "train rows.csv --label label --text text --tune --variant complement -o t.nb"
    ).err
    model = nbfast.load("t.nb")
    assert "chose variant=complement" in said
    assert model.tuning_["score"][0] < 0.9  # on the first rows alone, all of one class, it is 1
    assert counts_of(model) == counts_of(
        nbfast.TextClassifier(**model.get_params()).fit(texts, labels)
    )


def test_tf_idf_and_options_that_name_labels(command):
    Path("rows.jsonl").write_text('{"t": "aa", "y": 1}\n{"t": "bb", "y": 2}\n')
    command(
        """train rows.jsonl --label y --text t -o t.nb --weighting tfidf """
        """--cost 1 2 5 --priors '{"1": 0.2, "2": 0.8}'"""
    )
    options = json.loads(command("info t.nb --json").out)["options"]
    assert (options["weighting"], options["costs"]) == ("tfidf", [[1, 2, 5]])
    assert nbfast.load("t.nb").priors == {1: 0.2, 2: 0.8}


def test_update_and_merge_equal_one_training(command):
    Path("more.tsv").write_text("TEAM\tBody\nclaims\tlost pallet\n\tno label\n")
    command("train tickets.csv more.tsv --label team --text body -o all.nb")
    command("train more.tsv --label team --text body -o more.nb")
    command("merge model.nb more.nb -o merged.nb")
    assert "left out 1 row with no label" in command("train more.tsv --update model.nb").err
    models = [nbfast.load(f"{name}.nb") for name in ("all", "merged", "model")]
    assert counts_of(models[0]) == counts_of(models[1]) == counts_of(models[2])
    assert {(m.calibrated_, m.metadata["text"], m.metadata["label"]) for m in models} == {
        (True, "body", "team")
    }


def test_evaluate(command):
    Path("checked.csv").write_text("body,team\nparcel,ship\nrefund,ship\nrefund,bill\ncharge,$x$\n")
    found = json.loads(command("evaluate model.nb checked.csv --json --plot matrix.png").out)
    assert (found["rows"], found["accuracy"]) == (4, 0.5)
    assert found["classes"][2] == {
        "label": "ship",
        "precision": 1,
        "recall": 0.5,
        "f1": 2 / 3,
        "rows": 2,
    }
    assert found["confusions"][1] == {"true": "ship", "predicted": "bill", "rows": 1}
    assert Path("matrix.png").read_bytes().startswith(b"\x89PNG")
    assert "1  ship -> bill" in command("evaluate model.nb checked.csv").out


def test_a_model_from_python_with_numbers_for_labels(command):
    nbfast.TextClassifier().fit(["late parcel", "refund"], [1, 2]).save("own.nb")
    Path("checked.csv").write_text("body,label\nparcel,1\nrefund,2\n")
    assert "accuracy 1.0000" in command("evaluate own.nb checked.csv --text body").out
    assert "calibrated" in command("predict own.nb checked.csv --min-confidence 0.5", status=2).err


def test_explain_and_info(command):
    assert command("explain model.nb '-late parcel'").out.startswith("ship rather than bill")
    found = json.loads(command("info model.nb --json").out)
    assert (found["rows"], found["features"], found["text_column"]) == (3, 5, "body")
    assert "2  bill" in command("info model.nb").out


def read_back(path):
    if path.endswith("parquet"):
        return pq.read_table(path).to_pylist()
    with (gzip.open if path.endswith("gz") else open)(
        path, "rt", encoding="utf-8", newline=""
    ) as file:
        if "jsonl" in path:
            return list(map(json.loads, file))
        return list(csv.DictReader(file, delimiter="\t" if "tsv" in path else ","))


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.jsonl", "out.parquet", "out.csv.gz"])
def test_kept_columns_come_out_as_they_went_in(command, output):
    kept = ["007", "NA", ' a "b",\tc\r\nd\\ ', "1.50", "-5", "包"]
    write_csv("new.csv", {"n[*]'": kept, "prediction": kept, "body": ["parcel"] * 5 + [""]})
    assert "input_prediction" in command(f"predict model.nb new.csv --keep-all -o {output}").err
    rows = read_back(output)
    assert [row["n[*]'"] for row in rows] == [row["input_prediction"] for row in rows] == kept
    assert [row["prediction"] or None for row in rows] == ["ship"] * 5 + [None]


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.parquet"])
def test_a_kept_type_may_change_late(command, monkeypatch, output):
    monkeypatch.setattr(_text, "BLOCK", 64)
    ids = [None, None, None, 1, 2, 3, 2**70, "A-7", "2024-01-02"]
    lines = (json.dumps({"id": id_, "body": "late parcel", "tags": [1]}) for id_ in ids)
    Path("new.jsonl").write_text("\n".join(lines))
    command(f"predict model.nb new.jsonl --keep id --keep tags -o {output}")
    assert [str(row["id"] or None) for row in read_back(output)] == list(map(str, ids))
    assert {str(row["tags"]) for row in read_back(output)} == {"[1]"}


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "id,body\n"), ("a.jsonl", ""), ("a.txt", "")]
)
def test_no_rows_give_an_empty_table(command, name, content):
    Path(name).write_text(content)
    assert command(f"predict model.nb {name}").out == "prediction,confidence,coverage\n"
    command(f"predict model.nb {name} -o out.parquet")
    assert pq.read_table("out.parquet").schema.types == [pa.string(), pa.float64(), pa.float64()]


def test_formulas_stay_text(command):
    cells = ["=1+1", "+A1", "-2+3", "@x", "\t=1", " =1", "-1.5", "+1e3", "a=b", "x;=1"]
    write_csv("new.csv", {"=note": cells, "body": cells})
    done = command("predict model.nb new.csv --keep =note")
    assert [row["'=note"] for row in rows_of(done.out)] == [
        *(f"'{c}" for c in cells[:6]),
        *cells[6:],
    ]
    assert "7 cells" in done.err
    assert '"x;=1"' in done.out
    done = command("predict model.nb new.csv --keep =note --verbatim")
    assert ([row["=note"] for row in rows_of(done.out)], done.err) == (cells, "")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("train tickets.csv --text body -o x.nb", "give --label"),
        ("train tickets.csv --label team", "give -o"),
        (f"{TRAIN} --alpha 0", "alpha must be"),
        (f"{TRAIN} --encoding klingon", "not an encoding"),
        (f"{TRAIN} --ignore id", "new table model"),
        ("train tickets.csv --label team --tune -o x.nb", "--tune is for text"),
        ("train tickets.csv --label team --min-df 2 -o x.nb", "--min-df is for text"),
        ("train tickets.csv --label team -o other.csv", "no name for a model"),
        ("predict model.nb absent.csv", "does not exist"),
        ("predict model.nb tickets.csv -o ./tickets.csv", "one of the inputs"),
        ("predict model.nb tickets.csv -o out.xlsx", "--output-format"),
        ("predict model.nb tickets.csv -o no/out.csv", "folder"),
        ("merge model.nb model.nb -o model.nb", "one of the inputs"),
        ("frobnicate", "No such command"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(command, arguments, problem):
    (line,) = command(arguments, status=2).err.splitlines()
    assert problem in line
    assert Path("tickets.csv").read_text() == TICKETS


def test_a_late_failure_leaves_the_old_output(command, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK", 64)
    Path("new.csv").write_text(TICKETS + "1,parcel,x\n" * 40 + "ragged\n")
    Path("out.csv").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "line 45" in command("predict model.nb new.csv -o out.csv", status=1).err
    command("train new.csv --update model.nb", status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert "not an nbfast model" in command("info new.csv", status=1).err


def test_training_goes_on_if_nobody_reads_its_messages():
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([*MAIN, *TRAIN.split()[:-1], "new.nb"], stderr=writer, check=True)
    os.close(writer)
    assert nbfast.load("new.nb").calibrated_


def test_a_pipe_in_and_a_closed_pipe_out():
    process = subprocess.Popen(
        [*MAIN, "predict", "model.nb", "-"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    process.stdin.write(gzip.compress(b"late parcel\n" * 100_000))
    process.stdin.close()
    assert [process.stdout.readline()[:5] for _ in range(2)] == [b"predi", b"ship,"]
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)
    process.stderr.close()


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    "arguments",
    [
        "predict odd.nb odd.csv --keep-all",
        "evaluate odd.nb odd.csv",
        "info odd.nb",
        "explain odd.nb aa",
    ],
)
def test_control_characters_do_not_reach_a_terminal(command, arguments):
    write_csv("odd.csv", {"t": ["aa\x1b]0;x\x07", "bb\x9b2J"], "y": ["\x1b[2Ja", "b\x07"]})
    command("train odd.csv --label y --text t -o odd.nb")
    screen, terminal = os.openpty()
    subprocess.run([*MAIN, *arguments.split()], stdout=terminal, check=True)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert "\\x1b[2Ja" in shown
    assert shown.replace("\r\n", "").isprintable()


def test_help_needs_no_pyarrow_and_no_extra_says_what_to_install():
    code = (
        "import sys, nbfast.cli as c; sys.exit(c.run(['train', '-h']) or 'pyarrow' in sys.modules)"
    )
    assert run_python(code).returncode == 0
    done = run_python("import sys; sys.modules['click'] = None; import nbfast.__main__")
    assert (done.returncode, done.stderr.count("nbfast[cli]")) == (2, 1)
