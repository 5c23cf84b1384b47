"""What ``nbfast train`` is asked for, and the flags that do not go together."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import click
from click import UsageError

from nbfast import LinearClassifier, TableClassifier, TextClassifier
from nbfast._linear.options import KINDS as LINEAR_KINDS
from nbfast._terms.schema import KINDS

ALL_KINDS = tuple(dict.fromkeys((*LINEAR_KINDS, *KINDS)))
#: The options that are for one label to a row.
ONE_LABEL = ("priors", "class_weight", "costs")


class Plan(NamedTuple):
    label: str
    #: The column of a text model.
    text: str | None
    #: For a table: the kinds that were given, and whether its other columns are used too.
    columns: dict[str, str]
    others: bool
    #: The library's options that were given.
    options: dict[str, Any]
    decimal: str | None
    linear: bool
    separator: str | None


def flag(option: str) -> str:
    return "--cost" if option == "costs" else f"--{option.replace('_', '-')}"


def given_kinds(ignored: Sequence[str], pairs: Iterable[str], linear: bool) -> dict[str, str]:
    columns = dict.fromkeys(ignored, "ignore")
    for name, _, kind in (pair.rpartition("=") for pair in pairs):
        if kind in LINEAR_KINDS and kind not in KINDS and not linear:
            raise UsageError(f"the kind {kind} is for --linear; without it, give density")
        columns[name] = click.Choice(LINEAR_KINDS if linear else KINDS)(kind)
    return columns


def check(plan: Plan, tune: bool) -> None:
    """Refuse a flag that the classifier has no option for, or whose value is wrong."""
    given = ["tune"] * tune + sorted(plan.options) + ["label_separator"] * bool(plan.separator)
    of_linear = {*LinearClassifier().get_params(), "label_separator"}
    of_text = {*TextClassifier().get_params(), "tune"}
    for name in given:
        if plan.linear and name not in of_linear:
            raise UsageError(f"{flag(name)} is for Naive Bayes, and does not go with --linear")
        if not plan.linear and name not in of_text:
            raise UsageError(f"{flag(name)} needs --linear")
        if not (plan.linear or plan.text or name in TableClassifier().get_params()):
            raise UsageError(f"{flag(name)} is for text models; give one --text COLUMN")
    if plan.label in (plan.text, *plan.columns):
        raise UsageError(f"{plan.label!r} is the label, so it cannot be the text or have a kind")
    try:
        (LinearClassifier if plan.linear else TextClassifier)(**plan.options).tokenize("")
    except ValueError as error:
        raise UsageError(str(error)) from None
