"""Signal handling that never raises inside an import."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

INTERRUPTED_MESSAGE = "Interrupted. Finished results are kept."
_RETRY_INTERVAL_S = 0.02


def raise_keyboard_interrupt(signal_number: int) -> None:
    raise KeyboardInterrupt


@contextmanager
def handle_signals(action: Callable[[int], None], *signal_numbers: int) -> Iterator[None]:
    """Call `action` on each signal, deferred until no import is in progress. Main thread only.

    An exception raised inside an import can be printed and discarded by importlib's callbacks, or
    replaced with an ImportError by an extension module.
    """

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
            frame = frame.f_back
        if frame:
            signal.signal(signal.SIGALRM, lambda _, later_frame: handle_signal(signal_number, later_frame))
            signal.setitimer(signal.ITIMER_REAL, _RETRY_INTERVAL_S)
        else:
            action(signal_number)

    previous_handlers = {number: signal.signal(number, handle_signal) for number in signal_numbers}
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            if signal.getsignal(number) is handle_signal:
                signal.signal(number, handler)
