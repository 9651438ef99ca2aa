"""The command line. Each command imports its engine only when it runs, so `--help` is quick."""

import io
import logging
import sys

from acclimate.cli.commands import app
from acclimate.errors import AcclimateError


class _StderrHandler(logging.Handler):
    """Looks stderr up for each record, so that a progress bar can keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def main() -> None:
    """Run a command. A user's mistake is one line on stderr and exit status 1."""
    log = logging.getLogger("acclimate")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_StderrHandler()], False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="acclimate")
    except AcclimateError as error:
        _exit_with_error(str(error))
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _exit_with_error(message: str) -> None:
    sys.exit("error: " + " ".join(message.splitlines()))
