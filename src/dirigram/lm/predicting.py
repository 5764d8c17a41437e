"""The methods of a language model that ask about the next word."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.ids import EOS
from dirigram.lm.parts import Parts
from dirigram.tables.predictor import State
from dirigram.text.sentences import Sentence


class Predicting:
    parts: Parts

    def start(self, bos: bool = True) -> State:
        """The first state for `step`. States hash and pickle, and equal states have equal futures.

        Args:
            bos: Start a sentence; or else have no context at all.

        Returns:
            A state.
        """
        return self.parts.opening if bos else self.parts.predictor.empty_state

    @cached_property
    def _step(self) -> Callable[[State, str], tuple[float, State]]:
        from dirigram.lm.stepping import bind_step

        step = bind_step(self.parts, Predicting.step.__doc__)
        if type(self).step is Predicting.step:  # later calls go straight to it, which saves a tenth of their time
            vars(self).setdefault("step", step)
        return step

    def step(self, state: State, word: str) -> tuple[float, State]:
        """Score one token, as a decoder does.

        Args:
            state: From `start` or from an earlier step.
            word: One token. `</s>` ends the sentence.

        Returns:
            Its log10 probability, and the state after it.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
            >>> logp, state = lm.step(lm.start(), "the")
            >>> 10**logp == lm.prob("the")
            True
        """
        return self._step(state, word)

    def prob(self, word: str, context: Sentence = "", bos: bool = True) -> float:
        """P(word | context).

        Args:
            word: A token. Any other string is tokenised, and gets the probability of its tokens one after another.
            context: The words before, as a string or a list of tokens.
            bos: Whether the context starts a sentence.

        Returns:
            A probability, not a logarithm.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
            >>> lm.prob("cat", "the") > lm.prob("dog", "the")
            True
        """
        return self.parts.prob(word, context, bos)

    def distribution(self, context: Sentence = "", bos: bool = True) -> np.ndarray:
        """The probability of every word after a context.

        Args:
            context: The words before, as a string or a list of tokens.
            bos: Whether the context starts a sentence.

        Returns:
            An array that lines up with `vocabulary`. It is scaled to sum to 1, even if an ARPA file does not.
        """
        return self.parts.distribution(context, bos)

    def predict(
        self, context: Sentence = "", k: int = 5, prefix: str = "", bos: bool = True
    ) -> list[tuple[str, float]]:
        """The likeliest next tokens.

        Args:
            context: The words before, as a string or a list of tokens.
            k: How many.
            prefix: Only tokens that start with this.
            bos: Whether the context starts a sentence.

        Returns:
            Pairs of a token and its `prob`, the likeliest first. `</s>` may be among them, and `<unk>` never is.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
            >>> [word for word, _ in lm.predict("the cat", k=1, prefix="r")]
            ['ran']
        """
        parts = self.parts
        if not (count := min(whole_number("k", k), len(parts.words))):
            return []
        allowed = parts.starting_with(parts.tokenizer.token(prefix))
        ids, probabilities = parts.predictor.top(parts.state(context, bos), count, allowed)
        return list(zip(map(parts.words.words.__getitem__, ids.tolist()), probabilities.tolist(), strict=True))

    def complete(
        self, text: str, k: int = 5, *, ignore_case: bool = False, punctuation: bool = False
    ) -> list[tuple[str, float]]:
        """Finish the word that is being typed or, after a space, offer the next one.

        Args:
            text: All that has been typed. Its last sentence is the context.
            k: The number of words to offer.
            ignore_case: Also offer words whose first letters differ from the typed ones in case.
            punctuation: Also offer `</s>` and tokens without a letter or digit. A model of characters or subwords
                then offers words with their punctuation.

        Returns:
            Whole words, the likeliest first, each with its probability after the words before it.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["I want to go", "I want to get it", "I have to go"], 3)
            >>> [word for word, _ in lm.complete("I want to g")]
            ['go', 'get']
        """
        return self.parts.completer.complete(self.parts.predictor, text, k, ignore_case, punctuation)

    def sample(
        self,
        count: int = 1,
        seed: int | np.random.Generator | None = None,
        temperature: float = 1.0,
        context: Sentence = "",
        max_length: int = 1000,
    ) -> list[str]:
        """Draw random sentences.

        Args:
            count: How many.
            seed: A number or a NumPy generator, to draw the same ones again.
            temperature: Each next-word distribution is raised to the power 1 / temperature. 0 takes the likeliest word.
            context: The words that every sentence begins with.
            max_length: A sentence is cut off after this many more tokens.

        Returns:
            The sentences, which may hold `<unk>`.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
            >>> lm.sample(temperature=0, context="a")
            ['a dog sat']
        """
        return list(samples(self.parts, count, seed, temperature, context, max_length))


def samples(
    parts: Parts, count: int, seed: Any, temperature: float, context: Sentence, max_length: int
) -> Iterator[str]:
    """`Predicting.sample`, a sentence at a time."""
    count, limit = whole_number("count", count), whole_number("max_length", max_length, 1, 10**7)
    if not (isinstance(temperature, Real) and 0 <= temperature < math.inf):
        raise InputError(f"the temperature must be a finite number, 0 or more, not {temperature!r}")
    random = np.random.default_rng(seed if isinstance(seed, np.random.Generator | None) else whole_number("seed", seed))
    opening = [token for token in parts.context_tokens(context) if token != "<s>"]
    for ids in parts.predictor.sample(parts.state(opening, True), count, random, temperature, limit):
        tokens = list(map(parts.words.words.__getitem__, ids.tolist()))
        for before, end in pairwise([-1, *np.flatnonzero(ids == EOS).tolist()]):
            drawn = tokens[before + 1 : end]
            yield parts.tokenizer.join(opening + (parts.speller.spelled_out(drawn, random) if parts.speller else drawn))
