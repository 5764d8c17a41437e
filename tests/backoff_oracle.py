"""Back-off models as dictionaries from a tuple of words to (log10 probability, back-off): slow and obvious."""

import numpy as np

from dirigram.tables.rows import rows_of


def listed(vocabulary, table):
    words, trie = vocabulary.words, table.trie
    rows = (rows_of(trie, np.arange(*trie.starts[k - 1 : k + 1]), k).tolist() for k in range(1, trie.order + 1))
    ngrams = [tuple(words[word] for word in row) for block in rows for row in block]
    backoffs = np.pad(table.backoff, (0, len(ngrams) - len(table.backoff)))
    return dict(zip(ngrams, zip(table.logp.tolist(), backoffs.tolist(), strict=True), strict=True))


def logp(entries, ngram):
    if ngram in entries:
        return entries[ngram][0]
    return entries.get(ngram[:-1], (0, 0))[1] + logp(entries, ngram[1:])


def is_closed(entries):
    return all(ngram[1:] in entries and ngram[:-1] in entries for ngram in entries if len(ngram) > 1)


def worst_total(table):
    """How far from 1 the probabilities sum, in the worst of all contexts."""
    trie, contexts = table.trie, [[]]
    for order in range(1, trie.order):
        contexts += rows_of(trie, np.arange(*trie.starts[order - 1 : order + 1]), order).tolist()
    return max(abs(table.distribution(table.state(context)).sum() - 1) for context in contexts)


def arpa_text(entries, order):
    """The entries as an ARPA file, in the order of the dictionary within each section."""
    sections = [[ngram for ngram in entries if len(ngram) == k] for k in range(1, order + 1)]
    lines = ["\\data\\", *(f"ngram {k}={len(section)}" for k, section in enumerate(sections, 1))]
    for k, section in enumerate(sections, 1):
        lines += ["", f"\\{k}-grams:"]
        for ngram in section:
            probability, backoff = entries[ngram]
            lines.append(f"{probability!r}\t{' '.join(ngram)}" + f"\t{backoff!r}" * (k < order))
    return "\n".join([*lines, "", "\\end\\", ""])
