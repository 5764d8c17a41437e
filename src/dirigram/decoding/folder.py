"""A decoder as a folder: its settings in `decoder.json`, beside its language model."""

import json
import math
from pathlib import Path
from typing import Any

from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path
from dirigram.formats.overwriting import same_file
from dirigram.lm.loading import load_language_model
from dirigram.lm.model import LanguageModel
from dirigram.text.files import FilePath

SETTINGS = "decoder.json"
_VERSION = 1
_MODEL, _USER = "model.dgm", "user.dgm"
_NUMBERS = "alpha", "beta", "unknown", "beam_width", "beam_threshold", "hotword_weight"


def write_folder(folder: FilePath, lm: Any, settings: dict[str, Any]) -> None:
    """The model goes without its counts, which decoding does not need. So it must never replace one that has them."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    user = None if isinstance(lm, LanguageModel) else _USER
    for name in filter(None, (_MODEL, user)):
        if (folder / name).exists() and not (folder / SETTINGS).exists():
            raise InputError(f"{folder} holds a {name} that is not part of a decoder; save to another folder")
    source = lm.parts.file
    if not (source and same_file(folder / _MODEL, source.path) and not source.is_outdated()):
        LanguageModel(lm.parts).save(folder / _MODEL, counts=False)
    if user:
        lm.save(folder / user)
    threshold = None if settings["beam_threshold"] == math.inf else settings["beam_threshold"]
    stored = {"version": _VERSION, "lm": _MODEL, "user": user, **settings, "beam_threshold": threshold}
    with atomic_path(folder / SETTINGS) as path:
        path.write_text(json.dumps(stored, ensure_ascii=False, indent=1) + "\n", "utf-8")


def read_folder(folder: FilePath) -> dict[str, Any]:
    """The arguments of `CTCDecoder`."""
    path = Path(folder) / SETTINGS
    if not path.is_file():
        raise InputError(f"{folder} is not a saved decoder: it has no {SETTINGS}")
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] != _VERSION:
            raise InputError(f"{path} has version {stored['version']!r:.20}, which needs a newer dirigram")
        settings = {name: stored[name] for name in ("labels", "blank", "hotwords", "lexicon", *_NUMBERS)}
        if isinstance(settings["lexicon"], str):
            raise TypeError("the lexicon is not a list")
        model, user = (name and path.with_name(name) for name in (stored["lm"], stored["user"]))  # in no other folder
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r:.100}") from None
    lm = load_language_model(model or path.with_name(_MODEL))
    settings["lm"] = lm.adapt(saved=user) if user else lm
    return settings | ({"beam_threshold": math.inf} if settings["beam_threshold"] is None else {})
