"""The limits that Python enforces. ``docs/reference.md`` lists them with the core's."""

MAX_CLASSES = 1_000_000
MAX_NGRAM = 32
MAX_BUCKETS = 2**31 - 1
MAX_JOBS = 1024
#: Of ``alpha`` and of a class weight, so that no product of them and a count leaves a float.
MIN_SCALE, MAX_SCALE = 1e-100, 1e100
#: Counts are multiples of 2**-64. A smaller total sample weight would be mostly rounding.
MIN_TOTAL_WEIGHT = 1e-9
MAX_COUNT = 2**64
#: The most occupied bins in the histogram of a density column. The core has the same limit.
MAX_BINS = 2048
