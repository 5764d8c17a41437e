import pickle
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dirigram.errors import InputError
from dirigram.formats.trees import Tree, read_stripped, read_trees

PENN = """*x* a header *x*

( (S (NP-SBJ-1 (NNP John))
     (VP=2 (VBZ tries)
       (S (NP-SBJ (-NONE- *-1)) (VP (-NONE- *?*)))
       (PRN (-LRB- -LRB-) (NN f-LRB-x-RRB-))) ))
(X(A a)(B b)) (X ( C
c ) )"""
BARE = "(ROOT (S (NP (NNP John)) (VP (VBZ tries) (PRN (-LRB- -LRB-) (NN f-LRB-x-RRB-)))))"


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_penn_style(tmp_path, start, newline):
    (tmp_path / "trees").write_bytes((start + PENN.replace("\n", newline)).encode())
    trees = read_stripped(tmp_path / "trees")
    assert list(map(str, trees)) == [BARE, "(X (A a) (B b))", "(X (C c))"]
    assert trees[0].leaves() == ["John", "tries", "(", "f(x)"]


def test_every_kind_of_item(tmp_path):
    nltk = pytest.importorskip("nltk")
    tree = Tree.fromstring(BARE)
    (tmp_path / "trees").write_text(BARE)
    assert list(read_trees([BARE, tree, nltk.Tree.fromstring(BARE), tmp_path / "trees"])) == [tree] * 4
    assert pickle.loads(pickle.dumps(tree)) == tree


def test_words_under_one_tag_are_one_token():
    assert Tree.fromstring("(NP (NN New York) (NN a\u00a0b))").leaves() == ["New York", "a\u00a0b"]


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ("(S (A a)\n(S (A a))", "line 2: the tree that starts here lacks"),
        ("(S (A a)))", r"line 2: '\)' stands outside"),
        ("Mary sees", "line 2: 'Mary' stands outside"),
        ("(S\n(NP))", r"line 3: \(NP\) has no word.*starts on line 2"),
        ("( (S (A a))\n( (S (A a)))", "line 3: a bracket has no label"),
        ("()", "line 2: a bracket has no label"),
        ("(S " * 600, "line 2: the tree is nested more than 500"),
    ],
)
def test_errors_name_the_line(tmp_path, broken, message):
    (tmp_path / "bad.mrg").write_text("(S (A a))\n" + broken)
    with pytest.raises(InputError, match="bad.mrg, " + message):
        read_stripped(tmp_path / "bad.mrg")


def test_ids_notes_and_untagged_traces_are_dropped():
    historical = [
        "( (CODE <P_1>))",
        "( (IP-MAT (NP-SBJ *pro*) (CODE {x}) (VB say) (CP (C 0) (NP *T*-1) (VB *) (NUM 0))) (ID TOY,1))",
        "(S (NP *pro*) (SYM *) (NN 0) (ID card))",
    ]
    expected = ["(ROOT (IP (VB say) (CP (NUM 0))))", "(S (SYM *) (NN 0) (ID card))"]
    assert list(map(str, read_stripped(historical))) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"(S (A a) (P \)))", ["a", ")"]),
        (r"(S (A a) (P \))", ["a", "\\"]),
        ("(S\n (A f\\(x\\))\n (P :-\\)))", ["f(x)", ":-)"]),
        (r"(S (P \) (A a))", ["\\", "a"]),
    ],
)
def test_a_backslash_escapes_a_bracket_or_ends_a_word(text, words):
    assert Tree.fromstring(text).leaves() == words


def test_words_beside_phrases():
    text = "(S (NP Mary) (VP sees (NP something) -LRB-))"
    tree = Tree.fromstring(text)
    assert tree.pos()[:2] == [("Mary", "NP"), ("sees", "'sees'")]
    assert str(tree) == text


def test_nothing_but_traces():
    with pytest.raises(InputError, match="no tree with words"):
        read_stripped(["(S (-NONE- *))"])


def test_depth_limit():
    text = "(S " * 499 + "(A a)" + ")" * 499
    tree = Tree.fromstring(text)
    assert str(tree.stripped()) == text
    assert tree.draw().count("S") == 499
    assert {pickle.loads(pickle.dumps(tree))} == {tree}
    assert tree != Tree.fromstring(text.replace("a", "b"))
    with pytest.raises(InputError, match="nested"):
        Tree.fromstring(f"(S {text})")


@given(st.lists(st.text("()[]\\a<&é", min_size=1), min_size=1))
def test_any_word_survives_printing(words):
    nltk = pytest.importorskip("nltk")
    tree = Tree("S", tuple(Tree("X", (word,)) for word in words))
    assert Tree.fromstring(str(tree)) == tree
    assert list(read_trees(nltk.Tree("S", [nltk.Tree("X", [word]) for word in words]))) == [tree]
    assert len(nltk.Tree.fromstring(str(tree)).leaves()) == len(words)
    assert [node.text for node in ElementTree.fromstring(tree.svg()) if node.get("fill") == "black"] == words


def test_drawing():
    assert Tree.fromstring("(S (NP (N Mary)) (VP (V sees) (N \x1b)))").draw().split("\n") == [
        "      S",
        "  ┌───┴────┐",
        " NP       VP",
        "  │     ┌──┴──┐",
        "  N     V     N",
        "  │     │     │",
        "Mary  sees  \\x1b",
    ]
