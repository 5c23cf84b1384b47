"""The formats of files, and how their names tell them."""

import os

READ = ("csv", "tsv", "jsonl", "parquet", "lines", "fasttext")
WRITTEN = READ[:4]

_ALIASES = {"tab": "tsv", "ndjson": "jsonl", "json": "jsonl", "pq": "parquet"}


def format_of(path: str) -> str | None:
    suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1][1:]
    return suffix if suffix in WRITTEN else _ALIASES.get(suffix)
