"""The files that we write are those that build_binary writes."""

from dataclasses import replace

import numpy as np
import pytest

import dirigram as dg
from dirigram.cli import run
from dirigram.tables.kenlm.layout import PROBING, Layout

STYLES = {
    "probing": {},
    "trie": {"structure": "trie"},
    "-q 6 -b 3 trie": {"structure": "trie", "quantize": (6, 3)},
    "-a 255 trie": {"structure": "array-trie"},
    "-a 255 -q 12 trie": {"structure": "array-trie", "quantize": 12},
}


@pytest.mark.parametrize("options", STYLES)
@pytest.mark.parametrize("order", [2, 3, 5])
def test_bytes_are_build_binarys(order, options, sentences, built, tmp_path, monkeypatch):
    for module in "links", "kenlm.write_trie":
        monkeypatch.setattr(f"dirigram.tables.{module}.SPAN", 512)
    arpa = tmp_path / "model.arpa"
    dg.train(sentences, order, "kneser-ney", cutoffs=[0, 0, 1][:order], output=arpa)
    lines = arpa.read_text("utf-8").split("\n")
    first = lines.index("\\1-grams:") + 1
    lines[first : first + 3] = lines[first + 2], lines[first], lines[first + 1]  # <unk> first, as lmplz has it
    arpa.write_text("\n".join(lines), "utf-8")
    dg.load(arpa).save(tmp_path / "model.bin", **STYLES[options])
    ours, theirs = (np.fromfile(path, np.uint8) for path in (tmp_path / "model.bin", built(arpa, options)))
    assert len(ours) == len(theirs) and np.flatnonzero(ours != theirs).tolist() == []


@pytest.mark.parametrize("options", STYLES)
@pytest.mark.parametrize("shape", ["unigrams", "emptied", "plain"])
def test_kenlm_and_flashlight_give_our_scores(shape, options, sentences, queries, real_kenlm, tmp_path):
    lm = dg.train(sentences, 1 if shape == "unigrams" else 4, "kneser-ney")
    lm = lm.pruned(size=len(lm.words)) if shape == "emptied" else lm
    lm.save(path := tmp_path / "model.klm", **STYLES[options])
    expected = (dg.load(path) if "-q" in options else lm).score_batch(queries)
    assert dg.load(path).score_batch(queries) == pytest.approx(expected, abs=1e-4)
    assert list(map(real_kenlm.Model(str(path)).score, queries)) == pytest.approx(expected, abs=1e-4)

    decoding = pytest.importorskip("flashlight.lib.text.decoder.kenlm")
    words = pytest.importorskip("flashlight.lib.text.dictionary").Dictionary(list(dict.fromkeys(queries[0].split())))
    theirs = decoding.KenLM(str(path), words)
    state, total = theirs.start(False), 0
    for word in queries[0].split():
        state, logp = theirs.score(state, words.get_index(word))
        total += logp
    assert total + theirs.finish(state)[1] == pytest.approx(expected[0], abs=1e-4)


def test_any_order_is_written_and_read(sentences, queries, tmp_path):
    lm = dg.train([" ".join(sentences[:9]), *sentences[:300]], 32, "kneser-ney")
    text = [" ".join(sentences[:200]), *queries]
    for structure in "probing", "array-trie":
        with pytest.warns(match="KENLM_MAX_ORDER"):
            lm.save(path := tmp_path / f"{structure}.bin", structure=structure)
        loaded = dg.load(path)
        assert loaded.score_batch(text) == pytest.approx(lm.score_batch(text), abs=1e-3)
        assert loaded.prob("1é", sentences[0]) == pytest.approx(lm.prob("1é", sentences[0]), rel=1e-5)


@pytest.mark.parametrize(("count", "buckets"), [(2**24 + 1, 25165824), (2**24 + 3, 25165830), (10**8 + 5, 150000016)])
def test_buckets_follow_float32_above_two_to_the_24(count, buckets, peer, real_kenlm, tmp_path):
    """KenLM looks for the strings after the tables, so it opens the sparse file only if their size is right."""
    dg.train(["a b"], 2, "kneser-ney", output=tmp_path / "small.bin")
    small = dg.load(tmp_path / "small.bin").parts.backoff.table
    layout = Layout(PROBING, (small.layout.counts[0], count))
    assert layout.levels[1].size == buckets != count * 3 // 2
    with open(path := tmp_path / "large.bin", "wb") as file:
        file.write(layout.header() + small.data[len(layout.header()) : layout.levels[1].offset].tobytes())
        file.seek(layout.end)
        file.write(small.data[small.layout.end :])
    config = real_kenlm.Config()
    config.load_method = real_kenlm.LoadMethod.LAZY
    assert dg.load(path).score("a b") == pytest.approx(real_kenlm.Model(str(path), config).score("a b"))


def test_commands_write_and_read_them(sample_text, tmp_path, capfd):
    trie, probing, copy = (str(tmp_path / name) for name in ("trie.binary", "probing.bin", "copy.bin"))
    assert run(["train", str(sample_text), "-o", trie, "--structure", "trie", "--quantize", "8,7"]) == 0
    assert run(["convert", trie, "-o", probing]) == run(["convert", probing, "-o", copy]) == 0
    outputs = []
    for model in trie, copy:
        assert run(["score", model, str(sample_text)]) == run(["info", model]) == 0
        outputs.append(capfd.readouterr().out)
    assert outputs[0].replace("KenLM quantised trie", "KenLM probing") == outputs[1] != outputs[0]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.dgm", {"structure": "trie"}, "end the output's name in .bin"),
        ("m.bin", {"structure": "tree"}, "choose probing, trie"),
        ("m.bin", {"quantize": 8}, "only a trie"),
        ("m.bin", {"structure": "trie", "quantize": 26}, "bits of a probability"),
        ("m.bin", {"structure": "trie", "quantize": 1}, "bits of a back-off"),
        ("m.bin", {}, "holds a NUL"),
    ],
)
def test_refusals(name, options, message, tmp_path):
    with pytest.raises(dg.InputError, match=message):
        dg.train([["a\0b"]], 2, output=tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", list(STYLES)[1:])
def test_a_file_that_is_edited_in_place_keeps_its_structure(options, sentences, tmp_path):
    def style():
        return replace(Layout.read(np.fromfile(path, np.uint8)), counts=())

    dg.train(sentences, 3, "kneser-ney").save(path := str(tmp_path / "model.bin"), **STYLES[options])
    before = style()
    dg.load(path).save(path)
    for command, *more in ["convert"], ["convert", "--vocabulary", "99"], ["prune", "--size", "999"], ["mix", path]:
        assert run([command, path, *more, "-o", path]) == 0
        assert style() == before
    assert run(["convert", path, "--structure", "probing", "-o", path]) == 0
    assert style().kind == PROBING
