"""File input with a size limit, and errors that name the file."""

import logging
from pathlib import Path

from standoff.errors import StandoffError

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # It reports an empty file as undecodable.


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        size = path.stat().st_size
        if size > max_bytes:
            raise StandoffError(
                f"{path}: is {size / 1e6:,.1f} MB, over the limit of {max_bytes / 1e6:,.0f} MB."
            )
        return path.read_bytes()
    except OSError as error:
        raise StandoffError(f"{path}: cannot be read ({error.strerror}).") from None


def read_utf8(path: Path, max_bytes: int) -> bytes:
    """Transcode UTF-8, Windows-1252, or UTF-16 with a byte order mark. No-break spaces become spaces."""
    # Statistical detectors misread short files. UnicodeDammit tries the encodings in a fixed order.
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(read_bytes(path, max_bytes), user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise StandoffError(
            f"{path}: contains NUL bytes, so it is not UTF-8, Windows-1252 or UTF-16 text with a byte order "
            "mark. Save it as UTF-8 (a spreadsheet as 'CSV UTF-8' or xlsx)."
        )
    if decoded.original_encoding == "utf-8" and "\N{NO-BREAK SPACE}" not in text:
        return decoded.markup  # Saves a copy of a large file.
    return text.replace("\N{NO-BREAK SPACE}", " ").encode()
