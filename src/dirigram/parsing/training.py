"""Training: the words, the plain grammar, the grammar of contexts, and the latent grammars on a thread each."""

import numpy as np

from dirigram.formats.trees import Tree
from dirigram.parsing.contexts import context_counts, frequent_contexts
from dirigram.parsing.estimation import latent_grammar, rule_probabilities, word_tilt
from dirigram.parsing.latent import latent_counts, step_count
from dirigram.parsing.lexicon import Lexicon
from dirigram.parsing.model import Grammar, Model, checked
from dirigram.parsing.treebank import derivations
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map


def train_model(trees: list[Tree], latent: int, subcategories: int, concentration: float, seed: int) -> Model:
    data = derivations(trees)
    backbone = data.backbone
    lexicon = Lexicon.train(data.pair_word, data.pair_tag, data.pair_count, len(backbone.tags))
    plain = rule_probabilities(backbone, data.rule_count[:, None], concentration)[:, 0]

    contexts = frequent_contexts(trees, backbone)
    counts, weights = context_counts(data, contexts)
    occurrences = np.zeros((len(backbone.symbols), counts.rule.shape[1]))
    np.add.at(occurrences, backbone.parent, counts.rule.round())
    rule = rule_probabilities(backbone, counts.rule.round(), concentration, contexts).astype(np.float32)
    observed = Grammar(weights._replace(rule=rule), word_tilt(lexicon, counts.pair))

    with progress(description="learning subcategories", total=latent * step_count(data)) as bar:

        def learn(number: int) -> Grammar:
            counts = latent_counts(data, subcategories, [seed, number], bar.update)
            return latent_grammar(backbone, lexicon, counts, concentration)

        grammars = [observed, *parallel_map(learn, range(latent))]
    return checked(Model(backbone, lexicon, plain, contexts, occurrences, grammars))
