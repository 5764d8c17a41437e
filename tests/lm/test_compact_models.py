"""Compact files from every way of saving, pruning to a file's size, and opening a file without reading all of it."""

import pickle

import numpy as np
import pytest

import dirigram as dg
from dirigram.cli import run
from dirigram.formats import container


@pytest.fixture(scope="module")
def lines(manual_lines):
    return manual_lines[:330]


@pytest.fixture(scope="module")
def lm(lines):
    return dg.train(lines[:250], 4)


def compact_copy(lm, folder):
    lm.save(folder / "compact.dgm", compact=True)
    return dg.load(folder / "compact.dgm")


@pytest.mark.parametrize(
    "options", [{}, {"classes": True}, {"open_vocabulary": True}, {"smoothing": "dirichlet"}, {"cutoffs": [0, 1]}]
)
def test_every_query_is_close_to_the_exact_model(options, lines, tmp_path):
    exact, test = dg.train(lines[:250], 4, **options), lines[250:]
    small = compact_copy(exact, tmp_path)
    exact.save(tmp_path / "exact.dgm", counts=False)
    assert (tmp_path / "compact.dgm").stat().st_size < 0.6 * (tmp_path / "exact.dgm").stat().st_size
    assert small.info()["ngrams"] == exact.info()["ngrams"]
    for adapt in False, True:
        assert small.evaluate(test, adapt).perplexity == pytest.approx(
            exact.evaluate(test, adapt).perplexity, rel=0.005
        )
    np.testing.assert_allclose(small.score_batch(test), [small.score(line) for line in test], rtol=1e-5)
    assert sum(small.prob(word, "of the") for word in small.vocabulary) == pytest.approx(1, abs=1e-4)
    word, probability = small.predict("of the")[0]
    assert probability == pytest.approx(small.prob(word, "of the"), rel=1e-4)
    assert len(small.sample(2, seed=0)) == 2
    assert pickle.loads(pickle.dumps(small)).score(test[0]) == small.score(test[0])


def test_back_to_arpa_and_on_to_other_edits(lm, lines, tmp_path):
    small = compact_copy(lm, tmp_path)
    small.save(tmp_path / "again.arpa")
    np.testing.assert_allclose(dg.load(tmp_path / "again.arpa").score_batch(lines), small.score_batch(lines), rtol=1e-5)
    assert sum(dg.mix([small, lm]).pruned(size=3000).info()["ngrams"]) == 3000
    for refused in lambda: small.updated(lines), lambda: small.interval("the"):
        with pytest.raises(dg.InputError, match="compact"):
            refused()


def test_every_way_of_saving(lm, lines, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lm.save("lm.dgm"), lm.save("lm.arpa"), lm.save("saved.dgm", compact=True)
    dg.train(lines[:250], 4, output="trained.dgm", compact=True)
    assert (tmp_path / "trained.dgm").read_bytes() == (tmp_path / "saved.dgm").read_bytes()
    assert lm.updated(lines[250:], compact=True).info()["format"] == "compact"
    (tmp_path / "text").write_text("\n".join(lines[250:]), "utf-8")
    commands = "train text", "update lm.dgm text", "convert lm.arpa", "prune lm.dgm --size 3000", "mix lm.dgm lm.arpa"
    for number, command in enumerate(commands):
        assert run([*command.split(), "--compact", "-o", f"{number}.dgm"]) == 0
        assert dg.load(f"{number}.dgm").info()["format"] == "compact"
        assert run([*command.split(), "--compact", "-o", "wrong.arpa"]) == 1
        assert ".dgm" in capsys.readouterr().err
    with pytest.raises(dg.InputError, match=r"\.dgm"):
        lm.save("wrong.arpa", compact=True)


def test_tuned_weights_are_shown_and_kept(lines, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dg.train(lines[:250], 2, output="a.dgm"), dg.train(lines[:20], 2, output="b.dgm")
    (tmp_path / "text").write_text("\n".join(lines[250:]), "utf-8")
    assert run(["mix", "a.dgm", "b.dgm", "--tune", "text", "-o", "mixed.dgm"]) == 0
    first, second = dg.load("mixed.dgm").info()["weights"]
    assert first > second
    assert f"weight {first:.6g} for a.dgm" in capsys.readouterr().err


@pytest.mark.parametrize(("order", "kilobytes"), [(4, 40), (4, 12), (4, 5), (2, 30), (1, 4)])
def test_pruning_fills_a_file_size(order, kilobytes, lines, tmp_path):
    lm = dg.train(lines, order)
    small = lm.pruned(size=f"{kilobytes}kB")
    small.save(tmp_path / "small.dgm", compact=True)
    assert 900 * kilobytes < (tmp_path / "small.dgm").stat().st_size <= 1000 * kilobytes
    assert sum(small.prob(word, "the") for word in small.vocabulary) == pytest.approx(1, abs=1e-4)
    if kilobytes < 10:
        assert len(small.vocabulary) < len(lm.vocabulary)
        assert small.prob("<unk>", bos=False) > lm.prob("<unk>", bos=False)


def test_a_size_in_bytes_gives_the_model_of_as_many_ngrams(lines):
    lm = dg.train(lines, 4, vocabulary=300)
    small = lm.pruned(size="10kB")
    counted = lm.pruned(size=sum(small.info()["ngrams"]))
    assert small.info()["ngrams"] == counted.info()["ngrams"] != lm.info()["ngrams"]
    np.testing.assert_array_equal(small.score_batch(lines), counted.score_batch(lines))


@pytest.mark.parametrize("options", [{"classes": True}, {"open_vocabulary": True}])
def test_other_kinds_of_model_fit_a_size(options, lines, tmp_path):
    lm = dg.train(lines, 3, **options)
    assert lm.pruned(size="1GB").info() == lm.info()
    lm.pruned(size="20kB").save(tmp_path / "small.dgm", compact=True)
    assert 18_000 < (tmp_path / "small.dgm").stat().st_size <= 20_000


def test_sizes_at_the_extremes(lm, tmp_path):
    assert lm.pruned(size="1GB").info()["ngrams"] == lm.info()["ngrams"]
    assert lm.pruned(size="1GB", order=2).order == 2
    for size, message in ("100B", "with one word"), ("2M", "such as 20MB"):
        with pytest.raises(dg.InputError, match=message):
            lm.pruned(size=size)
    lm.save(tmp_path / "lm.dgm")
    assert run(["prune", str(tmp_path / "lm.dgm"), "--size", "12kB", "-o", str(tmp_path / "small.dgm")]) == 0
    assert (tmp_path / "small.dgm").stat().st_size <= 12_000


def damaged(lm, path, choose):
    """The model's file with one byte changed in the middle of one array."""
    lm.save(path)
    data = bytearray(path.read_bytes())
    array = choose(lm.parts.to_tree()).tobytes()
    data[data.index(array) + len(array) // 8 * 4] ^= 1
    (path := path.with_name("damaged.dgm")).write_bytes(data)
    return path


def test_counts_are_checked_when_they_are_first_used(lm, lines, tmp_path, monkeypatch):
    monkeypatch.setattr(container, "_BLOCK", 1024)
    loaded = dg.load(damaged(lm, tmp_path / "lm.dgm", lambda tree: tree["counts"]["count"]))
    assert loaded.score(lines[0]) == lm.score(lines[0])
    assert loaded.info()["counts"]
    uses = [lambda: loaded.updated(lines), lambda: loaded.interval("the"), lambda: loaded.save(tmp_path / "copy.dgm")]
    for use in *uses, lambda: pickle.loads(pickle.dumps(loaded)).interval("the"):
        with pytest.raises(dg.InputError, match=r"damaged\.dgm is truncated or damaged"):
            use()
    whole = dg.load(tmp_path / "lm.dgm")
    assert pickle.loads(pickle.dumps(whole)).interval("the") == whole.interval("the") == lm.interval("the")


def test_a_damaged_table_is_refused_unless_nothing_is_checked(lm, tmp_path, monkeypatch):
    monkeypatch.setattr(container, "_BLOCK", 1024)
    path = damaged(lm, tmp_path / "lm.dgm", lambda tree: tree["table"]["logp"])
    with pytest.raises(dg.InputError, match="damaged"):
        dg.load(path)
    assert dg.load(path, verify=False).info() == lm.info()
    assert (run(["info", str(path)]), run(["info", str(path), "--no-verify"])) == (1, 0)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda level: level.update(key_bits=[0, 1, 99]),
        lambda level: level.update(key_bits=[0, 1]),
        lambda level: level.update(values=np.zeros(3, np.float32)),
        lambda level: level.update(backoffs=level["backoffs"] * np.nan),
        lambda level: level.update(blocks=level["blocks"][:-1]),
        lambda level: level.update(data=level["data"][:4]),
        lambda level: level.update(entries=10**15),
    ],
)
def test_an_impossible_compact_table_with_good_checksums_is_refused(lm, spoil, tmp_path):
    lm.save(tmp_path / "lm.dgm", compact=True)
    tree = container.read_model(tmp_path / "lm.dgm")
    spoil(tree["table"]["levels"][-1])
    container.write_model(tmp_path / "spoilt.dgm", tree)
    with pytest.raises(dg.InputError, match="damaged"):
        dg.load(tmp_path / "spoilt.dgm")


def test_a_file_that_is_edited_in_place_stays_compact(lm, tmp_path):
    lm.save(path := str(tmp_path / "lm.dgm"), compact=True)
    assert run(["prune", path, "--order", "3", "-o", path]) == 0
    assert dg.load(path).info()["format"] == "compact"


@pytest.mark.parametrize("smoothing", ["mle", "add-k", "witten-bell"])
def test_what_is_impossible_stays_so(smoothing, lines, tmp_path):
    exact = dg.train(lines, 3, smoothing, eos=False, unk=False)
    small = compact_copy(exact, tmp_path)
    assert small.info()["coding"] == "interpolated"
    assert {small.prob(word, line) for line in lines for word in ("</s>", "<unk>")} == {0}
    np.testing.assert_allclose(*([model.score(line, eos=False) for line in lines] for model in (small, exact)), 0.05)


def test_queries_name_damage_that_checksums_miss(lm, lines, tmp_path):
    lm.save(tmp_path / "lm.dgm", compact=True)
    tree = container.read_model(tmp_path / "lm.dgm")
    tree["table"]["levels"][0]["data"] = data = tree["table"]["levels"][0]["data"].copy()
    data[np.random.default_rng(0).random(len(data)) < 0.1] = 255
    container.write_model(tmp_path / "spoilt.dgm", tree)
    spoilt = dg.load(tmp_path / "spoilt.dgm")
    for query in spoilt.distribution, spoilt.predict, spoilt.complete, lambda line: spoilt.best_paths(line.split()):
        with np.errstate(all="ignore"), pytest.raises(dg.InputError, match="damaged"):
            [query(" ".join(line.split()[:size])) for line in lines for size in (2, 3, 4)]


def test_sampling_names_damage_that_checksums_miss(lm, tmp_path):
    lm.pruned(order=2).save(tmp_path / "lm.dgm", compact=True)
    tree = container.read_model(tmp_path / "lm.dgm")
    (level,) = tree["table"]["levels"]
    level["values"] = np.full_like(level["values"], 1e30)
    container.write_model(tmp_path / "spoilt.dgm", tree)
    with np.errstate(all="ignore"), pytest.raises(dg.InputError, match="damaged"):
        dg.load(tmp_path / "spoilt.dgm").sample(seed=0)
