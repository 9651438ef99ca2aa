"""What a command may write. Call `check_outputs` once, before any work:

    check_outputs(
        [Output(out, OutputKind.FOREST), Output(report, OutputKind.REPORT)],
        [model_path, dataset, check_set],
        overwrite=overwrite,
    )

A `None` path or input is skipped, so optional arguments pass as they are. The check creates
nothing: `files.write_bytes` and `files.write_atomically` create a file's parent directories, and
`mark_output_directory` creates a directory. Readers skip a nested directory for which
`is_output_directory` is true.
"""

from acclimate.outputs.checks import Output, check_outputs
from acclimate.outputs.directories import (
    is_output_directory,
    mark_output_directory,
    write_directory,
)
from acclimate.outputs.kinds import OutputKind

__all__ = [
    "Output",
    "OutputKind",
    "check_outputs",
    "is_output_directory",
    "mark_output_directory",
    "write_directory",
]
