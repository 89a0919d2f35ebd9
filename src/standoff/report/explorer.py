"""The explorer: an HTTP server on the loopback interface, with one page and one JSON endpoint."""

import math
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import batched
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

import numpy as np
import orjson

from standoff.errors import StandoffError
from standoff.physics.loads import QUANTITIES
from standoff.prediction import CampaignModel, load_campaign_model
from standoff.report.document import render_template
from standoff.report.explorer_controls import SourceControls
from standoff.report.formatting import format_label
from standoff.report.results import read_results
from standoff.report.scene import build_scene, describe_source
from standoff.report.verdict import Verdict, evaluate_model, evaluate_results
from standoff.unit_system import UnitSystem

LOOPBACK = "127.0.0.1"
SCALE_MARGIN = 1.1  # allows for extremes between grid points
MAX_SCALE_RATIO = 1e4


class Explorer(ThreadingHTTPServer):
    """Serves the model at `model_path`. Port 0 selects a free port."""

    def __init__(
        self,
        model_path: Path,
        port: int = 0,
        allow_failed_mesh: bool = False,
        units: UnitSystem = UnitSystem.SI,
    ) -> None:
        self.model, self._lock = load_campaign_model(model_path), Lock()
        self.model.validate_mesh_verdict(allow_failed_mesh)
        self._controls = SourceControls(self.model, units)
        self._scales = np.array([units.get_scale(quantity) for quantity in QUANTITIES])
        # Lets an open page detect a restarted server, which may serve another model.
        self.server_id = uuid4().hex
        verdict = _evaluate_model_file(model_path, self.model, units)
        data = self._build_page_data()
        self.page = render_template(
            "explorer.html",
            name=str(model_path),
            verdict=verdict,
            data=data,
            mesh_error=self.model.describe_mesh_error(),
        ).encode()
        try:
            super().__init__((LOOPBACK, port), _RequestHandler)
        except OSError as error:
            raise StandoffError(
                f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
            ) from error

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}/"

    def predict_loads(self, query: Mapping[str, str]) -> dict[str, Any]:
        """Return the response to `query`. `value`, `low` and `high` are shaped (quantity, probe)."""
        scenario = self._controls.parse_scenario(query)
        with self._lock:
            loads = self.model.predict_loads([scenario], allow_failed_mesh=True, labels=self._controls.names)
        return {
            **{
                name: (self._scales * getattr(loads, name)[0]).T.tolist() for name in ("value", "low", "high")
            },
            "inRange": bool(loads.in_range[0]),
            "reason": loads.reasons.get(0, ""),
            "source": describe_source(scenario, self.model.centre, self._controls.units),
        }

    def _build_page_data(self) -> dict[str, Any]:
        model, units, source = self.model, self._controls.units, self._controls.compute_defaults()
        azimuth = (
            math.atan2(source["y"] - model.centre[1], source["x"] - model.centre[0])
            if model.zones
            else math.radians(source["azimuth_deg"])
        )
        return {
            "serverId": self.server_id,
            "scene": build_scene(
                model.structure, model.probes, None, model.ground, model.centre, azimuth, units
            ),
            "quantities": {quantity: format_label(quantity, units) for quantity in QUANTITIES},
            "sliders": self._controls.build_sliders(),
            "plan": self._controls.build_plan(),
            "scales": self._compute_colour_scales(),
        }

    def _compute_colour_scales(self) -> list[Any]:
        """Return each quantity's [min, max] over the trained range, so that colours compare across inputs."""
        scenarios = self._controls.sample_scenarios()
        if not scenarios:
            return [None] * len(QUANTITIES)
        minima, maxima = [], []
        for batch in batched(scenarios, 50, strict=False):
            loads = self.model.predict_loads(batch, allow_failed_mesh=True)
            minima.append(loads.value.min(axis=(0, 1)))
            maxima.append(loads.high.max(axis=(0, 1)))
        high = SCALE_MARGIN * np.max(maxima, axis=0)
        low = np.maximum(np.min(minima, axis=0) / SCALE_MARGIN, high / MAX_SCALE_RATIO)
        return list((self._scales * [low, high]).T.tolist())


def _evaluate_model_file(path: Path, model: CampaignModel, units: UnitSystem) -> Verdict:
    """Return the report's verdict if `path` is the model of a results directory."""
    if path.name != "model.h5" or not path.with_name("dataset.h5").is_file():
        reason = "They are read from a campaign's results directory, and this model is not that of one."
        return evaluate_model(model, reason)
    try:
        return evaluate_results(read_results(path.parent, units))
    except StandoffError as error:
        return evaluate_model(model, str(error))


class _RequestHandler(BaseHTTPRequestHandler):
    server: Explorer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page was closed, or its request timed out
            super().handle()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        # Checking the Host header prevents DNS rebinding, by which another site could read the model.
        if self.headers.get("Host", "").partition(":")[0] not in (LOOPBACK, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN, "Open this page as localhost")
        elif url.path == "/":
            self._send_body("text/html; charset=utf-8", self.server.page)
        elif url.path == "/loads":
            try:
                response = self.server.predict_loads(dict(parse_qsl(url.query)))
            except StandoffError as error:
                response = {"error": str(error)}
            self._send_body("application/json", orjson.dumps(response | {"serverId": self.server.server_id}))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send_body(self, content_type: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Disable the access log: a slider sends dozens of requests a second."""
