import numpy as np
import pytest
from probability_checks import assert_predicts_as_it_steps

import dirigram as dg
from dirigram.ids import BOS


@pytest.fixture(scope="module")
def zipf():
    random = np.random.default_rng(0)
    return [" ".join(f"w{word}" for word in random.zipf(1.3, 8) % 500) for _ in range(1000)]


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("options", [{}, {"open_vocabulary": True}, {"cutoffs": [0, 1]}])
def test_classes_predict_as_they_step(zipf, options, compact, tmp_path):
    dg.train(zipf[:900], 4, classes=True, **options).save(tmp_path / "lm.dgm", compact=compact)
    assert_predicts_as_it_steps(dg.load(tmp_path / "lm.dgm"), [zipf[0], zipf[-1], "w1 w1 new w2"])


def test_a_new_gate_changes_the_likeliest_words(zipf):
    mixture = dg.train(zipf, 3, classes=True).parts.predictor
    state, allowed = mixture.state([BOS]), np.ones(mixture.vocabulary_size, bool)
    before = mixture.top(state, 3, allowed)[1]
    mixture.gate = mixture.gate**2
    ids, after = mixture.top(state, 3, allowed)
    np.testing.assert_allclose(after, mixture.distribution(state)[ids])
    assert after[0] != before[0]


def test_entropy_after_a_huge_backoff(tmp_path):
    """Both words are listed after "a", so its back-off means nothing, but it would drown the sums."""
    unigrams, bigrams = "-99 <s> 0\n-99 <unk> 0\n-0.3 </s> 0\n-0.3 a 14\n", "-0.2 a a\n-0.2 a </s>\n"
    text = f"\\data\\\nngram 1=4\nngram 2=2\n\n\\1-grams:\n{unigrams}\n\\2-grams:\n{bigrams}\n\\end\\\n"
    (tmp_path / "lm.arpa").write_text(text)
    lm = dg.load(tmp_path / "lm.arpa")
    assert lm.parts.predictor.entropy(lm.parts.state("a", True)) == pytest.approx(1)
