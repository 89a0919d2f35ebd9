"""Detection of velocity columns that are not read. Ignoring one would underestimate the loads."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np

from standoff.errors import StandoffError
from standoff.physics.materials import AIR_SOUND_SPEED
from standoff.scenarios.scenario import Floats
from standoff.tables import Table, normalize_column_name
from standoff.tables.units import UNITS, split_unit, split_words

SPEED_TOLERANCE = 0.02  # Relative, between a redundant speed column and the magnitude of the velocity.
_SPEED_NAME = re.compile(
    r"(impact|initial|total|source|charge)*(speed|velocity|vel|v|mach)(0|magnitude|number)?"
)

# These patterns apply to a name's words, in lower case and joined by underscores.
_FALSE_POSITIVES = re.compile(
    r"[lb]evel(?!oc)|[tg]ravel(?!oc)|develop|envelop|[nh]ovel|swivel|machin|(hea|na|wa|le)vy|[au]mps"
)
_MOTION_WORD = re.compile(
    r"vel|speed|spd|mach|motion|moving|movement|momentum|kinetic|geschw|vitesse|snelheid|hastighe[dt]|nopeus"
    r"|pr[eę]dko|r[yý]chlos|sebess|vitez|brzin|hitrost|kecepatan|(^|_)h[ıi]z[ıi]?(_|$)"  # noqa: RUF001
    r"|скорост|швидк|ταχ[υύ]τ|速|속[도력]|سرع|מהירות"
)
_MOTION_SYMBOL = re.compile(
    r"v_?0?_?[xyz]\d*(_|$)|v0(_|$)|^w$"
    r"|(^|_)(impact|initial|init|source|charge|[xyz])?[uv]"
    r"(\d|0?[xyz]{1,3}0?|[efhinrstvw]|max|min|mag|abs|res|rel|avg|mean|tot|total|init|initial|imp|impact|final"
    r"|term|terminal|hor|horiz|ver|vert|lat|lon|long|north|south|east|west|up|down)?(_|$)"
    r"|(^|_)(ma|e_?kin|d_?[xyz]_?dt|[xyz]_?dot|[ẋẏ])(_|$)"
)
_VELOCITY_SYMBOLS = "|".join(symbol for symbol, unit in UNITS.items() if unit.dimension == "velocity")
_VELOCITY_UNIT = re.compile(
    rf"(^|[_\d])({_VELOCITY_SYMBOLS}|ms_?1|(in_per|inch|inches|inches_per)_(s|sec|second)"
    r"|([mck]?m|(kilo)?met(er|re)s?|ft|feet|foot|mi|miles?)_?(per_?|_)([mμu]?s|se[ck]|second|min|h|hr|hour)"
    r"|km_t|к?м_(с|сек|ч))(_|$)"  # noqa: RUF001
    r"|(mph|kph|kmh|fps|mps)$|(米|公里)_?每?(秒|小?时)"
)
# A number with a unit, anywhere in a cell or a title.
_MEASUREMENT = re.compile(r"(?:[1-9][\d.,]*|\))\s?([^\W\d]\S*)")
# Text in these code pages is decoded as Windows-1252, which hides its words from the patterns.
_OTHER_CODE_PAGES = (
    "gbk",
    "big5",
    "cp932",
    "cp949",
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
)


def reject_unread_velocities(table: Table, used_names: Collection[str | None], velocities: Floats) -> None:
    """Raise if an unused column states motion, unless it is zero, empty or the magnitude of `velocities`."""
    speeds = np.linalg.norm(velocities, axis=1)
    # Unless a velocity is read, a title may state one, or be the upper row of a two-row header.
    titles = [] if speeds.any() else table.titles
    if title := next(filter(_states_speed, titles), None):
        raise _create_error(table, f"the title {title!r}")
    has_motion_title = any(_matches_name(title, _MOTION_WORD, _VELOCITY_UNIT) for title in titles)
    is_motion = False
    for name, column in table.iterate_columns():
        # A merged header leaves all but its first column unnamed.
        is_motion = (is_motion and bool(re.fullmatch(r"column \d+", name))) or _indicates_motion(name, column)
        if name in used_names or not (is_motion or (has_motion_title and column.is_numeric(name))):
            continue
        words, unit = split_unit(name)
        scale = unit.scale if unit else AIR_SOUND_SPEED if "mach" in words else 1.0
        # A component can equal the magnitude by chance, so only a plain speed may be redundant.
        expected = speeds if _SPEED_NAME.fullmatch("".join(words)) else 0.0
        with suppress(StandoffError):  # Text, such as `900 m/s`, cannot be compared.
            values = scale * np.abs(np.nan_to_num(column.get_numbers(name, allow_empty=True)))
            if ((values == 0) | np.isclose(values, expected, SPEED_TOLERANCE)).all():
                continue
        raise _create_error(table, f"column {name!r}")


def _create_error(table: Table, subject: str) -> StandoffError:
    return StandoffError(
        f"{table.source}: {subject} looks like a velocity that is not read, and ignoring it could "
        "underestimate the loads. Give the components as columns vx, vy and vz (in m/s), or remove it."
    )


def _indicates_motion(name: str, column: Table) -> bool:
    """Return whether the name, its unit, or a unit inside the cells is that of a velocity."""
    return (
        _matches_name(name, _MOTION_WORD, _MOTION_SYMBOL, _VELOCITY_UNIT)
        or bool(re.search(r"(?i)\bin ?/ ?s", name))
        or any(map(_states_speed, set(column.get_texts(name, allow_empty=True))))
    )


def _matches_name(name: str, *patterns: re.Pattern[str]) -> bool:
    # Camel case is ambiguous (xVel, VeLoCiTy, km/H), so the name is tested both with and without splitting.
    spellings = {name, name.lower()}
    with suppress(UnicodeEncodeError):
        spellings |= {name.encode("cp1252").decode(page, "ignore") for page in _OTHER_CODE_PAGES}
    keys = (re.sub(r"\W+", "_", " ".join(split_words(spelling))) for spelling in spellings)
    return any(pattern.search(_FALSE_POSITIVES.sub("-", key)) for key in keys for pattern in patterns)


def _states_speed(text: str) -> bool:
    units = map(normalize_column_name, _MEASUREMENT.findall(text))
    return any(_VELOCITY_UNIT.search(_FALSE_POSITIVES.sub("-", unit)) for unit in units)
