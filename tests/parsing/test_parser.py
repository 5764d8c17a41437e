import json
import pickle
import subprocess
import sys
from itertools import islice, product
from pathlib import Path

import numpy as np
import pytest

from dirigram.errors import InputError
from dirigram.formats.trees import Tree, read_stripped, read_trees
from dirigram.parsing import chart
from dirigram.parsing.parser import Parser

EXAMPLE = Path(__file__).parents[2] / "examples" / "trees.mrg"
TOY = [
    "(S (NP (NNP Mary)) (VP (VBZ sees) (NP (NN something))))",
    "(S (NP (NNP Mary)) (VP (VBZ sees) (NP (NNP John))))",
]
# With six labels, the base measure gives one particular child 1/3 · 1/6, two 1/3 · 1/6², and three 1/6 · 1/6³.
ONE, TWO, THREE = 1 / 18, 1 / 108, 1 / 1296


@pytest.fixture(scope="module")
def parser():
    return Parser.train(EXAMPLE)


@pytest.mark.parametrize(
    ("parent", "children", "grandparent", "expected"),
    [
        ("S", "NP VP", None, (2 + TWO) / (2 + 1)),
        ("VP", "VBZ NP", None, (2 + TWO) / (2 + 1)),
        ("NP", "NNP", None, (3 + ONE) / (4 + 1)),
        ("NP", "NN", None, (1 + ONE) / (4 + 1)),
        ("NP", "NN NN", None, TWO / (4 + 1)),
        ("VP", "VBZ NP NP", None, THREE / (2 + 1)),
        # The plainer context has one count for each grandparent: NNP under S and VP, NN under VP.
        ("NP", "NNP", "S", (2 + (2 + ONE) / (3 + 1)) / (2 + 1)),
        ("NP", "NN", "S", (0 + (1 + ONE) / (3 + 1)) / (2 + 1)),
        ("NP", "NN", "VP", (1 + (1 + ONE) / (3 + 1)) / (2 + 1)),
        ("NP", "NN", "NP", (1 + ONE) / (3 + 1)),
    ],
)
def test_toy_posteriors(parent, children, grandparent, expected):
    assert Parser.train(TOY, latent=0).rule_prob(parent, children, grandparent=grandparent) == pytest.approx(
        expected, 1e-5
    )


def test_concentration_and_ranking():
    best = Parser.train(TOY, concentration=6).children("NP", 2)
    assert best == [(("NNP",), pytest.approx((3 + 6 * ONE) / 10)), (("NN",), pytest.approx((1 + 6 * ONE) / 10))]


def test_the_next_child_depends_on_its_sibling():
    toy = Parser.train(["(S (X (A a) (C c) (D d)))", "(S (X (B b) (C c) (E e)))"] * 10, latent=0)
    assert toy.rule_prob("X", "A C D") == pytest.approx(toy.rule_prob("X", "A C E"))
    assert toy.rule_prob("X", "A C D", grandparent="S") > 50 * toy.rule_prob("X", "A C E", grandparent="S")


@pytest.mark.parametrize("grandparent", [None, "S"])
def test_children_sum_to_one(grandparent):
    toy = Parser.train(["(S (A a) (S (A a) (A a) (A a)) (S (A a)))"], latent=0)
    sequences = (labels for size in range(1, 9) for labels in product("SA", repeat=size))
    assert 0.99 < sum(toy.rule_prob("S", labels, grandparent=grandparent) for labels in sequences) < 1


def test_every_distribution_sums_to_one(parser):
    backbone, lexicon = parser._model.backbone, parser._model.lexicon
    for weights, tilt in parser._model.grammars:
        by_parent = np.add.reduceat(weights.rule, backbone.first_rule[: backbone.first_tag])
        by_tag = [(lexicon.row_mass * (lexicon.row_tag == tag)) @ tilt for tag in range(len(backbone.tags))]
        for sums in (by_parent[0, 0], by_parent[1:], weights.child.sum(axis=1), by_tag):
            np.testing.assert_allclose(sums, 1, 1e-5)


def test_training_trees_come_back(parser):
    gold = read_stripped(EXAMPLE)
    assert parser.parse_batch(tree.leaves() for tree in gold) == gold
    scores = parser.evaluate(EXAMPLE, max_length=4)
    assert (scores.f1, scores.sentences, scores.skipped) == (1, 2, 10)


@pytest.mark.parametrize(
    "sentence", ["Mary", ") ( f(x) \\", "。 🙂 <s> \x00", ". " * 60, "the zq " * 125, "x" * 60_000]
)
def test_every_sentence_gets_a_tree(parser, sentence):
    tree = parser.parse(sentence)
    assert tree.leaves() == sentence.split()
    assert tree.label == "ROOT" and "FLAT" not in str(tree)
    assert Tree.fromstring(str(tree)) == tree


def test_long_sentences_get_a_flat_tree(parser):
    tree = parser.parse("Mary sees " * 126)
    assert str(tree).startswith("(ROOT (FLAT (NNP Mary) (VBZ sees)") and len(tree.leaves()) == 252
    with pytest.raises(InputError, match="limit is 250"):
        parser.score("Mary sees " * 126)


def test_a_forest_too_large_to_score_is_pruned_harder(parser, monkeypatch):
    sentence = "the zq sees " * 20
    expected = parser.score(sentence)
    monkeypatch.setattr(chart, "_EDGES_PER_WORD", 1)
    monkeypatch.setattr(chart, "MAX_EDGES", 20_000)
    assert 1.1 * expected < parser.score(sentence) < expected
    with pytest.raises(InputError, match="raise the threshold"):
        parser.score(sentence, threshold=1e-7)


def test_children_of_a_very_wide_phrase():
    wide = Parser.train(["(S " + "(A a) " * 50_000 + ")"], latent=0, concentration=0.001)
    # The search must not follow the seen rule, which all but never ends. The prior gives one child 1/3 · 1/2.
    assert dict(wide.children("S", 2)) == pytest.approx({("A",): 0.001 / 6 / 1.001, ("S",): 0.001 / 6 / 1.001}, 1e-4)


def test_both_spellings_of_a_bracket_are_one_word(parser):
    assert parser.score("Mary ( Rex ) sleeps .") == parser.score("Mary -LRB- Rex -RRB- sleeps .")


def test_sampling(parser):
    trees = parser.sample(20, seed=1, max_length=6)
    assert trees == parser.sample(20, seed=1, max_length=6) != parser.sample(20, seed=2, max_length=6)
    assert all(len(tree.leaves()) <= 6 for tree in trees)


def test_saving(parser, tmp_path, monkeypatch):
    parser.save(tmp_path / "a.dgm")
    for copy in (Parser.load(tmp_path / "a.dgm"), pickle.loads(pickle.dumps(parser))):
        assert copy.score("John sees a hen .") == parser.score("John sees a hen .")
        assert copy.sample(3, seed=0) == parser.sample(3, seed=0)
    monkeypatch.setenv("DIRIGRAM_THREADS", "1")
    Parser.train(EXAMPLE).save(tmp_path / "b.dgm")
    assert (tmp_path / "a.dgm").read_bytes() == (tmp_path / "b.dgm").read_bytes()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda parser: parser.parse(" "), "empty sentence"),
        (lambda parser: parser.parse(["New York"]), "whitespace"),
        (lambda parser: parser.parse("a", threshold=1), "threshold"),
        (lambda parser: parser.parse_batch("Mary sees"), "list of sentences"),
        (lambda parser: parser.score("Mary " * 100, threshold=0), "raise the threshold"),
        (lambda parser: parser.children("XP"), "not a phrase"),
        (lambda parser: parser.evaluate(EXAMPLE, max_length=1), "raise max_length"),
        (lambda parser: parser.save("parser.arpa"), "dgm"),
        (lambda parser: parser.sample(seed=-1), "seed"),
        (lambda _: Parser.load("missing.dgm"), "does not exist"),
        (lambda _: Parser.train([]), "no tree"),
        (lambda _: Parser.train(["(NN dog)"]), "needs phrases"),
        (lambda _: Parser.train([f"(P{number} (A a))" for number in range(600)]), "limit is 1000"),
        (lambda _: Parser.train(TOY, latent=-1), "latent"),
        (lambda _: Parser.train(TOY, concentration=float("nan")), "concentration"),
    ],
)
def test_bad_input(parser, call, message):
    with pytest.raises(InputError, match=message):
        call(parser)


def test_commands(tmp_path):
    def run(*arguments, text=""):
        command = [sys.executable, "-m", "dirigram", "parser", *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True)

    model = tmp_path / "parser.dgm"
    run("train", EXAMPLE, "-o", model)
    done = run("parse", model, text="a " * 251 + "\n\nMary sees John .")
    flat, blank, tree = done.stdout.splitlines()
    assert flat.startswith("(ROOT (FLAT") and "line 1: 251 words" in done.stderr
    assert (blank, tree) == ("", "(ROOT (S (NP (NNP Mary)) (VP (VBZ sees) (NP (NNP John))) (. .)))")
    scores = json.loads(run("eval", model, EXAMPLE, "--json", "--max-length", "40").stdout)
    assert (scores["precision"], scores["recall"], scores["f1"]) == (1, 1, 1)
    assert len(list(read_trees([run("sample", model, "-n", "3").stdout]))) == 3


def test_latent_subcategories_help_on_craft(corpus):
    trees = list(islice(read_trees(corpus("craft/train.mrg")), 2000))
    gold = list(islice(read_trees(corpus("craft/dev.mrg")), 200))
    observed, latent = (Parser.train(trees, latent=count).evaluate(gold, max_length=40).f1 for count in (0, 2))
    assert 0.65 < observed < latent - 0.02


def test_rules_that_write_words():
    text = "(S (NP Mary) (VP sees (NP something)))"
    parser = Parser.train([text] * 50 + ["(S (NP (D the) (N cat)) (VP sees (NP Mary)))"] * 50, latent=0)
    assert str(parser.parse("Mary sees something")) == text
    expected = {("Mary",): 0.5, ("something",): 0.25, ("D", "N"): 0.25}
    assert dict(parser.children("NP", 3)) == pytest.approx(expected, abs=0.01)
    assert {children: parser.rule_prob("NP", children) for children in expected} == pytest.approx(expected, abs=0.01)
    assert parser.rule_prob("VP", "sees NP") == pytest.approx(1, abs=0.02)
    assert 0 < Parser.train([text]).rule_prob("NP", "John") < Parser.train([text]).rule_prob("NP", "Mary")


def test_decomposed_words_are_known_and_keep_their_spelling():
    parser = Parser.train(["(S (A \u00e9) (B e))", "(S (B e) (A \u00e9))"], latent=0)
    assert parser.score("e\u0301 e") == parser.score("\u00e9 e")
    assert parser.parse("e e\u0301").pos() == [("e", "B"), ("e\u0301", "A")]


@pytest.mark.parametrize("length", [100, 251])
def test_an_exact_parse_is_never_pruned_in_silence(parser, length):
    with pytest.raises(InputError, match=f"{length} words"):
        parser.parse("Mary " * length, threshold=0)
    assert len(parser.parse("Mary " * length).leaves()) == length
