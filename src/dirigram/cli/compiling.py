"""``dirigram compile``."""

import click

from dirigram.cli.output import note


@click.command("compile")
def compile_kernels() -> None:
    """Compile every kernel now, as for a container image."""
    from dirigram.cli.compile_jobs import JOBS, run_job
    from dirigram.runtime.kernel_cache import folders_used
    from dirigram.runtime.progress import progress

    for job in progress(JOBS, description="compiling"):
        run_job(job)
        folders = folders_used()
    note(f"the kernels are in {' and '.join(map(str, folders))}")
