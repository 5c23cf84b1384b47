"""Route support tickets to a team, from nine made-up examples."""

import csv
from pathlib import Path

import nbfast

NEW = [
    "Where is my parcel? The delivery is late",
    "Please refund the amount on this invoice",
    "I cannot reset my password",
]


def main() -> None:
    with open(Path(__file__).with_name("tickets.csv"), encoding="utf-8", newline="") as file:
        tickets = list(csv.DictReader(file))
    texts, teams = [row["body"] for row in tickets], [row["team"] for row in tickets]
    model = nbfast.TextClassifier().fit(texts, teams)
    print(f"Learned {len(texts)} tickets on the {nbfast.backend()} backend.\n")
    for text, team, odds in zip(NEW, model.predict(NEW), model.predict_proba(NEW), strict=True):
        print(f"{team:<9} {odds.max():.0%}  {text}")


if __name__ == "__main__":
    main()
