"""`memory=` and `temp_dir=` for reading, editing and saving a model. Without them, this imports nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from dirigram.formats.atomic import check_destination
from dirigram.runtime.paging import pager

if TYPE_CHECKING:
    from dirigram.shards.workspace import Workspace

Memory = int | str | None
Folder = str | os.PathLike[str] | None


def beside(output: Folder, temp_dir: Folder) -> Folder:
    """The folder for temporary files: the one named, or that of TMPDIR, or the output's, as /tmp is often memory."""
    if temp_dir is not None or output is None or os.fspath(output) == "-" or "TMPDIR" in os.environ:
        return temp_dir
    return check_destination(output).parent


@contextmanager
def budgeted(
    memory: Memory = None, temp_dir: Folder = None, words: int = 0, output: Folder = None, always: bool = False
) -> Iterator[Workspace | None]:
    """The workspace of this budget, or else that of an enclosing block. If there is neither, one only if `always`."""
    workspace: Any = pager.get()
    with ExitStack() as stack:
        if memory is not None or temp_dir is not None or (always and not workspace):
            from dirigram.shards.workspace import open_workspace

            workspace = stack.enter_context(open_workspace(memory, beside(output, temp_dir)))
        if workspace:
            workspace.make_room(words)
        yield workspace
