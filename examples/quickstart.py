"""Route support tickets to a team, from nine made-up examples."""

import nbfast

TICKETS = [
    ("My parcel is a week late", "shipping"),
    ("The tracking page says delivered but no parcel came", "shipping"),
    ("Can you change the delivery address of my order?", "shipping"),
    ("I was charged twice, please refund one payment", "billing"),
    ("The invoice shows the wrong amount", "billing"),
    ("My card was charged after I cancelled", "billing"),
    ("I forgot my password and cannot log in", "account"),
    ("How do I change the email on my account?", "account"),
    ("The password reset link has expired", "account"),
]
NEW = [
    "Where is my parcel? The delivery is late",
    "Please refund the amount on this invoice",
    "I cannot reset my password",
]


def main() -> None:
    texts, teams = zip(*TICKETS, strict=True)
    model = nbfast.TextClassifier().fit(texts, teams)
    print(f"Learned {len(texts)} tickets on the {nbfast.backend()} backend.\n")
    for text, team, odds in zip(NEW, model.predict(NEW), model.predict_proba(NEW), strict=True):
        print(f"{team:<9} {odds.max():.0%}  {text}")


if __name__ == "__main__":
    main()
