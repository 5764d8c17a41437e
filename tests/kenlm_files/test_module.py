"""`dirigram.kenlm` answers as `kenlm` does."""

import copy
import doctest
import pickle

import pytest

import dirigram as dg
from dirigram import kenlm

ODD = ["1é <s> 1é </s> 2éé", "<s> 1é </s>", "1é\n2éé\v1é\f1é\r1é\x1c1é\xa01é", b"1\xc3\xa9 \xff", " ", "1é " * 700]


def walk(module, model, words):
    """Each word's two kinds of score, and the state after it."""
    state, steps = module.State(), []
    model.BeginSentenceWrite(state)
    for word in words:
        following, again = module.State(), module.State()
        logp, full = model.BaseScore(state, word, following), model.BaseFullScore(state, word, again)
        assert following == again and hash(following) == hash(again)
        steps.append(((logp, full.log_prob, full.ngram_length, full.oov), state := following))
    return zip(*steps, strict=True)


@pytest.mark.parametrize("options", ["probing", "-q 8 -a 22 trie", "-v probing", None])
def test_every_answer_is_kenlms(options, arpa_of, built, real_kenlm, queries):
    path = str(built(arpa_of(4), options) if options else arpa_of(4))
    ours, theirs = kenlm.Model(path), real_kenlm.Model(path)
    assert (ours.order, ours.path, repr(ours)) == (theirs.order, theirs.path, repr(theirs))
    close = {"rel": 0, "abs": 0} if options else {"rel": 1e-6}
    for line in *queries, *ODD:
        assert ours.perplexity(line) == pytest.approx(theirs.perplexity(line), rel=1e-5)
        for ends in (True, True), (True, False), (False, 1), (False, None):
            assert ours.score(line, *ends) == pytest.approx(theirs.score(line, *ends), **close)
            expected = [pytest.approx(token, **close) for token in theirs.full_scores(line, *ends)]
            assert list(ours.full_scores(line, *ends)) == expected
    words = [*" ".join(queries[:30]).split(), "<s>", "1é", "</s>", "", "1é 1é", "unseen", "1é"]
    (scores, states), (expected, their_states) = walk(kenlm, ours, words), walk(real_kenlm, theirs, words)
    assert list(scores) == [pytest.approx(each, **close) for each in expected]
    if options:
        assert list(map(states.index, states)) == list(map(their_states.index, their_states))
    for word in "1é", "1é".encode(), "unseen", "<unk>", "<UNK>", "<s>", "</s>", "":
        assert (word in ours) == (word in theirs)


def test_it_has_all_of_kenlms_names(real_kenlm):
    for name in kenlm.__all__:
        ours, theirs = getattr(kenlm, name), getattr(real_kenlm, name)
        members = {*dir(ours), *getattr(ours, "__annotations__", ()), "order", "path"}
        assert {member for member in dir(theirs) if not member.startswith("_")} <= members
    assert repr(kenlm.FullScoreReturn(-1, 2, True)) == repr(real_kenlm.FullScoreReturn(-1, 2, True))


@pytest.mark.parametrize("options", [{}, {"classes": True, "open_vocabulary": True}, {"tokenizer": "chars"}], ids=str)
def test_it_opens_dgm_files(options, sentences, queries, tmp_path):
    lm = dg.train(sentences, 3, output=tmp_path / "model.dgm", **options)
    model = pickle.loads(pickle.dumps(kenlm.LanguageModel(tmp_path / "model.dgm", kenlm.Config())))
    for line in queries[-9:]:
        assert list(model.full_scores(line)) == [pytest.approx(token, abs=1e-4) for token in lm.full_scores(line)]
        scores, _ = walk(kenlm, model, [*lm.tokenizer.split(line), "</s>"])
        assert [model.score(line), sum(each[0] for each in scores)] == pytest.approx([lm.score(line)] * 2, abs=1e-3)


def test_states_and_errors(sentences, tmp_path):
    dg.train(sentences, 3, "kneser-ney", output=tmp_path / "model.bin")
    model, new, state = kenlm.Model(tmp_path / "model.bin"), kenlm.State(), kenlm.State()
    model.NullContextWrite(state)
    assert state == new and len({state, new}) == 1
    assert model.BaseScore(new, "1é", state) == model.score("1é", False, False)
    kept = copy.copy(state)
    model.BaseScore(state, "2éé", state)
    assert kept != state and (kept < state) != (state < kept) and copy.deepcopy(state) == state
    for call in lambda: model.score(["1é"]), lambda: model.BaseScore(new, b"a", state), lambda: 1 in model:
        with pytest.raises(TypeError):
            call()
    for path in tmp_path / "absent.bin", __file__:
        with pytest.raises(OSError, match="Cannot read model"):
            kenlm.Model(path)


def test_the_docstring(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(kenlm) == (0, 4)
