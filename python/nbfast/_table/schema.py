"""How the columns of a table are read, counted and scored."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbfast import _backend
from nbfast._decision import LiveOptions
from nbfast._input.cells import as_cell
from nbfast._input.tables import Name, Table, naming_column
from nbfast._schema import LeftOut, Schema
from nbfast._table.counts import TableCounts
from nbfast._table.density import Histogram
from nbfast._table.gaussian import Moments
from nbfast._table.infer import infer_kind
from nbfast._text.classifier import TextClassifier
from nbfast._text.normalize import as_str
from nbfast._text.options import TextOptions
from nbfast._text.schema import TextSchema
from nbfast._top_features import FeatureCounts, readable
from nbfast._tuning.sample import Batch, Sample

if TYPE_CHECKING:
    from nbfast._native import Cells, TableScorer

_DEFAULT_TEXT = TextOptions.check(TextClassifier().get_params())
#: For documents that are one category each.
_CATEGORIES = _DEFAULT_TEXT._replace(tokenizer=str.split)

KINDS = ("gaussian", "density", "categorical", "text", "ignore")


class ColumnSpec(NamedTuple):
    kind: str
    #: For text. A categorical column has one too, for deriving its weights as multinomial text.
    text: TextSchema | None = None
    #: In place of the table's, for a column that was given as a classifier.
    alpha: float | None = None

    @classmethod
    def of_kind(cls, kind: str) -> "ColumnSpec":
        return cls(kind, TextSchema(_DEFAULT_TEXT) if kind in ("text", "categorical") else None)

    def difference(self, other: "ColumnSpec") -> str | None:
        if self.kind != other.kind:
            return f"{self.kind!r} and {other.kind!r}"
        return self.text.difference(other.text) if self.text and other.text else None


_IGNORED = ColumnSpec("ignore")


class TableSchema(Schema):
    """Until `resolve` has seen rows, it knows only the kinds that the user gave."""

    def __init__(
        self,
        given: dict[Name, ColumnSpec],
        columns: dict[Name, ColumnSpec] | None = None,
        by_place: bool = False,
    ) -> None:
        self.given, self.columns = given, columns
        #: Whether it was settled on an array, whose columns have only places.
        self.by_place = by_place
        self.used = {name: spec for name, spec in (columns or {}).items() if spec.kind != "ignore"}
        self._texts = {name: spec.text for name, spec in (columns or given).items() if spec.text}
        self.needs_idf = any(text.needs_idf for text in self._texts.values())

    def tokenizers(self) -> Mapping[Any, Callable[[str], Any]]:
        return {name: text.tokenize for name, text in self._texts.items() if text.tokenize}

    def difference(self, other: Self) -> str | None:
        for name in {**self.given, **other.given}:
            # Naming the kind that was inferred changes nothing.
            ours, theirs = (
                (self.columns or {}).get(name, self.given.get(name)),
                other.given.get(name),
            )
            if not ours or not theirs or ours.difference(theirs) or ours.alpha != theirs.alpha:
                return f"columns[{name!r}]"
        return None

    def conflict(self, other: Self) -> str | None:
        for name in {**self.used, **other.used}:
            ours, theirs = (schema.used.get(name, _IGNORED) for schema in (self, other))
            if difference := ours.difference(theirs):
                return f"column {name!r} ({difference})"
        return None

    def open(self, X: object) -> Table:
        table = Table(X)
        piece, width = table.piece, len(self.columns or ())
        if self.by_place and piece and piece.by_place and len(piece.names) != width:
            raise ValueError(f"X has {len(piece.names)} columns, but the model has {width}")
        return table

    def resolve(self, rows: Table) -> "TableSchema | None":
        if self.columns is not None:
            return self
        if (piece := rows.piece) is None or piece.rows == 0:
            return None
        for name, spec in self.given.items():
            if name not in piece.names and spec.kind != "ignore":
                raise ValueError(f"columns names {name!r}, but X has {piece.names!r:.300}")
        columns = {
            name: self.given.get(name) or ColumnSpec.of_kind(infer_kind(name, piece.open(name)))
            for name in piece.checked_names()
        }
        schema = TableSchema(self.given, columns, piece.by_place)
        if not schema.used:
            raise ValueError(
                f"no column is left to learn from: {list(columns)!r:.300} are ignored, or hold "
                "ids, dates or nothing; give one a kind with columns="
            )
        return schema

    def read(self, rows: Table, limit: int | None = None) -> list["Cells"]:
        first_row = rows.position
        batch = rows.read(list(self.used), limit)
        for place, (cells, (name, spec)) in enumerate(zip(batch, self.used.items(), strict=False)):
            if spec.kind == "categorical":
                continue
            if (row := cells.find(spec.kind != "text")) is not None:
                found = "a number" if spec.kind == "text" else "a string"
                raise TypeError(
                    f"column {name!r} is of the kind {spec.kind!r}, but row {first_row + row} has "
                    f"{found}; convert the column, and give a missing value as None or NaN"
                )
            if spec.text and spec.text.tokenize:
                tokens = [
                    None if text is None else spec.text.document(text, row)
                    for row, text in enumerate(cells.values(list(range(len(cells)))), first_row)
                ]
                batch[place] = _backend.engine.Cells(tokens, first_row, as_cell)
        return batch

    def check_one(self, x: object) -> None:
        if not isinstance(x, Mapping | list | tuple | np.ndarray):
            raise TypeError(
                f"a row is a dict from column names to values, not a {type(x).__name__}"
            )

    def count(
        self,
        batch: list["Cells"],
        codes: NDArray[np.uint32],
        places: list[int],
        class_count: int,
        weights: NDArray[np.float64] | None,
        idf: dict[Name, Any] | None,
        n_jobs: int | None,
    ) -> TableCounts:
        plans = [
            (self._texts[name].analyzer, (idf or {}).get(name))
            if spec.kind == "text"
            else spec.kind
            for name, spec in self.used.items()
        ]
        engine = _backend.engine
        batch = batch or [engine.Cells([], 0, as_cell)] * len(plans)
        totals, all_counts = engine.count_table(
            batch, plans, codes, places, class_count, weights, n_jobs
        )
        columns = {}
        for (name, spec), counts in zip(self.used.items(), all_counts, strict=True):
            if spec.kind == "density":
                counts = Histogram(counts[0], counts[1], class_count)
            elif spec.kind == "gaussian":
                with naming_column(name):
                    counts = Moments(counts)
            columns[name] = counts
        return TableCounts(totals, columns)

    def idf(self, counts: TableCounts) -> dict[Name, Any]:
        texts = self._texts.items()
        return {name: text.idf(counts.columns[name]) for name, text in texts if text.needs_idf}

    def finish_fit(self, counts: TableCounts) -> None:
        for name in self._texts:
            counts.columns[name].shrink_to_fit()

    def check_additive(self, call: str) -> None:
        for text in self._texts.values():
            text.check_additive(call)

    def scorer(
        self,
        counts: TableCounts,
        live: LiveOptions,
        scales: list[float] | None,
        priors: list[float],
    ) -> "TableScorer":
        terms: list[Any] = []
        for name, spec in self.used.items():
            if spec.text is None:
                terms.append(counts.distribution(name, live.alpha).term())
            else:
                own = live._replace(alpha=spec.alpha or live.alpha)
                terms.append(
                    (spec.kind, spec.text.scorer(counts.columns[name].copy(), own, scales, None))
                )
        return _backend.engine.TableScorer(terms, priors, live.n_jobs)

    def read_to_sample(self, rows: Table, n_jobs: int | None) -> Batch:
        batch = self.read(rows)
        every = list(range(len(batch[0]) if batch else 0))

        def take(places: list[int]) -> list[Any]:
            return list(zip(*(cells.values(places) for cells in batch), strict=True))

        prints = []
        for cells, spec in zip(batch, self.used.values(), strict=False):
            if spec.text and spec.kind == "text":
                texts = cells.values(every)
                found = spec.text.corpus(texts, n_jobs).fingerprints(n_jobs)
                # A missing cell is no copy of a text that has no features.
                prints.append(found + np.array([text is None for text in texts]))
        return Batch(len(every), take, prints)

    def left_out(
        self, counts: TableCounts, sample: Sample, live: LiveOptions, scales: list[float] | None
    ) -> LeftOut:
        size, texts = len(sample.rows), 0
        scores, known = np.zeros((size, len(counts.class_weights()))), np.zeros(size)
        columns = zip(*sample.rows, strict=True)
        for (name, spec), column in zip(self.used.items(), columns, strict=True):
            (rows,) = np.nonzero([value is not None for value in column])
            values, texts = [column[row] for row in rows.tolist()], texts + (spec.kind == "text")
            if not values:
                continue
            if spec.text is None:
                labelled = np.array(values, float), sample.classes[rows], sample.weights[rows]
                scores[rows] += counts.left_out(name, live.alpha, *labelled)
                known[rows] += 1
                continue
            if spec.kind == "text":
                schema, (copies, places) = spec.text, sample.copies(texts - 1, rows)
            else:
                schema, (copies, places) = TextSchema(_CATEGORIES), sample.singly(rows)
                categories = _backend.engine.Cells(values, 0, as_cell).categories()
                values = [b"%s\xff" % category for category in categories]
            corpus, alphas = schema.corpus(values, live.n_jobs), [spec.alpha or live.alpha]
            with naming_column(name):
                terms, found = schema.without(
                    counts.columns[name], corpus, copies, alphas, scales, live.n_jobs
                )
            scores[rows] += terms[places, 0]
            known[rows] += found[places]
        return LeftOut(scores, known, sample.singly(np.arange(size))[0])

    def contributions(
        self, scorer: "TableScorer", x: Any, first: int, second: int
    ) -> list[tuple[str, float]]:
        batch, found = self.read(self.open([x])), []
        by_column = zip(batch, scorer.contributions(batch, first, second), strict=True)
        for (name, spec), (cells, terms) in zip(self.used.items(), by_column, strict=True):
            if (value := cells.values([0])[0]) is None:
                continue
            if spec.text and spec.kind == "text":
                features = spec.text.analyzer.features(value)
            else:
                features = [readable(as_str(cells.categories()[0] or b""))]
            pairs = zip(features, terms, strict=True)
            found += [(f"{name}: {feature}", odds) for feature, odds in pairs if odds is not None]
        return found

    def feature_counts(self, counts: TableCounts, live: LiveOptions) -> Iterator[FeatureCounts]:
        for name, spec in self.used.items():
            with naming_column(name):
                if spec.text:
                    yield from spec.text.feature_counts(counts.columns[name], live, f"{name}: ")
                else:
                    yield counts.ranges(name, live.alpha)
