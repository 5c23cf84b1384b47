"""What the engine's linear solver is asked to do."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Candidate(NamedTuple):
    """Options to learn with."""

    C: float
    #: The share of each feature's scale that Bayes scaling sets, from 0 to 1.
    scaling: float


class Problem(NamedTuple):
    #: The classes of all rows, of which a row may have several or none; and where each row's start,
    #: and then where the last row's end.
    classes: NDArray[np.uint32]
    class_starts: NDArray[np.uint32]
    #: The classes below this are learned.
    class_count: int
    #: By row: its sample weight, and its fold.
    weights: NDArray[np.float32]
    folds: NDArray[np.uint8]
    #: Each fold below this is held out in turn, to score those of its rows that are ``scored``.
    fold_count: int
    scored: NDArray[np.uint32]
    #: Each is tried with each of those folds held out.
    candidates: list[Candidate]
    #: Whether each candidate also learns all rows, and gives its weights.
    wants_weights: bool
    #: The rows in the order that they are visited: a few passes over all, each one shuffled.
    visits: NDArray[np.uint32]
    #: The most weights that a class keeps.
    most_weights: int
    #: The step at the last visit, to which it falls from 1.
    #: Smaller steps keep the last rows from swaying the weights.
    last_step: float = 0.5
    #: The bias is the weight of a feature that is 1 in every row, and has this scale. At 1, as in
    #: scikit-learn, it swings so widely that twice the passes are needed.
    bias_scale: float = 0.1
    #: A weight is dropped if it is under this share of the largest of its class. That is most of
    #: them, and costs under 0.1 points of accuracy.
    negligible: float = 1 / 128
