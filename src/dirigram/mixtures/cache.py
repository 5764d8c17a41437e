"""The cache model: the counts of the tokens read so far (`seating.py`), weighed against the trained model.

There is a restaurant for each context of up to two tokens, and one for each word class. They are the components of a
gate (`gate.py`), which goes on learning as it reads.
"""

from collections.abc import Iterator

import numpy as np

from dirigram.mixtures.gate import BUCKETS, COMPONENTS, GateInputs, Tokens, mix
from dirigram.mixtures.seating import (
    AS_CONTEXT,
    CLASS_ROWS,
    COUNTS,
    FIRST_NODE,
    HAS_CLASSES,
    ORDER,
    SIZE,
    SURPRISE_ROWS,
    Seating,
    add_nodes,
    seat,
)
from dirigram.mixtures.snapshots import Snapshot, copy_nodes, heaviest, seat_nodes

HORIZON = 65_536  # tokens between two prunings
QUOTA = 16_384  # pruning keeps this many words, as many longer n-grams, and as many recent ones
MOST_KEPT = 7 * QUOTA + 4 * FIRST_NODE  # nodes, with the parents and the context
_MOST_NODES = MOST_KEPT + ORDER * HORIZON

_FIRST_WEIGHTS = (0.04, 0.04, 0.06, 0.025, 0.12, 0.07, 0.22)  # of the restaurants, where the trained model has 1
_RATE = 0.02  # of the gate's learning
_CHUNK = 4096  # tokens seated at a time


def default_gate(class_count: int) -> np.ndarray:
    """The gate before any learning: the more the restaurants have helped lately, the more they weigh."""
    gate = np.ones((CLASS_ROWS + class_count, COMPONENTS))
    gate[:BUCKETS, 1:] = np.outer((np.arange(1, BUCKETS + 1) / 7) ** 1.3, _FIRST_WEIGHTS)
    return gate


def _blank_snapshot(nodes: int, context: np.ndarray, last: np.ndarray, gate: np.ndarray) -> Snapshot:
    parent, word, word_class = np.zeros((3, nodes), np.uint32)
    counts, gate = np.zeros((nodes, AS_CONTEXT), np.float32), np.array(gate, np.float64, order="C")
    return Snapshot(parent, word, word_class, counts, np.array(context, np.uint32), last.copy(), gate)


class CacheModel:
    """The state of one text. Results do not depend on how its tokens are divided among calls."""

    def __init__(self, gate: np.ndarray, has_classes: bool) -> None:
        self.seating = Seating.blank(_MOST_NODES, len(gate) - CLASS_ROWS)
        self.seating.facts[HAS_CLASSES] = has_classes
        self._record = self.seating.record()
        self.address: int = self._record.ctypes.data
        self.gate, self._inputs = np.empty(gate.shape), GateInputs.blank(_CHUNK)
        self.empty = _blank_snapshot(
            FIRST_NODE, np.arange(FIRST_NODE), np.array([0.1, SURPRISE_ROWS, CLASS_ROWS]), gate
        )
        self.restore(self.empty)

    @property
    def room(self) -> int:
        """The tokens that can be read before the next pruning."""
        return HORIZON - self._held

    def restore(self, snapshot: Snapshot) -> None:
        """Begin again from a snapshot, which is `start` until the next pruning. The arrays stay where they are."""
        seating = self.seating
        seating.slots[:] = seating.counts[: COUNTS * seating.facts[SIZE]] = seating.class_counts[:] = 0
        seating.scale[:], seating.last[:], self.gate[:] = 1, snapshot.last, snapshot.gate
        seat_nodes(self.address, snapshot)
        self.start, self.context, self._held = snapshot, snapshot.context, 0

    def read(self, tokens: Tokens) -> np.ndarray:
        """Each token's probability, given the tokens before it."""
        probability = np.empty(len(tokens.word))
        done = 0
        for inputs in self.inputs(tokens):
            mix(self.gate, inputs, _RATE, probability[done : done + len(inputs.rows)])
            done += len(inputs.rows)
        return probability

    def inputs(self, tokens: Tokens) -> Iterator[GateInputs]:
        """Seat the tokens. Each piece of inputs is overwritten by the next."""
        start = 0
        while start < len(tokens.word):
            chunk = tokens.part(start, start + min(_CHUNK, self.room))
            yield self._seat(chunk)
            start += len(chunk.word)
            if not self.room:
                self._prune()

    def _prune(self) -> None:
        """Keep only the heaviest n-grams, which bounds memory."""
        nodes = heaviest(self.address, QUOTA, self.context)
        snapshot = _blank_snapshot(len(nodes), self.context, self.seating.last, self.gate)
        copy_nodes(self.address, nodes, snapshot)
        self.restore(snapshot)

    def _seat(self, tokens: Tokens) -> GateInputs:
        size = len(tokens.word)
        nodes = np.zeros((ORDER + 1, size + 1), np.uint32)
        nodes[:, 0] = self.context
        add_nodes(self.address, tokens.word, nodes)
        self.context = nodes[:, -1].copy()
        inputs = self._inputs.select(slice(size))
        seat(self.address, tokens, nodes, inputs)
        self._held += size
        return inputs
