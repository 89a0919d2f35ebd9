"""The options of an export, and the validation of their combination."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from standoff.errors import StandoffError
from standoff.export import CurveShape, DeckFormat, DeckUnits
from standoff.unit_system import UnitSystem

DEFAULT_MESH_TOLERANCE_M = 0.25  # the mid-surface of a wall 0.5 m thick
MAX_MESH_TOLERANCE_M = 2.0
DEFAULT_FIRST_ID = 50_001  # clear of the IDs that a model usually has
DECK_SUFFIXES = {  # The first is the default.
    DeckFormat.LS_DYNA: (".k", ".key", ".dyn"),
    DeckFormat.CALCULIX: (".inp",),
    DeckFormat.ABAQUS: (".inp",),
    DeckFormat.OPENSEES: (".py", ".tcl"),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".vtu", ".h5")


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """`standoff export --help` describes each option. `upper` is None for the output's own default."""

    scenarios_path: Path | None = None
    curves: CurveShape | None = None
    upper: bool | None = None
    scenario_names: Sequence[str] = ()
    probe_names: Sequence[str] = ()
    surface: bool = False
    resultants: bool = False
    allow_failed_mesh: bool = False
    units: UnitSystem = UnitSystem.SI
    deck_format: DeckFormat | None = None
    deck_units: DeckUnits | None = None
    mesh_path: Path | None = None
    mesh_tolerance_m: float = DEFAULT_MESH_TOLERANCE_M
    skip_interior: bool = False
    first_id: int = DEFAULT_FIRST_ID

    def validate(self, output: Path) -> None:
        suffix, model, curves, deck = (
            output.suffix.lower(),
            self.scenarios_path,
            self.curves,
            self.deck_format,
        )
        is_us, deck_suffixes = self.units is UnitSystem.US, DECK_SUFFIXES[deck] if deck else ()
        known_suffixes = {*_TABLE_SUFFIXES, *(name for names in DECK_SUFFIXES.values() for name in names)}
        for is_invalid, message in (
            (
                not deck and (self.deck_units or self.mesh_path),
                f"--deck-units and --mesh need --format: one of {', '.join(DeckFormat)}.",
            ),
            (
                not deck and suffix not in _TABLE_SUFFIXES,
                f"{output}: the name must end in {', '.join(_TABLE_SUFFIXES)}. For a deck, give --format.",
            ),
            (deck and not self.deck_units, f"--format needs --deck-units: one of {', '.join(DeckUnits)}."),
            (
                deck and suffix in known_suffixes and suffix not in deck_suffixes,
                f"{output}: for --format {deck}, name a directory or a file in {', '.join(deck_suffixes)}.",
            ),
            (
                deck and is_us and self.deck_units is not DeckUnits.IN_LBF_S,
                f"--units us contradicts --deck-units {self.deck_units}. US decks are in-lbf-s.",
            ),
            (deck and (self.surface or self.resultants), "A deck takes neither --surface nor --resultants."),
            (
                not 0 < self.mesh_tolerance_m <= MAX_MESH_TOLERANCE_M,
                f"--mesh-tolerance-m must be above 0 and at most {MAX_MESH_TOLERANCE_M:g}.",
            ),
            (
                suffix == ".h5" and (model or curves or self.scenario_names or self.probe_names or is_us),
                f"{output}: a small dataset copies a whole dataset, in SI: no scenarios, probes or curves.",
            ),
            (
                suffix == ".h5" and output.exists(),
                f"{output}: already exists, and may hold results. Choose a new name.",
            ),
            (
                suffix in (".vtu", ".xlsx", ".h5") and (curves or self.resultants),
                f"{output}: curves and resultants are written as CSV, not {suffix[1:].upper()}.",
            ),
            (
                self.resultants and (model or curves or self.probe_names or self.surface),
                "--resultants needs a dataset, and takes no --curves, --probe or --surface.",
            ),
            (
                self.upper and (curves is CurveShape.SIMULATED or not (curves or deck)),
                "--upper needs a deck, or --curves other than simulated.",
            ),
            (
                self.surface and model,
                "--surface needs a dataset. For a model, use `standoff predict --points`.",
            ),
            (
                curves and curves.needs_history and model,
                "A model has no histories: use --curves friedlander or triangle.",
            ),
            (curves and self.surface, "Curves are written for probes only: omit --surface."),
        ):
            if is_invalid:
                raise StandoffError(message)
