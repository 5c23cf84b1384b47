"""Why a row got its label."""

from typing import NamedTuple

from nbfast._values.labels import Label

#: The most contributions that are shown one by one.
_SHOWN = 20


class Explanation(NamedTuple):
    """`baseline` and the `contributions` sum to ``ln P(label) - ln P(runner_up)``."""

    #: What ``predict`` says.
    label: Label
    #: The likeliest other class. None if there is no other.
    runner_up: Label | None
    #: What does not come from the row's features: the priors and, for Bernoulli, absent features.
    baseline: float
    #: Each known feature and its log-odds, the weightiest first.
    contributions: list[tuple[str, float]]

    def _title(self) -> str:
        if self.runner_up is None:
            return f"{_printable(self.label)}, the only class"
        return f"{_printable(self.label)} rather than {_printable(self.runner_up)}"

    def _rows(self) -> list[tuple[str, str]]:
        rows = [(_printable(feature), odds) for feature, odds in self.contributions[:_SHOWN]]
        if rest := self.contributions[_SHOWN:]:
            rows.append((f"({len(rest)} more)", sum(odds for _, odds in rest)))
        rows.append(("(baseline)", self.baseline))
        rows.append(("(total)", sum(odds for _, odds in rows)))
        return [(f"{odds:+.3f}", feature) for feature, odds in rows]

    def __repr__(self) -> str:
        rows = [("log-odds", "feature"), *self._rows()]
        width = max(len(odds) for odds, _ in rows)
        return "\n".join([self._title(), *(f"{odds:>{width}}  {name}" for odds, name in rows)])

    def _repr_html_(self) -> str:
        from html import escape

        rows = "".join(
            f'<tr><td>{odds}</td><td style="text-align: left">{escape(feature)}</td></tr>'
            for odds, feature in self._rows()
        )
        # The classes keep a notebook from typesetting what lies between two dollar signs.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{escape(self._title())}</caption>"
            f'<tr><th>log-odds</th><th style="text-align: left">feature</th></tr>{rows}</table>'
        )


def _printable(value: object) -> str:
    """Quoted if it has control characters, or spaces that would not be seen."""
    text = str(value)
    return text if text.isprintable() and text == text.strip() and text else repr(text)
