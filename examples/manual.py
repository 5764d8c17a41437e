"""Print the prose of Python's language reference, a paragraph on each line: real English that comes with every Python.

    python examples/manual.py > manual.txt

The text is the Python Software Foundation's. It differs a little from one version of Python to the next.
"""

import sys
from pydoc_data.topics import topics

paragraphs = (paragraph for _, topic in sorted(topics.items()) for paragraph in topic.split("\n\n"))
prose = (" ".join(each.split()) for each in paragraphs if each[:1].isalpha() and each.rstrip().endswith((".", ":")))
sys.stdout.buffer.write("".join(f"{line}\n" for line in dict.fromkeys(prose)).encode())
