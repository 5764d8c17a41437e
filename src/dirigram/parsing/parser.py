"""The constituency parser that users hold."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.container import read_model, refusing_damage, write_model
from dirigram.formats.trees import Tree, Treebank, read_stripped
from dirigram.parsing.decoding import MAX_LENGTH, Decoder
from dirigram.parsing.generation import Children, sample_tree
from dirigram.parsing.model import Model, model_from_tree
from dirigram.parsing.scoring import BracketScores, score_brackets
from dirigram.progress import progress
from dirigram.text.files import check_readable
from dirigram.text.sentences import sentence_tokens
from dirigram.text.tokenizers import Tokenizer
from dirigram.threads import parallel_map

Sentence = str | Iterable[str]

THRESHOLD = 3e-5
_SENTENCES_PER_TASK = 16
_DRAWS_PER_TREE = 1000


class Parser:
    """A probabilistic context-free grammar with Dirichlet priors, learned from a treebank. Immutable."""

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
        from dirigram.parsing.training import train_model

        _check_whole("latent", latent, 0, 32)
        _check_whole("seed", seed, 0)
        if not isinstance(subcategories, Integral) or subcategories not in (4, 8, 16, 32, 64):
            raise InputError(f"subcategories must be 4, 8, 16, 32 or 64, not {subcategories!r}")
        if not isinstance(concentration, Real) or not 1e-3 <= concentration <= 1e6:
            raise InputError(f"concentration must be a number from 0.001 to 1e6, not {concentration!r}")
        return cls(train_model(read_stripped(treebank, encoding), latent, subcategories, concentration, seed))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Parser:
        """Read a `.dgm` file that holds a parser."""
        check_readable(path)
        tree = read_model(path)
        if tree["kind"] != "parser":
            raise InputError(f"{path} holds a {tree['kind']!r} model, not a parser")
        with refusing_damage(path):
            return cls(model_from_tree(tree))

    def info(self) -> dict[str, Any]:
        """Facts about the model, as JSON values."""
        backbone = self._model.backbone
        sizes = {"symbols": len(backbone.symbols), "latent": len(self._model.grammars) - 1}
        return {"kind": "parser", "tags": list(backbone.tags), **sizes}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.dgm` file."""
        if not os.fspath(path).lower().endswith(".dgm"):
            raise InputError(f"a parser is saved as a .dgm file, not as {os.fspath(path)!r}")
        write_model(path, self._model.to_tree())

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
        _check_whole("k", k, 1, 1000)
        return Children(self._model, parent, grandparent).most_probable(k)

    def rule_prob(self, parent: str, children: Sentence, *, grandparent: str | None = None) -> float:
        """The posterior probability that `parent` has just these children, such as "DT NN". They need not be seen."""
        return Children(self._model, parent, grandparent).probability(_tokens(children))

    def sample(self, n: int = 1, *, seed: int | None = None, max_length: int = MAX_LENGTH) -> list[Tree]:
        """Trees drawn from the distribution that `score` sums, given that they have at most `max_length` words."""
        _check_whole("n", n, 0)
        _check_whole("max_length", max_length, 1, 10_000)
        if seed is not None:
            _check_whole("seed", seed, 0)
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
            _check_whole("max_length", max_length, 1)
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

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (self._model.to_tree(),)

    def __repr__(self) -> str:
        backbone, latent = self._model.backbone, len(self._model.grammars) - 1
        return f"<Parser: {len(backbone.seen):,} binary and unary rules, {len(backbone.tags)} tags, latent={latent}>"


def _restore(tree: dict[str, object]) -> Parser:
    return Parser(model_from_tree(tree))


def _tokens(sentence: Sentence) -> Sequence[str]:
    tokens = Tokenizer().split(sentence) if isinstance(sentence, str) else sentence_tokens(sentence, Tokenizer())
    if not tokens:
        raise InputError("an empty sentence has no tree")
    return tokens


def _check_whole(name: str, value: int, lowest: int, highest: float = math.inf) -> None:
    if not isinstance(value, Integral) or not lowest <= value <= highest:
        allowed = f"of {lowest} or more" if highest == math.inf else f"from {lowest} to {highest}"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r}")


def _check_threshold(threshold: float) -> None:
    if not isinstance(threshold, Real) or not 0 <= threshold < 1:
        raise InputError(f"threshold is a posterior probability, at least 0 and below 1, not {threshold!r}")
