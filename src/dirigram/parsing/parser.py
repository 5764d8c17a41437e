"""The constituency parser that users hold."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.saved_model import SavedModel
from dirigram.formats.trees import Tree, Treebank, read_stripped
from dirigram.lm.checks import whole_number
from dirigram.parsing.decoding import MAX_LENGTH, Decoder
from dirigram.parsing.generation import Children, sample_tree
from dirigram.parsing.model import Model, model_from_tree
from dirigram.parsing.scoring import BracketScores, score_brackets
from dirigram.parsing.training import train_model
from dirigram.progress import progress
from dirigram.text.sentences import sentence_tokens
from dirigram.text.tokenizers import Tokenizer
from dirigram.threads import parallel_map

Sentence = str | Iterable[str]

THRESHOLD = 3e-5
_SENTENCES_PER_TASK = 16
_DRAWS_PER_TREE = 1000


class Parser(SavedModel):
    """A probabilistic context-free grammar with Dirichlet priors, learned from a treebank. Immutable."""

    kind = "parser"

    def __init__(self, model: Model) -> None:
        """Use `Parser.train` or `Parser.load`."""
        self._model, self._decoder = model, Decoder(model)
        self._generative = model.grammars[1:] or model.grammars

    @classmethod
    def train(
        cls,
        treebank: Treebank,
        *,
        latent: int = 4,
        subcategories: int = 32,
        concentration: float = 1.0,
        seed: int = 0,
        encoding: str = "utf-8",
    ) -> Parser:
        """Learn from a file of bracketed trees, or from an iterable of `Path`s, trees or bracketed strings.

        One grammar conditions on grandparent and sibling. `latent` more each split every symbol into `subcategories`.
        `concentration` is the α of the priors on rules.
        """
        whole_number("latent", latent, 0, 32)
        whole_number("seed", seed, 0)
        if not isinstance(subcategories, Integral) or subcategories not in (4, 8, 16, 32, 64):
            raise InputError(f"subcategories must be 4, 8, 16, 32 or 64, not {subcategories!r}")
        if not isinstance(concentration, Real) or not 1e-3 <= concentration <= 1e6:
            raise InputError(f"concentration must be a number from 0.001 to 1e6, not {concentration!r}")
        return cls(train_model(read_stripped(treebank, encoding), latent, subcategories, concentration, seed))

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return cls(model_from_tree(parts))

    def _parts(self) -> dict[str, Any]:
        return self._model.to_tree()

    def info(self) -> dict[str, Any]:
        """Facts about the model, as JSON values."""
        backbone = self._model.backbone
        sizes = {"symbols": len(backbone.symbols), "latent": len(self._model.grammars) - 1}
        return {"kind": self.kind, "tags": list(backbone.tags), **sizes}

    def parse(self, sentence: Sentence, *, threshold: float = THRESHOLD) -> Tree:
        """The best tree of a string, which is split at whitespace, or of a list of tokens.

        Edges with a posterior below `threshold` are pruned. Past 250 words the tree is flat, under a FLAT node.
        """
        return self.parse_batch([sentence], threshold=threshold)[0]

    def parse_batch(self, sentences: Iterable[Sentence], *, threshold: float = THRESHOLD) -> list[Tree]:
        """The best tree of each sentence, on all cores."""
        if isinstance(sentences, str | os.PathLike):
            raise InputError("parse_batch takes a list of sentences; use parse for one")
        return list(self._parse_all(map(_tokens, sentences), threshold))

    def score(self, sentence: Sentence, *, threshold: float | None = None) -> float:
        """The log10 probability of the sentence, summed over the trees that `threshold` keeps. 0 keeps them all.

        The default is 1e-7, or more where a long sentence needs it.
        """
        if threshold is not None:
            _check_threshold(threshold)
        return self._decoder.log_probability(_tokens(sentence), self._generative, threshold) / math.log(10)

    def children(
        self, parent: str, k: int = 10, *, grandparent: str | None = None
    ) -> list[tuple[tuple[str, ...], float]]:
        """The `k` most probable sequences of children, as [(labels, probability), ...]."""
        whole_number("k", k, 1, 1000)
        return Children(self._model, parent, grandparent).most_probable(k)

    def rule_prob(self, parent: str, children: Sentence, *, grandparent: str | None = None) -> float:
        """The posterior probability that `parent` has just these children, such as "DT NN". They need not be seen."""
        return Children(self._model, parent, grandparent).probability(_tokens(children))

    def sample(self, n: int = 1, *, seed: int | None = None, max_length: int = MAX_LENGTH) -> list[Tree]:
        """Trees drawn from the distribution that `score` sums, given that they have at most `max_length` words."""
        whole_number("n", n, 0)
        whole_number("max_length", max_length, 1, 10_000)
        if seed is not None:
            whole_number("seed", seed, 0)
        random = np.random.default_rng(seed)

        def draw() -> Tree:
            for _ in range(_DRAWS_PER_TREE):
                grammar = self._generative[random.integers(len(self._generative))]
                if tree := sample_tree(self._model, grammar, random, max_length):
                    return tree
            raise InputError(f"{_DRAWS_PER_TREE} draws gave no tree of up to {max_length} words; raise max_length")

        return [draw() for _ in range(n)]

    def evaluate(
        self, gold: Treebank, *, max_length: int | None = None, threshold: float = THRESHOLD, encoding: str = "utf-8"
    ) -> BracketScores:
        """Parse the gold trees' words and score the brackets as evalb does. `max_length` counts punctuation."""
        trees = read_stripped(gold, encoding)
        kept = trees
        if max_length is not None:
            whole_number("max_length", max_length, 1)
            if not (kept := [tree for tree in trees if len(tree.pos()) <= max_length]):
                raise InputError(f"no gold tree has {max_length} words or fewer; raise max_length")
        parsed = self._parse_all(map(Tree.leaves, kept), threshold)
        parsed = progress(parsed, description="parsing", total=len(kept), unit=" sentences")
        return score_brackets(kept, parsed, skipped=len(trees) - len(kept))

    def _parse_all(self, sentences: Iterator[Sequence[str]], threshold: float) -> Iterator[Tree]:
        _check_threshold(threshold)
        tasks = iter(lambda: list(islice(sentences, _SENTENCES_PER_TASK)), [])
        for trees in parallel_map(lambda task: self._decoder.parse(task, threshold), tasks):
            yield from trees

    def __repr__(self) -> str:
        backbone, latent = self._model.backbone, len(self._model.grammars) - 1
        return f"<Parser: {len(backbone.seen):,} binary and unary rules, {len(backbone.tags)} tags, latent={latent}>"


def _tokens(sentence: Sentence) -> Sequence[str]:
    tokens = Tokenizer().split(sentence) if isinstance(sentence, str) else sentence_tokens(sentence, Tokenizer())
    if not tokens:
        raise InputError("an empty sentence has no tree")
    return tokens


def _check_threshold(threshold: float) -> None:
    if not isinstance(threshold, Real) or not 0 <= threshold < 1:
        raise InputError(f"threshold is a posterior probability, at least 0 and below 1, not {threshold!r}")
