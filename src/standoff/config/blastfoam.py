"""Settings of the blastFoam back end: `solver.blastfoam` in a config file."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from standoff.config.base import Settings, UserPath

# Scheme names are inserted into OpenFOAM dictionaries, where punctuation is syntax.
SchemeName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_. ]*$")]
Positive = Annotated[float, Field(gt=0)]

# The mesh check's candidates: the finest cell size over the cube root of the mass, in m/kg^(1/3).
BLASTFOAM_RESOLUTIONS = (0.06, 0.045, 0.035)


class InstallSettings(Settings):
    """How to locate the programs; by default on PATH. These settings are not part of a case's identity."""

    modules: tuple[str, ...] = ()
    script: UserPath | None = None
    apptainer: UserPath | None = None
    launcher: str = "mpirun -np {ranks}"

    @field_validator("launcher")
    @classmethod
    def _validate_launcher(cls, launcher: str) -> str:
        if "{ranks}" not in launcher:
            raise ValueError("must contain {ranks}, as in 'srun -n {ranks}'")
        return launcher


class MeshSettings(Settings):
    """Lengths named `scaled_` are in m/kg^(1/3)."""

    scale_mass_kg: Positive | None = None
    free_field: Literal["3d", "wedge"] = "3d"
    surface_level: Annotated[int, Field(ge=1, le=12)] | None = None
    cells_between_levels: int = Field(default=2, ge=1)
    snap: bool = True
    charge_cells_per_radius: float = Field(default=4.0, ge=2, le=64)
    charge_extra_levels: int = Field(default=6, ge=0, le=10)
    scaled_margin: float = Field(default=3.0, ge=1.5)
    max_cells: int = Field(default=500_000_000, gt=0)


class AmrSettings(Settings):
    levels: int = Field(default=4, ge=1, le=8)
    threshold: Positive = 0.005
    buffer_layers: int = Field(default=2, ge=1)
    interval: int = Field(default=3, ge=1)
    scaled_margin: Positive = 1.5
    balance: bool = True


class SchemeSettings(Settings):
    flux: SchemeName = "Kurganov"
    limiter: SchemeName = "vanAlbada"
    air_limiter: SchemeName = "MUSCL"
    velocity_limiter: SchemeName = "MUSCLV"
    time: SchemeName = "RK2SSP"
    courant: float = Field(default=0.5, gt=0, le=1)


class BlastFoamSettings(Settings):
    """Add any new setting that affects results to `solvers.blastfoam.identity`."""

    version: str = "6.2.0"
    install: InstallSettings = InstallSettings()
    templates: UserPath | None = None
    mesh: MeshSettings = MeshSettings()
    amr: AmrSettings = AmrSettings()
    schemes: SchemeSettings = SchemeSettings()
    sample_every: int = Field(default=3, ge=1, le=10)
    decomposition: SchemeName = "scotch"
