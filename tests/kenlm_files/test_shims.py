"""The stand-ins for KenLM's programs write what those write."""

import os
import re
import subprocess
import sys

import pytest

import dirigram as dg
from dirigram.cli import run


def output_of(*command, stdin=b""):
    result = subprocess.run(command, input=stdin, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result


def entries(arpa):
    rows = [line.split(b"\t") for line in arpa.splitlines() if b"\t" in line]
    return {row[1]: (float(row[0]), float(row[2]) if len(row) > 2 else 0) for row in rows}


@pytest.mark.parametrize(
    "flags",
    [
        "-o 3 -S 8G --vocab_estimate 65536 -T . --discount_fallback",
        "--order=4 --prune 0 1 2 --discount_fallback 0.4 0.9 --verbose_header --renumber --interpolate_unigrams",
        "-o 1 --discount_f --block_count 3 --minimum_block 8K --sort_block 1M --vocab_pad 9",
    ],
)
def test_lmplz(flags, sentences, peer, run_as, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = ['{"text": "a"}', "", " \t", "a <unk> b\0c <s>", "</s>", "a<s> b\r"]
    (tmp_path / "text").write_text("\n".join([*odd, *sentences[:500], "", ""]), "utf-8")
    arguments = [*flags.split(), "--skip_symbols", "--text", str(tmp_path / "text")]
    expected = output_of(
        peer("lmplz"), *("50M" if each == "8G" else each for each in arguments), *["-S50M"] * ("-S" not in flags)
    )
    ours = run_as(["lmplz", *arguments]).out
    assert ours.split(b"\\1-grams")[0] == expected.stdout.split(b"\\1-grams")[0]
    assert entries(ours) == {ngram: pytest.approx(each, abs=1e-5) for ngram, each in entries(expected.stdout).items()}
    assert run_as(["lmplz", *arguments, "--arpa", "any.name"]).out == b""
    assert (tmp_path / "any.name").read_bytes() == ours


@pytest.mark.parametrize("flags", ["trie", "-s -i -w after -T . -S 1G -v -a 3 -q 7 -b 5 trie", "-p 2 -u -7 probing"])
def test_build_binary(flags, arpa_of, built, run_as, real_kenlm, queries, tmp_path):
    text = re.sub(r".*\t<unk>.*\n", "", arpa_of(4).read_text("utf-8"))
    (arpa := tmp_path / "m.arpa").write_text(re.sub(r"1=(\d+)", lambda n: f"1={int(n[1]) - 1}", text), "utf-8")
    arpa = arpa if "-u" in flags else arpa_of(4)
    assert run_as(["build_binary", *flags.split(), arpa, tmp_path / "model"]).err.endswith(b"SUCCESS\n")
    theirs = built(arpa, flags.replace("-T . -S 1G", ""))
    models = [real_kenlm.Model(str(path)) for path in (tmp_path / "model", theirs)]
    assert [models[0].score(line) for line in [*queries, "1é <s>"]] == list(map(models[1].score, [*queries, "1é <s>"]))
    assert "-u" in flags or (tmp_path / "model").read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("flags", ["", "-p 2 -q 4 -a 9"])
def test_build_binary_estimates_sizes(flags, arpa_of, peer, run_as):
    expected = output_of(peer("build_binary"), *flags.split(), arpa_of(6)).stderr
    assert run_as(["build_binary", *flags.split(), arpa_of(6)]).err.endswith(expected)


@pytest.mark.parametrize("flags", ["", "-n -b", "-v summary", "-v word -v sentence -l lazy"])
@pytest.mark.parametrize("options", ["probing", "-v -q 8 trie"])
def test_query(flags, options, arpa_of, built, peer, run_as, queries):
    text, path = "\n".join([*queries, "1é <s> </s>\t1é\r", "\xff"]).encode() + b" \xff\n", built(arpa_of(3), options)
    expected = output_of(peer("query"), *flags.split(), path, stdin=text).stdout
    digits = re.compile(rb"(OOVs:\t\d+\.\d{6})\d+")
    assert digits.sub(rb"\1", run_as(["query", *flags.split(), path], text).out) == digits.sub(rb"\1", expected)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("lmplz -o 3 --collapse_values", "support --collapse_values"),
        ("lmplz -o 3 --intermediate x", "support --intermediate"),
        ("lmplz -o 3 --limit_vocab_file x", "support --limit_vocab_file"),
        ("lmplz -o 3 --interpolate_unigrams 0", "support --interpolate_unigrams 0"),
        ("lmplz -o 3 --vocab_pad 99 --text text", "support --vocab_pad"),
        ("lmplz -o 3 --text text --arpa text", "same file"),
        ("lmplz -o 3 -S much", "-S takes a size"),
        ("lmplz", "-o/--order"),
        ("build_binary -r a b c", "support -r"),
        ("build_binary -q 8 a b", "only a trie"),
        ("build_binary text text", "same file"),
        ("query -x model", "support -x"),
    ],
)
def test_what_would_change_the_result_is_refused_by_name(command, named, run_as, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("a b\n")
    with pytest.raises(dg.InputError, match=named):
        run_as(command)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_a_script_finds_them_on_the_path(shims, sample_text, tmp_path):
    script = """lmplz -o 3 "" --prune 0 1 < "$0" | build_binary trie /dev/stdin m.klm &&
        echo "Mary sees John ." | query -v sentence m.klm"""
    environment = os.environ | {"PATH": f"{shims}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(["sh", "-c", script, sample_text], cwd=tmp_path, env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr
    expected = dg.train(sample_text, 3, "kneser-ney", cutoffs=[0, 1]).score("Mary sees John .")
    assert float(result.stdout.split()[1]) == pytest.approx(expected, abs=1e-5)


def test_shims_replace_only_themselves(shims, tmp_path, capfd):
    assert run(["shims", str(shims)]) == 0
    (tmp_path / "query").write_text("another program")
    assert run(["shims", str(tmp_path)]) == 1 and "not one of dirigram's shims" in capfd.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["query"]
