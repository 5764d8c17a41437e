import numpy as np
import pytest


@pytest.fixture(scope="session")
def text(tmp_path_factory):
    """60,000 tokens with a power law, so that some words fill several shards and most share one."""
    random = np.random.default_rng(0)
    lines = (" ".join(f"w{word}" for word in random.zipf(1.3, random.integers(1, 30)) % 3000) for _ in range(4000))
    path = tmp_path_factory.mktemp("text") / "train.txt"
    path.write_text("\n".join(lines))
    return path
