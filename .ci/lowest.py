"""Print each dependency, and each of a user's extras, pinned to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = [group for name, group in project["optional-dependencies"].items() if name not in ("test", "docs", "lint")]
requirements = [requirement for group in (project["dependencies"], *extras) for requirement in group]
if unbounded := [requirement for requirement in requirements if ">=" not in requirement.partition(";")[0]]:
    raise SystemExit(f"no lower bound: {', '.join(unbounded)}")
print("\n".join(re.sub(r">=([^,;]+)[^;]*", r"==\1", requirement, count=1) for requirement in requirements))
