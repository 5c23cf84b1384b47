"""Why a row got its label."""

from typing import NamedTuple

from nbfast._fitted.display import aligned, html_table, printable
from nbfast._values.labels import Label

#: The most contributions that are shown one by one.
_SHOWN = 20


class Explanation(NamedTuple):
    """`baseline` and the `contributions` sum to ``ln P(label) - ln P(runner_up)``."""

    #: What ``predict`` says, unless another label was asked about.
    label: Label
    #: The likeliest other class. None if there is no other. With several labels to a row, it is
    #: "not" and the label.
    runner_up: Label | None
    #: What does not come from the row's features: the priors and, for Bernoulli, absent features.
    baseline: float
    #: Each known feature and its log-odds, the weightiest first.
    contributions: list[tuple[str, float]]

    def _title(self) -> str:
        if self.runner_up is None:
            return f"{printable(self.label)}, the only class"
        return f"{printable(self.label)} rather than {printable(self.runner_up)}"

    def _table(self) -> list[list[str]]:
        rows = [(printable(feature), odds) for feature, odds in self.contributions[:_SHOWN]]
        if rest := self.contributions[_SHOWN:]:
            rows.append((f"({len(rest)} more)", sum(odds for _, odds in rest)))
        rows.append(("(baseline)", self.baseline))
        rows.append(("(total)", sum(odds for _, odds in rows)))
        return [["log-odds", "feature"], *([f"{odds:+.3f}", feature] for feature, odds in rows)]

    def __repr__(self) -> str:
        return f"{self._title()}\n{aligned(self._table())}"

    def _repr_html_(self) -> str:
        return html_table(self._table(), self._title())
