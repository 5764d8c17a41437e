"""The best paths through a lattice: arcs between numbered points, each with some tokens and a score.

score(path) = sum over its arcs of (the arc's score + log10 P(the arc's tokens | the tokens before them))
"""

from typing import Any, NamedTuple

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.search.beam import FIELDS, NONE, Beam, Index, clear, copy, enlarged, new_beam, new_index, prune, slot_of
from dirigram.search.steps import Steps, hashed, new_steps, step

_PATH = np.dtype([*FIELDS, ("parent", np.int64), ("arc", np.int64)])


class Lattice(NamedTuple):
    """Arcs in the order of their ends. Paths lead from point 0 to the last."""

    arriving: np.ndarray  # the arcs that end at point p are arriving[p] : arriving[p + 1]
    origins: np.ndarray  # the point where each starts
    scores: np.ndarray
    bounds: np.ndarray  # arc a has the tokens bounds[a] : bounds[a + 1]
    ids: np.ndarray  # each token's id in the model
    names: np.ndarray  # a number for each token's spelling, which tells unknown words apart


def best_arcs(
    predictor: Any, state: tuple[int, ...], lattice: Lattice, count: int, width: int
) -> list[tuple[list[int], float]]:
    """The arcs and scores of the best `count` paths that differ in their tokens. `width` paths leave each point."""
    points, room = len(lattice.arriving) - 1, width * int(np.diff(lattice.arriving).max()) + 1
    paths, candidates = new_beam(_PATH, 4 * width, state), new_beam(_PATH, room, state)
    steps, index = new_steps(predictor), new_index(room)
    reaching = np.zeros(points + 1, np.int64)
    reaching[1] = point = 1
    while (point := _search(lattice, steps, paths, reaching, candidates, index, point, count, width)) < points:
        paths = Beam(*(enlarged(array, 2 * len(array)) for array in paths))
    parents, arcs, scores = (paths.hypotheses[field] for field in ("parent", "arc", "score"))
    found = []
    for last in range(reaching[-2], reaching[-1])[:count]:
        row, taken = last, []
        while row:
            taken.append(arcs.item(row))
            row = parents.item(row)
        found.append((taken[::-1], scores.item(last)))
    return found


@kernel(_nrt=False)
def _search(
    lattice: Lattice,
    steps: Steps,
    paths: Beam,
    reaching: np.ndarray,
    candidates: Beam,
    index: Index,
    first: int,
    count: int,
    width: int,
) -> int:
    """Fill in the paths to each point p from `first` on, as rows reaching[p] : reaching[p + 1], while there is room."""
    for point in range(first, len(reaching) - 1):
        if reaching[point] + width > len(paths.hypotheses):
            return point
        arcs, most, size = range(lattice.arriving[point], lattice.arriving[point + 1]), 0, 0
        for arc in arcs:
            most += reaching[lattice.origins[arc] + 1] - reaching[lattice.origins[arc]]
        mask = clear(index, most)
        for arc in arcs:
            for row in range(reaching[lattice.origins[arc]], reaching[lattice.origins[arc] + 1]):
                path = copy(paths, row, candidates, size)
                path.parent, path.arc = row, arc
                path.score += lattice.scores[arc]
                for token in range(lattice.bounds[arc], lattice.bounds[arc + 1]):
                    path.score += step(steps, path, candidates.states[size], lattice.ids[token])
                    path.text = hashed(path.text, lattice.names[token])
                path.future = path.context
                slot = slot_of(index, mask, path.text)
                if index.values[slot] == NONE:
                    index.values[slot] = size
                    size += 1
                elif path.score > candidates.hypotheses[index.values[slot]].score:
                    copy(candidates, size, candidates, index.values[slot])
        kept = prune(candidates.hypotheses, size, index, -np.inf, width, count, 0)
        for rank in range(kept):
            copy(candidates, index.ranking[rank], paths, reaching[point] + rank)
        reaching[point + 1] = reaching[point] + kept
    return len(reaching) - 1
