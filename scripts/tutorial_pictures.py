"""Run the tutorial from the project's root, and save each cell's figure as the picture that the page shows next."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS, names = Path("docs"), {}
plt.rcParams["figure.figsize"] = 6, 3.4
for code, picture in re.findall(
    r"```python\n(.*?)```|\]\((images/.*?)\)", (DOCS / "tutorial.md").read_text(), re.DOTALL
):
    if picture:
        plt.savefig(DOCS / picture)
        plt.close("all")
    else:
        exec(code, names)
