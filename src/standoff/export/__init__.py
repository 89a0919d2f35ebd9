"""Output formats, one writer a module. `dispatch.export_results` selects the writer for an output path."""

from enum import StrEnum


class CurveShape(StrEnum):
    SIMULATED = "simulated"
    RECOVERED = "recovered"
    FRIEDLANDER = "friedlander"
    TRIANGLE = "triangle"

    @property
    def needs_history(self) -> bool:
        return self in (CurveShape.SIMULATED, CurveShape.RECOVERED)


class DeckFormat(StrEnum):
    LS_DYNA = "ls-dyna"
    CALCULIX = "calculix"
    ABAQUS = "abaqus"
    OPENSEES = "opensees"


class DeckUnits(StrEnum):
    M_KG_S = "m-kg-s"
    MM_T_S = "mm-t-s"
    MM_KG_MS = "mm-kg-ms"
    IN_LBF_S = "in-lbf-s"
