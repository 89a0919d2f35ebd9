"""The utilisation of the panels when a zone is moved away from the loaded parts, from new simulations."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial.distance import cdist

from standoff.campaign import loads, simulation
from standoff.campaign.plan import Campaign
from standoff.campaign.results import Results
from standoff.campaign.runs import RunFactory
from standoff.design.schedule import CAPACITY_NAMES, compute_utilisation, read_design_loads
from standoff.design.search import LOAD_NAMES
from standoff.errors import CaseFailed, StandoffError, emit_warning
from standoff.features.gains import Floats
from standoff.features.inputs import Sources
from standoff.geometry.plan_view import build_footprint
from standoff.physics import empirical
from standoff.physics.loads import MESH_ERRORS
from standoff.prediction.envelope import DESIGN_LOADS
from standoff.prediction.regions import HEIGHT_COUNT, INTERIOR_COUNT, build_zone_regions
from standoff.scenarios import Scenario, pack_scenarios, unpack_scenarios
from standoff.scenarios.zones import MIN_SCALED_CLEARANCE
from standoff.storage import read_dataset
from standoff.threads import MAX_THREADS

# A simulated source stands for all others within this fraction of its distance to the nearest panel, and
# its loads are multiplied by POSITION_MARGIN to cover them.
COVER_RATIO, POSITION_MARGIN = 0.25, 1.1
# A source is not simulated if every capacity holds at this multiple of the normally reflected load, times the
# largest amplification of that load that any simulation has shown at the panel.
SCREENING_FACTOR = 1.5
PLAN_SPACING_M, MAX_OUTLINE_COUNT = 0.5, 2000
MIN_MARCH_STEP_M, MAX_MARCH_STEP_M = 0.1, 10.0


class Trial(NamedTuple):
    """The highest utilisation found at one offset. A trial ends at the first source that exceeds a capacity.

    If `case_count` is 0, no source needed a simulation, and `utilisation` is the screening bound.
    """

    offset_m: float
    standoff_m: float
    utilisation: float
    panel: str
    case_count: int


class MovedZone:
    """Sources have the zone's largest mass and speed. Arrays of loads end in the axes (panel, load)."""

    def __init__(self, campaign: Campaign, name: str, cores: int | None) -> None:
        config, site, results = campaign.config, campaign.site, campaign.results
        centre = np.array(site.get_centre(config))
        zones = {
            zone.name: zone for zone in build_zone_regions(config.scenarios.model_dump(mode="json"), centre)
        }
        if name not in zones:
            choices = f"Choose from: {', '.join(zones)}" if zones else "The campaign has no scenarios.zones"
            raise StandoffError(f"{results.path}: has no zone {name!r}. {choices}.")
        if not results.get_stamp_path("design_loads", campaign.keys.get("design_loads", "")).exists():
            raise StandoffError(
                f"{results.path}: has no current design loads. Run `standoff run design_loads`."
            )
        rows = read_design_loads(results.path)
        rows = rows[(rows["zone"] == name) & rows["utilisation"].notna()]
        if rows.empty or site.structure is None:
            raise StandoffError(
                f"{results.path}: no panel has a capacity. Add {' or '.join(CAPACITY_NAMES)} to panels.file."
            )
        self._rows = rows.sort_values("utilisation", ascending=False, kind="stable")
        self._campaign, self._zone, self._structure = campaign, zones[name], site.structure
        self._cores = cores or (
            min(os.cpu_count() or 1, MAX_THREADS) if config.solver.name == "builtin" else 1
        )
        self._capacities = self._rows[list(CAPACITY_NAMES)].to_numpy()
        self._panel_points = self._rows[["x", "y", "z"]].to_numpy()
        self._run_factory = RunFactory(config, campaign.solver, replace(site, surface=None), config.ground)

        dataset = read_dataset(results / "dataset.h5", surface=False)
        if dataset.mesh_check["verdict"] != "passed":
            emit_warning(f"the setback uses the campaign's mesh (check: {dataset.mesh_check['verdict']}).")
        index_by_name = {probe: index for index, probe in enumerate(dataset.probes.names)}
        self._indices = [index_by_name[panel] for panel in self._rows["name"]]
        sources = pack_scenarios(dataset.scenarios)
        self._case_count = int(self._zone.contains_sources(sources).sum())
        simulated = self._bound_loads(lambda name: dataset.loads[name])
        self._amplification = (simulated / self._compute_reflected_loads(sources)).max(axis=0, initial=1.0)

        self._footprint = build_footprint(site.structure.triangles[site.structure.loaded_faces])
        self.direction = self._compute_direction()
        self._positions = self._list_positions()

    def measure_standoff(self, offset_m: float) -> float:
        zone = replace(self._zone, vertices=self._zone.vertices + offset_m * self.direction)
        return float(self._footprint.distance(zone.geometry))

    def find_clear_offset(self, start_m: float, target_m: float) -> float:
        """Return `target_m`, or the last offset after `start_m` at which the solver accepts every source."""
        clearance_m = MIN_SCALED_CLEARANCE * np.cbrt(self._zone.limits["mass_kg"][1])
        clear_m = offset_m = start_m
        while True:
            positions = self._positions + np.r_[offset_m * self.direction, 0]
            gap_m = (
                self._structure.find_nearest(positions, clearance_m + MAX_MARCH_STEP_M)[0].min() - clearance_m
            )
            if gap_m <= 0:
                return clear_m
            if offset_m == target_m:
                return target_m
            step_m = float(np.clip(np.floor(10 * gap_m) / 10, MIN_MARCH_STEP_M, MAX_MARCH_STEP_M))
            clear_m, offset_m = offset_m, min(round(offset_m + step_m, 1), target_m)

    def evaluate_offset(self, offset_m: float) -> Trial:
        """At offset 0 the result is that of the design loads."""
        if not offset_m:
            return self._build_trial(0.0, self._rows["utilisation"].to_numpy(), self._case_count)
        positions, limits = (
            (self._positions + np.r_[offset_m * self.direction, 0]).round(6),
            self._zone.limits,
        )
        sources = self._zone.place_sources(
            positions[:, :2], limits["mass_kg"][1], positions[:, 2], limits["speed_m_s"][1]
        )
        reflected, scenarios = self._compute_reflected_loads(sources), unpack_scenarios(*sources)
        radii = COVER_RATIO * cdist(positions, self._panel_points).min(axis=1)
        is_covered = np.zeros(len(positions), bool)
        utilisations: list[Floats] = []
        while True:
            bounds = compute_utilisation(SCREENING_FACTOR * self._amplification * reflected, self._capacities)
            if not len(remaining := np.flatnonzero(~is_covered & (bounds.max(axis=1) > 1))):
                highest = np.max(utilisations or bounds, axis=0)
                return self._build_trial(offset_m, highest, len(utilisations))
            index = remaining[0]
            bounded_loads = self._simulate_source(scenarios[index])
            self._amplification = np.maximum(self._amplification, bounded_loads / reflected[index])
            utilisations.append(compute_utilisation(POSITION_MARGIN * bounded_loads, self._capacities))
            if utilisations[-1].max() > 1:
                # The next trial starts with this source, so that it too fails after one simulation.
                self._positions = np.vstack(
                    [self._positions[index], np.delete(self._positions, index, axis=0)]
                )
                return self._build_trial(offset_m, utilisations[-1], len(utilisations))
            is_covered |= np.linalg.norm(positions - positions[index], axis=1) <= radii[index]

    def _build_trial(self, offset_m: float, utilisations: Floats, case_count: int) -> Trial:
        panel = self._rows["name"].iloc[utilisations.argmax()]
        return Trial(offset_m, self.measure_standoff(offset_m), float(utilisations.max()), panel, case_count)

    def _simulate_source(self, scenario: Scenario) -> Floats:
        campaign = self._campaign
        name = "{:g} kg at ({:g}, {:g}, {:g})".format(scenario.mass_kg, *scenario.position)
        run = self._run_factory.create_run(replace(scenario, name=name), campaign.require_resolution())
        directory = Results(campaign.results / "setback").get_case_directory(run.id)
        try:
            simulation.simulate_case(run, directory, campaign.solver, campaign.config, self._cores)
        except CaseFailed as error:
            raise StandoffError(f"{directory.path}: the simulation of {name} failed: {error}") from None
        case = loads.read_loads(directory.result, run.id, campaign.config.extraction)
        return self._bound_loads(case.get_column)

    def _bound_loads(self, get_column: Callable[[str], Floats]) -> Floats:
        """Return the panels' loads, raised by their mesh errors."""
        values, errors = (
            np.stack([get_column(name)[..., self._indices] for name in names], axis=-1)
            for names in (LOAD_NAMES, MESH_ERRORS)
        )
        return values * (1 + np.nan_to_num(errors))

    def _compute_reflected_loads(self, sources: Sources) -> Floats:
        """Return Kingery-Bulmash for a surface burst at normal incidence, shaped (source, panel, load)."""
        scale = np.cbrt(2 * sources[0])[:, None]
        z = cdist(sources[1], self._panel_points) / scale
        factor = empirical.compute_directional_factor(
            z, np.linalg.norm(sources[2], axis=1, keepdims=True), 1.0
        )
        peak, impulse = (
            empirical.reflected_peak.extrapolate(z),
            scale * empirical.reflected_impulse.extrapolate(z),
        )
        return factor[..., None] * np.stack([peak, impulse], axis=-1)

    def _compute_direction(self) -> Floats:
        """Return the direction of the shortest line from the loaded parts to the zone, in plan."""
        line = shapely.shortest_line(self._footprint, self._zone.geometry)
        if line.length < 1e-6:  # The zone lies under an overhang, or over a roof.
            line = shapely.shortest_line(self._footprint.convex_hull.centroid, self._zone.geometry.centroid)
        if line.length < 1e-6:
            raise StandoffError(
                f"Zone {self._zone.name!r} is centred on the loaded parts, so no direction leads away."
            )
        return (np.diff(shapely.get_coordinates(line), axis=0)[0] / line.length).round(9) + 0.0

    def _list_positions(self) -> Floats:
        """Return the governing positions by descending utilisation, then a grid from near to far."""
        zone = self._zone
        governing = self._rows[[f"{load}_{axis}" for load in DESIGN_LOADS for axis in "xyz"]].to_numpy()
        plan = zone.sample_plan(max(PLAN_SPACING_M, zone.outline.length / MAX_OUTLINE_COUNT), INTERIOR_COUNT)
        heights = np.unique(np.linspace(*zone.limits["z"], HEIGHT_COUNT))
        grid = np.vstack([np.column_stack([plan, np.full(len(plan), height)]) for height in heights])
        order = np.argsort(cdist(grid, self._panel_points).min(axis=1).round(6), kind="stable")
        positions = np.vstack([governing.reshape(-1, 3), grid[order]])
        return positions[np.sort(np.unique(positions, axis=0, return_index=True)[1])]
