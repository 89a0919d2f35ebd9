"""The `standoff` command. Command NAME is the function NAME in cli/NAME.py."""

import importlib
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from standoff.errors import StandoffError, StandoffWarning
from standoff.interrupts import INTERRUPTED_MESSAGE, handle_signals, raise_keyboard_interrupt

if TYPE_CHECKING:
    import typer

COMMANDS = (
    "init",
    "airblast",
    "preview",
    "run",
    "status",
    "simulate",
    "gauges",
    "extract",
    "train",
    "report",
    "fit",
    "compare",
    "predict",
    "sweep",
    "envelope",
    "setback",
    "diff",
    "explore",
    "export",
)
INTERRUPTED_EXIT_STATUS = 130


def _describe_program() -> None:
    """Blast loads on structures, with intervals, for protective design."""


def build_app(names: Sequence[str] = COMMANDS) -> "typer.Typer":
    import typer

    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_describe_program)
    for name in names:
        module = importlib.import_module(f"{__name__}.{name}")
        app.command(name, context_settings=getattr(module, "CONTEXT_SETTINGS", None))(getattr(module, name))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. A user's mistake or Ctrl-C prints one message and no traceback."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with handle_signals(raise_keyboard_interrupt, signal.SIGINT), warnings.catch_warnings():
            _configure_warnings()
            # Import only the requested command.
            app = build_app(arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS)
            app(arguments, prog_name="standoff")
    except StandoffError as error:
        _exit_with_message(f"Error: {error}", 1)
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        _exit_with_message(f"Error: {prefix}{error.strerror or error}", 1)
    except (KeyboardInterrupt, SystemExit) as error:
        # Typer turns Ctrl-C inside a command into this exit status.
        if isinstance(error, KeyboardInterrupt) or error.code == INTERRUPTED_EXIT_STATUS:
            _exit_with_message(INTERRUPTED_MESSAGE, INTERRUPTED_EXIT_STATUS)
        raise


def _configure_warnings() -> None:
    """Print every StandoffWarning as one line, without its source location."""
    show_default = warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if issubclass(category, StandoffWarning):
            print(f"Warning: {message}", file=sys.stderr)
        else:
            show_default(message, category, *args, **kwargs)

    warnings.simplefilter("always", StandoffWarning)
    warnings.showwarning = show_warning


def _exit_with_message(message: str, exit_status: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(exit_status)
