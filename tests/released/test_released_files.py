"""Files saved by release 0.1.0 open whole, and answer as they did. `write_files.py` wrote them and their answers."""

import json
import pickle

import pytest
from released.answers import ANSWERS, FOLDER, intervals, scores, updates

import dirigram as dg

RECORDED = json.loads(ANSWERS.read_text(encoding="utf-8"))
SENTENCES, MORE, MODELS = RECORDED["sentences"], RECORDED["more"], RECORDED["models"]
WITH_COUNTS = [name for name, answers in MODELS.items() if "updates" in answers]
NOTHING_LEARNED = ("kneser-ney", "given-concentration")


def released(name):
    if name == "sentencepiece":
        pytest.importorskip("sentencepiece")
    return dg.load(FOLDER / f"{name}.dgm")


def assert_alike(found, expected, rel):
    """Nested dicts and lists, whose floats may differ by a share `rel`."""
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    if isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_alike(one, other, rel)
    else:
        assert found == (pytest.approx(expected, rel=rel) if isinstance(expected, float) else expected)


def test_every_file_has_its_answers():
    assert {path.stem for path in FOLDER.glob("*.dgm")} == set(MODELS)
    assert {path.read_bytes()[8:16] for path in FOLDER.glob("*.dgm")} == {(1).to_bytes(8, "little")}  # the version


@pytest.mark.parametrize("name", MODELS)
def test_facts(name):
    info, expected = released(name).info(), dict(MODELS[name]["info"])
    if expected.get("smoothing") == "pitman-yor":  # the release's name for the learned smoothing
        assert info["smoothing"] in (expected.pop("smoothing"), "learned")
    assert_alike({key: info[key] for key in expected}, expected, 1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_scores_also_after_saving_and_pickling(name, tmp_path):
    model = released(name)
    model.save(tmp_path / "again.dgm")
    for copy in model, dg.load(tmp_path / "again.dgm"), pickle.loads(pickle.dumps(model)):
        assert_alike(scores(copy, SENTENCES), MODELS[name]["scores"], 1e-5)


@pytest.mark.parametrize("name", WITH_COUNTS)
def test_intervals(name):
    assert_alike(intervals(released(name), SENTENCES), MODELS[name]["intervals"], 1e-3)


@pytest.mark.parametrize("name", WITH_COUNTS)
def test_updates_also_after_saving(name, tmp_path):
    """An update may adjust what was learned a little. Losing the learned smoothing moves a score by more than this."""
    model, tolerance = released(name), 1e-5 if name in NOTHING_LEARNED else 3e-3
    model.save(tmp_path / "again.dgm")
    for copy in model, dg.load(tmp_path / "again.dgm"):
        assert_alike(updates(copy, SENTENCES, MORE), MODELS[name]["updates"], tolerance)
