"""The command trains and uses linear models: of texts, of tables, and with several labels."""

import csv
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nbfast
from nbfast.cli import _calibrate, _text

TEXTS = ["late parcel", "refund invoice", "late parcel refund invoice", "hello there"] * 15
TEXTS = [f"{text} n{at}" for at, text in enumerate(TEXTS)]
TAGS = [["ship"], ["=bill"], ["=bill", "ship"], []] * 15
TEAMS = ["ship", "bill", "bill", "other"] * 15
TRAIN = "train rows.csv --label team --text body -o m.nb"
TAG = "train rows.csv --label tags --text body --linear --label-separator ';' -o m.nb"


@pytest.fixture(autouse=True)
def _files(command):
    columns = {"body": TEXTS, "team": TEAMS, "tags": TAGS, "kg": [at % 4 + 0.5 for at in range(60)]}
    table = pa.table(columns | {"subject": [f"about {team}" for team in TEAMS]})
    pq.write_table(table, "rows.parquet")
    Path("rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in table.to_pylist()))
    with open("rows.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, table.column_names)
        writer.writeheader()
        writer.writerows(row | {"tags": " ; ".join(row["tags"])} for row in table.to_pylist())


def predicted(output):
    return [row["prediction"] for row in csv.DictReader(io.StringIO(output.out))]


def test_a_text_model_is_the_librarys_and_every_command_takes_it(command, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK", 500)
    said = command(f"{TRAIN} --linear --C 2 --no-subwords --metric macro_f1").err
    assert "expect an accuracy" in said.splitlines()[-1]
    expected = nbfast.LinearClassifier(C=2, subwords=False, metric="macro_f1").fit(TEXTS, TEAMS)
    assert nbfast.load("m.nb").predict_proba(TEXTS) == pytest.approx(expected.predict_proba(TEXTS))
    assert predicted(command("predict m.nb rows.csv")) == TEAMS
    assert "answered" in json.loads(command("evaluate m.nb rows.csv --precision 0.8 --json").out)
    assert "60 rows" in command("calibrate m.nb rows.csv").err
    assert command("explain m.nb late parcel --label bill").out.startswith("bill")
    assert json.loads(command("info m.nb --json").out)["C"] == 2
    for line in ("train rows.csv --update m.nb", "merge m.nb m.nb -o x.nb"):
        assert "Naive Bayes" in command(line, status=2).err


def test_later_batches_of_a_table_have_the_kinds_of_the_first(command, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK", 200)
    rows = [f"{at % 2}.5,{'x' if at < 40 else '07'},{'ab'[at % 2]}\n" for at in range(200)]
    Path("t.csv").write_text("".join(["kg,code,y\n", *rows]))
    command("train t.csv --label y --linear -o m.nb")
    assert nbfast.load("m.nb").columns_ == {"kg": "numeric", "code": "categorical"}
    assert predicted(command("predict m.nb t.csv")) == ["a", "b"] * 100
    assert command("explain m.nb kg=1.5").out.startswith("b")


@pytest.mark.parametrize(
    ("flags", "more"), [("", {}), ("--linear --column kg=numeric", {"kg": "numeric"})]
)
def test_each_repeated_text_is_a_column(command, flags, more):
    command(f"{TRAIN} --text subject {flags}")
    assert nbfast.load("m.nb").columns_ == {"body": "text", "subject": "text"} | more


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"{TRAIN} --linear --alpha 1", "--alpha is for Naive Bayes"),
        (f"{TRAIN} --linear --tune", "--tune is for Naive Bayes"),
        (f"{TRAIN} --linear --C 0", "C, unless"),
        (f"{TRAIN} --C 1", "--C needs --linear"),
        (f"{TRAIN} --label-separator ,", "needs --linear"),
        (f"{TRAIN} --text subject --column kg=numeric", "is for --linear"),
        (f"{TAG} --priors uniform", "one label to a row"),
        ("predict rows.csv rows.csv --text a --text b", "--text twice"),
    ],
)
def test_a_flag_that_does_not_apply_is_bad_usage(command, line, problem):
    assert problem in command(line, status=2).err


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_several_labels_go_back_as_each_format_has_them(command, monkeypatch, suffix):
    monkeypatch.setattr(_calibrate, "MAX_ROWS", 59)
    assert "expect a micro F1" in command(TAG.replace("csv", suffix)).err
    command(f"predict m.nb rows.{suffix} -o out.parquet")
    lists = pq.read_table("out.parquet")["prediction"].to_pylist()
    assert list(map(sorted, lists)) == TAGS
    lines = command("predict m.nb rows.csv --output-format jsonl").out.splitlines()
    assert [json.loads(line)["prediction"] for line in lines] == lists
    cells = ["'" * cell.startswith("=") + cell for cell in map(";".join, lists)]
    assert predicted(command("predict m.nb rows.csv")) == cells
    report = json.loads(command(f"evaluate m.nb rows.{suffix} --json").out)
    assert (report["rows"], report["micro_f1"]) == (60, 1)
    assert "30 rows" in command(f"calibrate m.nb rows.{suffix}").err


def test_what_several_labels_cannot_do_is_said(command):
    assert "--linear" in command("train rows.jsonl --label tags --text body -o m.nb", status=1).err
    assert "separator ';'" in command("train rows.csv --label tags --text body -o m.nb").err
    command(TAG)
    assert '\n"\'=bill;ship",' in command("predict m.nb rows.jsonl --keep tags").out
    assert "holds the sep" in command("predict m.nb rows.csv --label-separator =", status=1).err
    pytest.importorskip("matplotlib")
    assert "one label to a row" in command("evaluate m.nb rows.csv --plot x.png", status=2).err


@pytest.mark.parametrize("place", [0, 20, 40, None])
def test_one_fasttext_line_with_several_labels_may_be_anywhere(command, monkeypatch, place):
    monkeypatch.setattr(_text, "BLOCK", 100)
    lines = [f"__label__{'ab'[at % 2]} {TEXTS[at]}\n" for at in range(40)]
    if place is not None:
        lines.insert(place, "__label__a both __label__c\n")
    Path("rows.txt").write_text("".join([*lines, "no label\n"]))
    assert "left out 1 row" in command("train rows.txt --linear -o m.nb").err
    model = nbfast.load("m.nb")
    assert model.class_count_.tolist() == ([20, 20] if place is None else [21, 20, 1])
    assert hasattr(model, "thresholds_") == (place is not None)
    assert json.loads(command("evaluate m.nb rows.txt --json").out)["rows"] == len(lines)


def test_a_bare_label_among_json_lists_is_a_list_of_one(command):
    rows = ({"text": "some words", "y": y} for y in ("a", ["a", "b"], [], None))
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    said = command("train rows.jsonl --label y --text text --linear -o m.nb").err
    assert "learned 3 rows" in said
    assert nbfast.load("m.nb").class_count_.tolist() == [2, 1]


def test_a_model_of_a_matrix_has_the_numbers_of_its_columns_as_labels(command):
    matrix = [[int("ship" in tags), int("=bill" in tags)] for tags in TAGS]
    nbfast.LinearClassifier().fit(TEXTS, matrix).save("m.nb")
    cells = predicted(command("predict m.nb rows.csv --text body"))
    assert [sorted(cell.split("|")) for cell in cells[:4]] == [["0"], ["1"], ["0", "1"], [""]]
    Path("new.csv").write_text("text,label\n" + "late parcel refund invoice,0|1\n" * 4)
    assert json.loads(command("evaluate m.nb new.csv --json").out)["micro_f1"] == 1
    rows = ({"text": text, "label": row} for text, row in zip(TEXTS, matrix, strict=True))
    Path("matrix.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    assert json.loads(command("evaluate m.nb matrix.jsonl --json").out)["micro_f1"] == 1
    assert "4 rows" in command("calibrate m.nb new.csv").err
    assert nbfast.load("m.nb").report_.micro_f1 == 1


@pytest.mark.parametrize("spell", [repr, json.dumps])
def test_a_list_written_as_text_is_not_split(command, spell):
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([("body", "tags"), *zip(TEXTS, map(spell, TAGS), strict=True)])
    train = "train rows.csv --label tags --text body --linear -o m.nb"
    said = command(f"{train} --label-separator ,", 1).err
    assert "line 2" in said
    assert "is a list written as text" in said
    assert "counts as one label" in command(train).err


def test_a_wrong_separator_is_pointed_out(command):
    assert "--label-separator ';'" in command(TAG.replace(";", "|")).err
    assert "counts as one label" not in command(TAG).err


def test_a_matrix_of_two_columns_is_evaluated_as_it_was_learned(command):
    rows = [{"text": "late parcel", "y": [1, 0]}, {"text": "refund invoice", "y": [0, 1]}] * 10
    Path("matrix.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command("train matrix.jsonl --label y --text text --linear -o matrix.nb")
    found = json.loads(command("evaluate matrix.nb matrix.jsonl --json").out)
    assert [each["rows"] for each in found["per_class"]] == [10, 10]
