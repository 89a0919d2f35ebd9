"""Progress messages, with an estimate of the remaining time."""

from collections.abc import Callable
from time import monotonic

LOG_INTERVAL_S = 10.0
MAX_LOG_INTERVAL_S = 300.0
MIN_MEASURED_FRACTION = 0.01


class ProgressReporter:
    """A progress callback that passes text such as "42%, about 3 min left" to `write`.

    The interval between messages starts at `interval_s`, and grows with the elapsed time up to
    `max_interval_s`.
    """

    def __init__(
        self,
        write: Callable[[str], None],
        interval_s: float = LOG_INTERVAL_S,
        max_interval_s: float = MAX_LOG_INTERVAL_S,
    ) -> None:
        self._write, self._interval_s, self._max_interval_s = write, interval_s, max_interval_s
        self._start_time = self._write_time = self._origin_time = monotonic()
        self._origin_fraction = self._fraction = 0.0

    def __call__(self, fraction: float) -> None:
        now = monotonic()
        # Measure the rate from the first positive fraction, which excludes compilation, meshing and the work
        # before a checkpoint. The fraction decreases when a solver extends its end time.
        if not 0 < self._fraction <= fraction:
            self._origin_time, self._origin_fraction = now, fraction
        self._fraction = fraction
        interval_s = min(self._interval_s + (now - self._start_time) / 10, self._max_interval_s)
        if now < self._write_time + interval_s:
            return
        self._write_time = now
        text = f"{fraction:.0%}"
        if self._origin_fraction + MIN_MEASURED_FRACTION <= fraction < 1:
            seconds = (now - self._origin_time) * (1 - fraction) / (fraction - self._origin_fraction)
            unit, unit_s = ("h", 3600) if seconds > 5400 else ("min", 60) if seconds > 90 else ("s", 1)
            text += f", about {seconds / unit_s:.{1 if unit == 'h' else 0}f} {unit} left"
        self._write(text)
