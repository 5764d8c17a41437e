"""The constituency parser that users hold."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.formats.saved_model import SavedModel
from dirigram.formats.trees import Tree, Treebank, read_stripped
from dirigram.parsing.decoding import MAX_LENGTH, Decoder
from dirigram.parsing.generation import Children, sample_tree
from dirigram.parsing.model import Model, model_from_tree
from dirigram.parsing.scoring import BracketScores, score_brackets
from dirigram.parsing.training import train_model
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map
from dirigram.tables.logarithms import LN10
from dirigram.text.sentences import sentence_tokens
from dirigram.text.tokenizers import Tokenizer

Sentence = str | Iterable[str]

THRESHOLD = 3e-5
_SENTENCES_PER_TASK = 16
_DRAWS_PER_TREE = 1000


class Parser(SavedModel):
    """A constituency parser: a probabilistic context-free grammar with Dirichlet priors.

    `Parser.train` or `Parser.load` makes one. It is immutable, and safe to pickle and to share between threads.

    Examples:
        >>> parser = Parser.train(["(S (NP (N Mary)) (VP (V sees) (NP (N John))))"])
        >>> print(parser.parse("John sees Mary"))
        (S (NP (N John)) (VP (V sees) (NP (N Mary))))
    """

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
        """Learn a grammar from trees, without their function tags and traces.

        Args:
            treebank: A file of bracketed trees, or an iterable of `Path`s, bracketed strings or trees, NLTK's too.
            latent: The number of grammars with latent subcategories, beside the one that conditions on grandparent
                and sibling. 0 gives a smaller, faster and less accurate parser.
            subcategories: For each symbol of such a grammar: 4, 8, 16, 32 or 64.
            concentration: The α of the priors on rules.
            seed: For the random start of the subcategories.
            encoding: That of the files.

        Returns:
            The parser.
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
        """The `kind` and `tags`, and the numbers of `symbols` and of `latent` grammars."""
        backbone = self._model.backbone
        sizes = {"symbols": len(backbone.symbols), "latent": len(self._model.grammars) - 1}
        return {"kind": self.kind, "tags": list(backbone.tags), **sizes}

    def parse(self, sentence: Sentence, *, threshold: float = THRESHOLD) -> Tree:
        """The best tree of a sentence.

        Args:
            sentence: A list of words, or a string that is split at whitespace.
            threshold: Edges with a lower posterior are pruned, so a larger one is faster. 0 is exact, and refuses a
                sentence with too many edges.

        Returns:
            The tree. Past 250 words it is flat, under a FLAT node.
        """
        return self.parse_batch([sentence], threshold=threshold)[0]

    def parse_batch(self, sentences: Iterable[Sentence], *, threshold: float = THRESHOLD) -> list[Tree]:
        """The best tree of each sentence, on all cores.

        Args:
            sentences: Lists of words, or strings that are split at whitespace.
            threshold: As in `parse`.

        Returns:
            A tree for each sentence.
        """
        if isinstance(sentences, str | os.PathLike):
            raise InputError("parse_batch takes a list of sentences; use parse for one")
        return list(self._parse_all(map(_tokens, sentences), threshold))

    def score(self, sentence: Sentence, *, threshold: float | None = None) -> float:
        """The log10 probability of a sentence, summed over its trees.

        Args:
            sentence: A list of words, or a string that is split at whitespace.
            threshold: Edges with a lower posterior are left out, which can only lower the score; 0 keeps all. The
                default is 1e-7, or more where a long sentence needs it.
        """
        if threshold is not None:
            _check_threshold(threshold)
        return self._decoder.log_probability(_tokens(sentence), self._generative, threshold) / LN10

    def children(
        self, parent: str, k: int = 10, *, grandparent: str | None = None
    ) -> list[tuple[tuple[str, ...], float]]:
        """The most probable sequences of children.

        Args:
            parent: The label of a phrase, or a tag, whose children are words.
            k: The number of sequences.
            grandparent: The label above the parent, if the answer should depend on it.

        Returns:
            [(children, probability), ...], likeliest first.
        """
        whole_number("k", k, 1, 1000)
        return Children(self._model, parent, grandparent).most_probable(k)

    def rule_prob(self, parent: str, children: Sentence, *, grandparent: str | None = None) -> float:
        """The posterior probability that a parent has just these children.

        Args:
            parent: The label of a phrase, or a tag.
            children: Labels, such as "DT NN", or the one word under a tag. They need not have been seen.
            grandparent: The label above the parent, if the answer should depend on it.
        """
        return Children(self._model, parent, grandparent).probability(_tokens(children))

    def sample(self, n: int = 1, *, seed: int | None = None, max_length: int = MAX_LENGTH) -> list[Tree]:
        """Random trees from the distribution that `score` sums.

        Args:
            n: The number of trees.
            seed: The same seed gives the same trees.
            max_length: Trees with more words are drawn again.

        Returns:
            A list of trees.
        """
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
        """Parse the gold trees' words and score the brackets as evalb does.

        Args:
            gold: A file of bracketed trees, or an iterable of `Path`s, bracketed strings or trees, NLTK's too.
            max_length: Skip the sentences with more tokens, punctuation included.
            threshold: As in `parse`.
            encoding: That of the files.

        Returns:
            The fractions `precision`, `recall`, `f1`, `exact_match` and `tag_accuracy`, and the numbers of
            `sentences` scored and `skipped`.
        """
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
