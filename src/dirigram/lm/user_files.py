"""An adapter's memory as a tree, and as a file. Words are spelled out, so it outlives the model that it began with."""

import os
from collections.abc import Sequence

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path
from dirigram.formats.container import ModelTree, ModelWriter, read_model
from dirigram.formats.endings import check_dgm_ending
from dirigram.formats.overwriting import same_file
from dirigram.ids import MAX_ORDER, UNK
from dirigram.lm.files import USER_MODEL, stored_kind
from dirigram.lm.memory import AdapterMemory, shares_of, spelling_of, word_classes
from dirigram.mixtures import cache
from dirigram.mixtures.seating import AS_CONTEXT, CLASS_ROWS, FIRST_NODE, SURPRISE_ROWS
from dirigram.mixtures.snapshots import Snapshot
from dirigram.text.files import FilePath, check_readable
from dirigram.text.vocabulary import Vocabulary


def memory_tree(memory: AdapterMemory, learns_words: bool) -> ModelTree:
    history, model, new = memory.history, memory.model, memory.new_words
    base, special = history.base, np.arange(UNK + 1)
    used = np.unique(np.concatenate([special, base.word, history.before, history.words]))
    spellings = (model.words.word(word) if word < new.first else new.words[word - new.first] for word in used.tolist())

    def numbered(ids: np.ndarray) -> np.ndarray:
        return used.searchsorted(ids).astype(np.min_scalar_type(len(used)))

    older = {name: getattr(base, name) for name in ("parent", "counts", "context", "last", "gate")}
    return {
        "kind": USER_MODEL,
        "new_words": learns_words,
        "tokenizer": model.tokenizer.description,
        "model_words": new.first,
        "words": Vocabulary.from_words(spellings).to_tree(),
        "older": {} if base is memory.cache.empty else older | {"word": numbered(base.word)},
        "before": numbered(history.before),
        "recent": numbered(history.words),
    }


def fill_memory(memory: AdapterMemory, tree: ModelTree, learns_words: bool) -> None:
    """Raises ValueError or the like for a tree that kernels cannot trust."""
    model, words = memory.model, Vocabulary.from_tree(tree["words"])
    ids = model.words.find(words)
    if learns_words:
        unknown = np.flatnonzero(ids == UNK)
        spellings = list(map(words.word, unknown.tolist()))
        ids[unknown] = list(map(memory.new_words.add, spellings, shares_of(spelling_of(model, spellings))))
    base = _older_counts(memory, tree, ids) if tree["older"] else memory.cache.empty
    _check_shapes([tree["before"], tree["recent"]], [(tree["before"].size,), (tree["recent"].size,)])
    memory.rewrite(base, ids[tree["before"][-MAX_ORDER:]], ids[tree["recent"]])


def _check_shapes(arrays: Sequence[np.ndarray], shapes: list[tuple[int, ...]]) -> None:
    if [array.shape for array in arrays] != shapes or not all(
        ((each >= 0) & np.isfinite(each)).all() for each in arrays
    ):
        raise ValueError("its arrays disagree in size, or are not numbers")


def _older_counts(memory: AdapterMemory, tree: ModelTree, ids: np.ndarray) -> Snapshot:
    """The gate's rows for classes mean nothing to another model, which therefore starts from its own gate."""
    older, empty = tree["older"], memory.cache.empty
    word, size = ids[older["word"]], len(older["word"])
    parent, context = older["parent"].astype(np.uint32), older["context"].astype(np.uint32)
    counts, last, gate = older["counts"].astype(np.float32), older["last"].astype(float), older["gate"].astype(float)
    if gate.shape != empty.gate.shape or tree["model_words"] != memory.new_words.first:
        last, gate = empty.last, empty.gate
    shapes = [(size,), (size,), (size, AS_CONTEXT), (FIRST_NODE,), (3,), gate.shape]
    _check_shapes([word, parent, counts, context, last, gate], shapes)
    nodes = np.arange(size)
    if not (
        FIRST_NODE <= size <= cache.MOST_KEPT
        and (parent < np.where(nodes < FIRST_NODE, 1, nodes)).all()
        and context.max() < size
        and SURPRISE_ROWS <= last[1] < CLASS_ROWS <= last[2] < len(gate)
    ):
        raise ValueError("its n-grams point outside it")
    snapshot = Snapshot(parent, word, word_classes(memory.model, memory.known(word)), counts, context, last, gate)
    return snapshot.less((word == UNK) & (older["word"] != UNK) & (nodes >= FIRST_NODE))


def write_user_model(path: FilePath, memory: AdapterMemory, learns_words: bool) -> None:
    """A new file is for its owner's eyes only, since it holds what was typed."""
    check_dgm_ending("user model", path)
    is_new = not os.path.exists(path)
    if not is_new and (stored_kind(path) or USER_MODEL) != USER_MODEL:
        mine = memory.model.file and same_file(path, memory.model.file.path)
        raise InputError(f"{path} holds {'the' if mine else 'a'} trained model; save the user model under another name")
    with atomic_path(path) as temporary:
        if is_new:
            temporary.chmod(0o600)
        ModelWriter(temporary).finish(memory_tree(memory, learns_words))


def read_user_model(path: FilePath, tokenizer: str) -> ModelTree:
    check_readable(path)
    tree = read_model(path)
    if tree["kind"] != USER_MODEL:
        raise InputError(f"{path} holds a {tree['kind']!r} model, not a user model that an adapter saved")
    if tree.get("tokenizer") != tokenizer:
        raise InputError(
            f"{path} was learned with the tokenizer {tree.get('tokenizer')}, and the model has {tokenizer}"
        )
    return tree
