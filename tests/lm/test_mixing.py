"""Mixing, against the interpolation of dictionaries."""

import re

import numpy as np
import pytest
from backoff_oracle import arpa_text, is_closed, listed, logp, worst_total
from made_up import log_lines

import dirigram as dg
from dirigram.backoff.mixing import tune_weights
from dirigram.tables import links


@pytest.fixture(scope="module")
def lines(sample_text):
    return sample_text.read_text().splitlines()


def shared_probability(entries, union_size, ngram):
    """A source's probability, with its <unk> shared among itself and the words that the source lacks."""
    seen = tuple(word if (word,) in entries else "<unk>" for word in ngram)
    lacking = union_size - sum(len(each) == 1 for each in entries)
    return 10 ** logp(entries, seen) / (lacking + 1 if seen[-1] == "<unk>" else 1)


@pytest.mark.parametrize("orders", [(4, 2, 3), (1, 3, 1), (1, 1, 1)])
def test_every_listed_ngram_is_exact_and_every_context_sums_to_one(orders, lines, monkeypatch):
    monkeypatch.setattr(links, "SPAN", 100)
    texts = lines[:40], lines[30:90][::-1], lines[200:230]
    options = {}, {"vocabulary": 30}, {"cutoffs": [0, 1][: orders[2]]}
    models = [
        dg.train(text, order, "kneser-ney", **more) for text, order, more in zip(texts, orders, options, strict=True)
    ]
    weights = [0.5, 0.3, 0.2]

    mixed = dg.mix(models, weights)

    parts, entries = (
        [listed(model.words, model.parts.backoff.table) for model in models],
        listed(mixed.words, mixed.parts.backoff.table),
    )
    assert entries.keys() == set().union(*parts) and is_closed(entries)
    for ngram in entries.keys() - {("<s>",)}:
        expected = np.dot(weights, [shared_probability(part, len(mixed.words), ngram) for part in parts])
        assert 10 ** entries[ngram][0] == pytest.approx(expected, rel=1e-5)
    assert worst_total(mixed.parts.backoff.table) < 1e-5


def test_a_model_mixed_with_itself_is_unchanged(lines):
    model = dg.train(lines[:100], 3)
    np.testing.assert_allclose(dg.mix([model, model]).score_batch(lines), model.score_batch(lines), rtol=1e-5)


def test_tiny_and_repetitive_models_with_a_weight_of_zero():
    models = [dg.train(["a b a"] * 1000, 12), dg.train(["red fox", "red hen"], 3)]
    for weights in [1, 0], [0, 1], [0.5, 0.5]:
        mixed = dg.mix(models, weights)
        assert worst_total(mixed.parts.backoff.table) < 1e-5 and np.isfinite(mixed.parts.backoff.table.logp).all()


def test_files_that_are_not_normalised_come_out_normalised(shared_data):
    for path in (shared_data / "arpa").glob("*.arpa"):
        if path.name != "kaldi_missing_bos.arpa":
            model = dg.load(path)
            for result in (
                dg.mix([model]),
                model.pruned(1e-4),
                model.pruned(order=1),
                dg.train(["a b", "b"], prior=model),
            ):
                assert worst_total(result.parts.backoff.table) < 1e-4, path.name


@pytest.mark.filterwarnings("ignore:most of the text to tune on")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("logp", "backoff"), [(-1, 99), (-400, 0), (-1e29, -1e29), (0, 0), (0, 40)])
def test_absurd_numbers_come_out_normalised(logp, backoff, tmp_path):
    source = dg.train(["a b c a b d a b c a"], 6, "kneser-ney")
    entries = dict.fromkeys(listed(source.words, source.parts.backoff.table), (logp, backoff))
    (tmp_path / "absurd.arpa").write_text(arpa_text(entries, 6))
    model, text = dg.load(tmp_path / "absurd.arpa"), ["a b c a b a", "b a b c a b b"]
    for result in (
        dg.mix([model, dg.train(text, 6, "kneser-ney")], tune=text),
        model.pruned(1e-4),
        model.pruned(order=2),
        dg.train(text, 2, "kneser-ney", prior=model),
    ):
        assert worst_total(result.parts.backoff.table) < 1e-4


def test_tuning_finds_the_share_of_each_source():
    lines = log_lines(700, seed=0)
    models = [dg.train(lines[300:], 1), dg.train([re.sub(r"(\w+)", r"other-\1", line) for line in lines[300:]], 1)]
    text = lines[:225] + [re.sub(r"(\w+)", r"other-\1", line) for line in lines[225:300]]
    weights = tune_weights([model.parts.backoff for model in models], "\n".join(text).encode())
    assert weights == pytest.approx([0.75, 0.25], abs=0.04)
    assert dg.mix(models, tune=text).score(lines[0]) == pytest.approx(dg.mix(models, weights).score(lines[0]))


def test_a_named_tokenizer_is_kept_and_two_are_refused():
    plain, words, chars = (dg.train(["a, b"], 2, tokenizer=name) for name in ("whitespace", "words", "chars"))
    assert dg.mix([words, words]).tokenizer.name == "words"
    with pytest.raises(dg.InputError, match="split text differently"):
        dg.mix([plain, words])
    with pytest.raises(dg.InputError, match="split text differently"):
        dg.mix([words, chars])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [0.2, 0.2]}, "sum to 1, not to 0.4"),
        ({"weights": {0: 0.3, 1: 0.7}}, "as a list"),
        ({"weights": [1]}, "one weight for each of the 2"),
        ({"weights": [1.5, -0.5]}, "from 0 to 1"),
        ({"weights": [float("nan"), 1]}, "from 0 to 1"),
        ({"weights": [0.5, 0.5], "tune": ["a"]}, "not both"),
        ({"tune": []}, "no sentences"),
        ({"models": []}, "no models"),
        ({"models": ["a.arpa"]}, "dirigram.load"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.mix(**{"models": [dg.train(["a b"], 2)] * 2} | options)
