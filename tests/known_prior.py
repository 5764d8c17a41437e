"""Text drawn from a known hierarchical prior, and how often a model's intervals hold the true probabilities."""

from collections import Counter, defaultdict

import numpy as np

KINDS = {"rare": range(6), "middling": range(6, 50), "frequent": range(50, 10**9)}  # by occurrences of the context
LONGEST_SENTENCE = 1000
STICKS = 1000


class Source:
    """Each context's next-word distribution is a draw around that of the shorter context, made when first needed."""

    def __init__(self, words, concentration, seed, discount=0.0):
        self.vocabulary = ["</s>", "<unk>", *(f"w{i}" for i in range(words))]
        self.concentration, self.discount, self.random = concentration, discount, np.random.default_rng(seed)
        self.occurrences = Counter()
        self._truth = {}

    def truth(self, context):
        if context not in self._truth:
            size = len(self.vocabulary)
            base = self.truth(context[1:]) if context else np.full(size, 1 / size)
            draw = self._pitman_yor if self.discount else self._dirichlet
            self._truth[context] = draw(self.concentration[len(context)], base)
        return self._truth[context]

    def _dirichlet(self, alpha, base):
        weights = self.random.standard_gamma(alpha * base)
        return weights / weights.sum()

    def _pitman_yor(self, alpha, base):
        """By stick breaking. What is left at the end is so finely divided that it follows the base."""
        breaks = self.random.beta(1 - self.discount, alpha + self.discount * np.arange(1, STICKS + 1))
        left = np.cumprod(np.append(1, 1 - breaks))
        return (
            np.bincount(self.random.choice(len(base), STICKS, p=base), breaks * left[:-1], len(base)) + left[-1] * base
        )

    def sentences(self, tokens):
        text = []
        while tokens > 0:
            sentence = ["<s>"]
            while sentence[-1] != "</s>" and len(sentence) < min(LONGEST_SENTENCE, tokens + 2):
                context = tuple(sentence[max(0, len(sentence) + 1 - len(self.concentration)) :])
                self.occurrences[context] += 1
                sentence.append(self.vocabulary[self.truth(context).cumsum()[:-1].searchsorted(self.random.random())])
            text.append([word for word in sentence if word not in ("<s>", "</s>")])
            tokens -= len(sentence)
        return [sentence for sentence in text if sentence]


def hits(lm, source, contexts, level=0.9):
    """By kind of context and choice of word, whether each interval holds the truth.

    The words are the model's likeliest and one drawn from its prediction. Of each kind there are up to `contexts`,
    from the training text and from a little further text, in which some are new.
    """
    trained = source.occurrences.copy()
    source.sentences(trained.total() // 10)
    found = defaultdict(list)
    for kind, occurrences in KINDS.items():
        # The training text has lost its empty sentences, so <s> alone is not as the prior made it.
        pool = [context for context in source.occurrences if trained[context] in occurrences and context != ("<s>",)]
        for place in source.random.permutation(len(pool))[:contexts]:
            context = pool[place]
            p = lm.distribution(context, bos=False)
            for choice, position in ("likeliest", p.argmax()), ("drawn", source.random.choice(len(p), p=p)):
                word = lm.vocabulary[position]
                low, high = lm.interval(word, context, level, bos=False)
                found[kind, choice].append(low <= source.truth(context)[source.vocabulary.index(word)] <= high)
    source.occurrences = trained
    return found
