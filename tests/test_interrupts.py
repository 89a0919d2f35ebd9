import importlib
import signal
import sys
import time

import pytest

from standoff.interrupts import handle_signals, raise_keyboard_interrupt


def test_interrupt_during_import_is_raised_after_the_import(tmp_path, monkeypatch):
    (tmp_path / "interrupted_module.py").write_text(
        "import signal\nsignal.raise_signal(signal.SIGINT)\nLOADED = True\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(KeyboardInterrupt), handle_signals(raise_keyboard_interrupt, signal.SIGINT):
        importlib.import_module("interrupted_module")
        time.sleep(10)
    assert sys.modules.pop("interrupted_module").LOADED
