"""A slow, obvious n-gram model on dictionaries, for the engine to agree with."""

import math
from collections import Counter, defaultdict

from hypothesis import strategies as st

sentences = st.lists(st.sampled_from("abcde"), min_size=1, max_size=9)
texts = st.lists(sentences, min_size=1, max_size=25)


class Oracle:
    """Modified Kneser-Ney or, given concentrations, the hierarchical Dirichlet model."""

    def __init__(self, text, order, concentration=None, cutoffs=None):
        self.order, self.concentration = order, concentration
        self.cutoffs = cutoffs or [0] * order
        self.counts = Counter()
        for sentence in text:
            tokens = ("<s>", *sentence, "</s>")
            for k in range(1, order + 1):
                self.counts.update(tokens[i : i + k] for i in range(len(tokens) - k + 1))
        del self.counts[("<s>",)]
        left = Counter(ngram[1:] for ngram in self.counts)
        self.tables = {g: n if len(g) == order or g[0] == "<s>" else left[g] for g, n in self.counts.items()}
        self.following = defaultdict(list)
        for ngram in self.counts:
            self.following[ngram[:-1]].append(ngram)
        self.vocabulary = {g[0] for g in self.following[()] if self.listed(g)} | {"</s>", "<unk>"}
        self.discounts = {k: self.estimate_discounts(k) for k in range(1, order + 1)}

    def listed(self, ngram):
        return ngram in (("</s>",), ("<unk>",)) or self.counts[ngram] > self.cutoffs[len(ngram) - 1]

    def estimate_discounts(self, k):
        n = Counter(tables for ngram, tables in self.tables.items() if len(ngram) == k)
        if n[1] and n[2] and n[3]:
            discounts = [t - (t + 1) * n[1] / (n[1] + 2 * n[2]) * n[t + 1] / n[t] for t in (1, 2, 3)]
            if min(discounts) > 0:
                return discounts
        return [0.5, 1, 1.5]

    def kept(self, ngram):
        if ngram not in self.tables or not self.listed(ngram):
            return 0
        tables = self.tables[ngram]
        return tables if self.concentration else tables - self.discounts[len(ngram)][min(tables, 3) - 1]

    def interpolated(self, word, context):
        lower = self.interpolated(word, context[1:]) if context else 1 / len(self.vocabulary)
        entries = self.following.get(context, [])
        alpha = self.concentration[len(context)] if self.concentration else 0
        if not entries or alpha == math.inf:
            return lower
        total = sum(self.tables[ngram] for ngram in entries) + alpha
        return (self.kept((*context, word)) + (total - sum(map(self.kept, entries))) * lower) / total

    def prob(self, word, context, bos=True):
        tokens = ["<s>"] * bos + [token if token in self.vocabulary else "<unk>" for token in [*context, word]]
        return self.interpolated(tokens[-1], tuple(tokens[-self.order : -1]))

    def scores(self, sentence, bos=True, eos=True):
        tokens = [*sentence, "</s>"] if eos else list(sentence)
        return [math.log10(self.prob(word, tokens[:i], bos)) for i, word in enumerate(tokens)]
