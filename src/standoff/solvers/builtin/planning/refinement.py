"""Refinement criteria: which air needs cells of a given size at a given time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from standoff.solvers.builtin.planning.domain_of_dependence import TimeWindows, WaveEstimate
from standoff.solvers.builtin.planning.frames import Floats
from standoff.solvers.builtin.planning.stages import Stage, get_site_bounds
from standoff.solvers.builtin.planning.targets import REFERENCE_RESOLUTION, Targets
from standoff.solvers.protocol import Case

# Radii around a point, in cells of the level in question. A front needs the approach to steepen on finer
# cells, and the edge of a small patch focuses a disturbance on its centre.
_FRONT_RADIUS, _BULK_RADIUS = 20, 12
_SHOCK_STRENGTHS, _APPROACH_RADII = (0.5, 2.0), (22, 16)  # against the incident peak in atmospheres
_ECHO_FRONT_RADIUS, _ECHO_BULK_RADIUS = 240, 96
_VORTEX_RADII = 4, 8  # for each indicator: the core of a vortex has a large second difference
_LOADING_RADIUS, _SUCTION_RADIUS, _MARGIN, _SITE_MARGIN = 8, 8, 4, 12
# The cell size for each phase of a load: near the point, over its own cell size.
_LOCAL_LOADING_RATIO, _LOCAL_SUCTION_RATIO = 2, 4
# Thresholds, as fractions of a point's peak.
_AMPLITUDE_THRESHOLD, _CURVATURE_THRESHOLD = 0.03, 0.02
_COARSE_CELLS_PER_RADIUS = (
    16  # coarser levels are refined around the whole wave, which also resolves its suction
)
_ECHO_THRESHOLD = 0.3
_ECHO_DETOUR = 3.0  # m/kg^(1/3): a peak that is this much later than the direct wave is an echo
_DEPENDENCE_RADII, _DEPENDENCE_MARGINS = (0, 100), (3, 18)  # in cells
_PILOT_RADIUS_FACTOR = 0.65
_LOCAL_LEAD_FACTOR, _ECHO_LEAD_FACTOR = 1.3, 1.5
_MAX_REFLECTION_FACTOR = 4
_INACTIVE = -1.0
_TOLERANCE = 1 + 1e-9


class RefinementZones(NamedTuple):
    """Spheres in grid coordinates.

    Air within `radii[zone, n]` is refined if indicator n reaches `thresholds[zone, n]`, and if it is
    within `site_margins[zone]` of the box `site_bounds`.

    The indicators are the positive overpressure and the magnitude of its second difference, in atmospheres.
    """

    centres: Floats
    radii: Floats
    thresholds: Floats
    site_margins: Floats
    site_bounds: Floats

    def scale_lengths(self, factor: float) -> "RefinementZones":
        centres, radii, thresholds, margins, bounds = self
        return RefinementZones(
            factor * centres, factor * radii, thresholds, factor * margins, factor * bounds
        )


class SourceCriterion:
    """Keeps the stage's `cells_per_radius` across the early wave; in a symmetric stage, refines all fronts
    too.
    """

    def __init__(self, case: Case, stage: Stage) -> None:
        self._stage, self._wave = stage, WaveEstimate(case)
        self._centres = stage.domain.frame.transform_points(np.array([case.scenario.position] * 2, float))

    def __call__(self, cell_size: float, time_s: float) -> RefinementZones:
        stage, is_symmetric = self._stage, self._stage.domain.frame.dimension_count < 3
        radius = max(self._wave.compute_front_radius(time_s), stage.start_radius)
        bulk_size = radius / stage.cells_per_radius
        if is_symmetric:
            bulk_size = min(bulk_size, stage.max_bulk_cell_size)
        peak = float(self._wave.compute_incident_peak(radius))
        # The first zone is refined whatever the flow, and the second wherever the wave is.
        radii, thresholds = (
            np.full((2, 2), _INACTIVE),
            np.array([[0, 0], [min(1e-3, 0.01 * peak), 0.005 * peak]]),
        )
        if time_s == 0 or cell_size > radius / _COARSE_CELLS_PER_RADIUS:
            radii[0, 0] = 1.2 * radius + _MARGIN * cell_size
        elif 2 * cell_size > bulk_size * _TOLERANCE and bulk_size <= stage.max_bulk_cell_size:
            radii[:, 0] = 0.9 * radius, np.inf
        elif is_symmetric and cell_size * _TOLERANCE > stage.front_cell_size:
            radii[1, 1] = np.inf
        return _create_zones(self._centres, radii, thresholds)


class PointCriterion:
    """Refines the air that can affect each point, finely for its peak and more coarsely for later phases.

    `get_windows` gives the current knowledge of each point's load. An end that is not known yet is infinite.
    """

    def __init__(
        self,
        case: Case,
        stage: Stage,
        targets: Targets,
        get_windows: Callable[[float], TimeWindows],
        is_pilot: bool,
    ) -> None:
        self._source_criterion, self._wave = SourceCriterion(case, stage), WaveEstimate(case)
        self._targets, self._get_windows = targets, get_windows
        self._centres = targets.frame.transform_points(targets.points)
        self._edge_centres = targets.frame.transform_points(targets.edge_points)
        self._distances = np.linalg.norm(targets.points - case.scenario.position, axis=1)
        self._site_bounds = get_site_bounds(case, targets)
        corners = np.vstack(
            [self._site_bounds, targets.frame.transform_points(np.array(case.scenario.position))]
        )
        self._echo_bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
        direct_windows = self._wave.estimate_windows(targets.points)
        self._incident_peaks = direct_windows.peak
        self._direct_paths = self._wave.compute_signal_path(direct_windows[1:3])
        transit_size, sizes = targets.transit_cell_size, targets.cell_sizes
        self._transit_sizes = np.array([[transit_size], [targets.loading_cell_size]])
        self._loading_sizes = np.maximum(sizes, np.minimum(_LOCAL_LOADING_RATIO * sizes, transit_size))
        self._local_scale = _PILOT_RADIUS_FACTOR if is_pilot else 1.0
        self._echo_cell_size = transit_size * (1 if is_pilot else 2)
        # The ranges of echoes are fixed in metres, so that a finer resolution resolves them better too.
        self._echo_scale = (case.structure is not None) * REFERENCE_RESOLUTION / case.resolution
        # That of the coarsest level that sees each point.
        self.max_cell_sizes = np.full(len(targets.points), np.inf)

    def __call__(self, cell_size: float, time_s: float) -> RefinementZones:
        targets, size, windows = self._targets, cell_size * _TOLERANCE, self._get_windows(time_s)
        travelled = float(self._wave.compute_signal_path(time_s))
        # A reflection multiplies the peak, and must not hide the incident front from the thresholds.
        max_peaks = _MAX_REFLECTION_FACTOR * self._incident_peaks
        thresholds = np.outer(
            np.minimum(windows.peak, max_peaks), (_AMPLITUDE_THRESHOLD, _CURVATURE_THRESHOLD)
        )
        # These arrays have a row for the peak and one for the rest of the loading.
        remaining = self._wave.compute_signal_path(windows[1:3]) - travelled
        dependence_radii = np.where(remaining > 0, _widen_radii(remaining, cell_size), _INACTIVE)
        # A strong shock steepens within a few cells.
        approach_cells = np.interp(
            np.minimum(windows.peak, self._incident_peaks), _SHOCK_STRENGTHS, _APPROACH_RADII
        )
        local_cells = (
            np.where(
                size > 2 * targets.cell_sizes,
                approach_cells,
                np.where(size > targets.cell_sizes, _FRONT_RADIUS, -1),
            ),
            np.where(
                size > 2 * self._loading_sizes,
                _BULK_RADIUS,
                np.where(size > self._loading_sizes, _LOADING_RADIUS, -1),
            ),
        )
        is_transit = size > self._transit_sizes
        direct_radii = np.where(
            is_transit, _widen_radii(self._direct_paths - travelled, cell_size), _INACTIVE
        )
        echo_radii = self._echo_scale * cell_size * np.array([[_ECHO_FRONT_RADIUS], [_ECHO_BULK_RADIUS]])

        def limit_radii(radii: Floats) -> Floats:
            """Limit the rows to the domain of dependence, and return them in the indicators' order."""
            return np.minimum(radii, dependence_radii)[::-1].T

        def defer_front(radii: Floats, factor: float) -> Floats:
            """Ignore fronts until the one that can give the peak has `factor` times the radius to travel."""
            return np.array([np.where(lead < factor * radii[0], radii[0], _INACTIVE), radii[1]])

        lead = self._wave.compute_signal_path(windows.peak_start_s) - travelled - _MARGIN * cell_size
        local_radii = defer_front(np.array(local_cells) * self._local_scale * cell_size, _LOCAL_LEAD_FACTOR)
        zones = [
            self._source_criterion(cell_size, time_s),
            _create_zones(self._centres, limit_radii(np.maximum(local_radii, direct_radii)), thresholds),
            self._create_suction_zones(cell_size, travelled),
        ]
        # The vortices at edges, which set the impulse beside them, need the point's own cells.
        owners = targets.edge_owners
        has_vortex = (size > targets.cell_sizes[owners]) & (remaining[1, owners] > 0)
        radii = np.where(has_vortex[:, None], np.multiply(_VORTEX_RADII, cell_size), _INACTIVE)
        zones.append(_create_zones(self._edge_centres, radii, thresholds[owners]))
        if self._echo_scale:
            # A wave that has left the site cannot return.
            margin = self._echo_scale * _SITE_MARGIN * cell_size
            radii = np.where(is_transit & np.isfinite(remaining), echo_radii, _INACTIVE)
            radii = limit_radii(defer_front(radii, _ECHO_LEAD_FACTOR))
            zones.append(_create_zones(self._centres, radii, thresholds, margin))
            if size > self._echo_cell_size:  # at any time, for a wave whose reflection could exceed a peak
                radii = np.tile((echo_radii[0, 0], _INACTIVE), (len(thresholds), 1))
                candidate_thresholds = np.outer(windows.peak, (_ECHO_THRESHOLD, 0))
                zones.append(_create_zones(self._centres, radii, candidate_thresholds, margin))
        *fields, _ = zip(*zones, strict=True)
        # The wave to a reflector is not on the direct path to any point.
        detours = remaining[0] + travelled - self._direct_paths[0]
        has_echo = detours.max() > _ECHO_DETOUR * self._wave.length_scale
        bounds = self._echo_bounds if has_echo else self._site_bounds
        return RefinementZones._make([*map(np.concatenate, fields), bounds])

    def _create_suction_zones(self, cell_size: float, travelled: float) -> RefinementZones:
        """Suction has no indicator, so its air is refined from the time that the wave can be there."""
        targets, radius = self._targets, _SUCTION_RADIUS * cell_size
        sizes = np.maximum(_LOCAL_SUCTION_RATIO * targets.cell_sizes, targets.transit_cell_size)
        is_active = cell_size * _TOLERANCE > np.minimum(sizes, self.max_cell_sizes)
        is_active &= self._distances < travelled + radius
        radii = np.where(is_active[:, None], (radius, _INACTIVE), _INACTIVE)
        return _create_zones(self._centres, radii, np.zeros_like(radii))


def _widen_radii(radii: Floats, cell_size: float) -> Floats:
    """Add a margin to the domains of dependence of the peak and the loading, which are the rows of `radii`.

    The edge of the refined front disturbs the flow. With a constant margin, the disturbances from the whole
    path would reach the point together, as a false second peak.
    """
    front_cells = np.interp(radii[0] / cell_size, _DEPENDENCE_RADII, _DEPENDENCE_MARGINS)
    return np.array([radii[0] + front_cells * cell_size, radii[1] + _MARGIN * cell_size])


def _create_zones(
    centres: Floats, radii: Floats, thresholds: Floats, site_margin: float = np.inf
) -> RefinementZones:
    """Omit the zones whose radii are both negative."""
    is_active = np.maximum(radii[:, 0], radii[:, 1]) >= 0
    margins = np.full(is_active.sum(), site_margin)
    return RefinementZones(
        centres[is_active], radii[is_active], thresholds[is_active], margins, np.zeros((2, 3))
    )
