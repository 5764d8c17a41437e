"""Taggers, parsers and spelling models whose files have valid checksums and impossible contents."""

from functools import reduce
from operator import getitem

import numpy as np
import pytest

import dirigram as dg
from dirigram.formats.container import read_model, write_model


@pytest.fixture(scope="module")
def folder(sample_text, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    dg.Tagger.train(sample_text.with_name("sample.conllu")).save(folder / "tagger.dgm")
    dg.Parser.train(sample_text.with_name("trees.mrg"), latent=1, subcategories=4).save(folder / "parser.dgm")
    dg.train(sample_text, 2, "kneser-ney", open_vocabulary=True, output=folder / "open.dgm")
    return folder


def filled(value):
    return lambda array: np.full_like(array, value)


def last(value):
    return lambda array: np.append(array.ravel()[:-1], value).astype(array.dtype).reshape(array.shape)


DAMAGE = [
    ("tagger", "model.cases", last(np.nan)),
    ("tagger", "model.cases", filled(0)),
    ("tagger", "model.forms", lambda forms: forms[:1] + forms),
    ("tagger", "model.transitions.logp", last(50)),
    ("tagger", "model.transitions.logp", filled(-50)),
    ("tagger", "model.transitions.backoff", last(np.inf)),
    ("tagger", "model.emissions.pair_counts", last(np.inf)),
    ("tagger", "model.emissions.spellings.tables.0.backoff", last(-np.inf)),
    ("tagger", "model.emissions.spellings.tables.0.word", lambda words: words // 100),
    ("parser", "lexicon.emissions.table.logp", last(np.inf)),
    ("parser", "lexicon.tag", filled(0)),
    ("parser", "lexicon.probability", last(np.nan)),
    ("parser", "occurrences", last(-np.inf)),
    ("parser", "contexts.0", lambda contexts: [["A", "B"]]),
    ("parser", "plain", filled(1)),
    ("parser", "grammars.0.rule", filled(0)),
    ("parser", "grammars.1.child", last(np.nan)),
    ("parser", "grammars.1.tilt", filled(0)),
    *(("parser", f"grammars.1.{part}", lambda array: array[:-1]) for part in ("rule", "child", "matrix", "tilt")),
    ("open", "measure.table.logp", last(np.nan)),
    ("open", "measure.table", lambda table: table | {part: 0 * table[part] for part in ("logp", "backoff")}),
    ("open", "measure.table.backoff", filled(-1e30)),
    ("open", "measure.table.word", filled(1)),
    ("open", "measure.alphabet", lambda points: points.astype(float)),
    ("open", "new_mass", lambda _: 2),
]


@pytest.mark.parametrize(("kind", "place", "change"), DAMAGE, ids=[f"{kind}.{place}" for kind, place, _ in DAMAGE])
def test_it_is_refused_when_loaded(folder, tmp_path, kind, place, change):
    tree = read_model(folder / f"{kind}.dgm")
    *way, key = (int(key) if key.isdigit() else key for key in place.split("."))
    holder = reduce(getitem, way, tree)
    holder[key] = change(holder[key])
    write_model(tmp_path / "bad.dgm", tree)
    with pytest.raises(dg.InputError, match=r"bad\.dgm is truncated or damaged"):
        dg.load(tmp_path / "bad.dgm")
