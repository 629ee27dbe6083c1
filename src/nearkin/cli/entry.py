"""The entry point, which turns whatever happens into an exit status and at most one line."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

FAILED, INTERRUPTED = 1, 130

_EXTRAS = ("dask", "triton")
"""A lack of these comes with its remedy. Any other module's is a broken installation."""


def run() -> NoReturn:
    """The whole life of a process that exists to run one command."""
    status = FAILED
    # Handlers run last to first, so all the others are done by then.
    atexit.register(lambda: _leave(status))
    # What imports make lives on, so searching it for cycles would only take a short command's time.
    gc.set_threshold(1_000_000)
    # OpenBLAS starts its threads with NumPy, and they would spin on the cores that are importing.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        status = main()
    except SystemExit as leaving:  # after completion, or when the reader closes the pipe
        status = leaving.code if isinstance(leaving.code, int) else FAILED
    sys.exit(status)


def _leave(status: int) -> NoReturn:
    """Without freeing every object, which takes a tenth of a short command's time."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            status = status or FAILED
    os._exit(status)


def main(args: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 on success, 1 for bad input, 2 for bad usage and 130 after Ctrl-C."""
    try:
        return _run(sys.argv[1:] if args is None else args)
    except KeyboardInterrupt:
        return INTERRUPTED


def _run(args: Sequence[str]) -> int:
    # Imported here so that Ctrl-C is quiet from the start.
    from click import ClickException

    from nearkin.cli.commands import app
    from nearkin.cli.notes import library_notes, report_error
    from nearkin.cli.wording import in_option_terms
    from nearkin.compiled.memory import GpuMemoryError

    try:
        with library_notes():
            return app(args or ["--help"], prog_name="nearkin", standalone_mode=False) or 0
    except ClickException as error:
        report_error(f"{in_option_terms(error.format_message())} Add --help to see the options.")
        return error.exit_code
    except OSError as error:
        report_error(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (ValueError, TypeError, GpuMemoryError) as error:
        report_error(in_option_terms(str(error)))
    except MemoryError:
        report_error("Out of memory. Use a smaller -k, or split the query file.")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        report_error(in_option_terms(str(error)))
    return FAILED
