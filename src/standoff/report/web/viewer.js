// The rotatable structure, coloured by load. Both the report and the explorer use it.
"use strict";

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const getPixelRatio = () => Math.max(1.5, Math.min(2, devicePixelRatio));
const DEFAULT_ELEVATION = 0.46, MIN_ELEVATION = -0.35; // radians; the minimum shows the underside of a canopy
const TEXT_COLOUR = "#1c2733", GREY = "#5d6b7a", SOURCE_COLOUR = "#1f5f9e", NO_DATA_RGB = [208, 213, 219];

/** Formats to at most `digits` significant figures, with no exponent. */
function formatNumber(value, digits = 4) {
  return Number.isFinite(value) ? value.toLocaleString("en", { maximumSignificantDigits: digits }) : "–";
}

function getPositiveRange(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) if (value > 0) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [1, 1];
}

function findMaxIndex(values) {
  return Math.max(0, values.indexOf(getPositiveRange(values)[1]));
}

/** Selects a probe through the page's probe control, so that its handlers and the URL follow. */
function selectProbe(index) {
  getElement("probe").selectedIndex = index;
  getElement("probe").dispatchEvent(new Event("input", { bubbles: true }));
}

function roundStep(minimum) {
  const decade = 10 ** Math.floor(Math.log10(minimum));
  return decade * [1, 2, 5, 10].find((factor) => factor * decade >= minimum);
}

/** Fills a table body with text. Nothing from a user's file is ever parsed as HTML. */
function fillRows(body, rows) {
  body.replaceChildren();
  for (const cells of rows) {
    const row = body.insertRow();
    for (const text of cells) row.insertCell().textContent = text;
  }
}

class Viewer {
  constructor(root, scene, onSelect) {
    Object.assign(this, { root, scene, onSelect, selectedIndex: -1, load: null, visibleProbes: [] });
    this.canvas = root.querySelector("canvas");
    this.mesh = Object.fromEntries(Object.entries(scene.mesh).map(([name, encoded]) => [name, decodeArray(encoded)]));
    this.probes = decodeArray(scene.probes.points);
    this.probeNormals = decodeArray(scene.probes.normals);
    this.palette = new Uint8Array([...decodeArray(scene.palette), ...NO_DATA_RGB]);
    this.levels = new Float32Array(this.mesh.vertices.length / 3).fill(NaN);
    this.boundsCentre = scene.bounds[0].map((low, axis) => (low + scene.bounds[1][axis]) / 2);
    this.radius = Math.max(Math.hypot(...addScaled(scene.bounds[1], scene.bounds[0], -1)) / 2, 0.5);
    this.computeHalfExtent();
    this.resetView();
    this.addEventListeners();
    new ResizeObserver(() => this.invalidateRaster()).observe(this.canvas);
  }

  /** Computes the projected distances from the centre to the side, top and bottom, over all azimuths. */
  computeHalfExtent() {
    this.halfExtent = { side: 0.3, up: 0.3, down: 0.3 };
    for (const points of [this.mesh.vertices, this.probes]) {
      for (let index = 0; index < points.length / 3; index++) {
        const [x, y, z] = addScaled(getPoint(points, index), this.boundsCentre, -1), side = Math.hypot(x, y);
        const [depth, height] = [side * Math.sin(DEFAULT_ELEVATION), z * Math.cos(DEFAULT_ELEVATION)];
        for (const [name, value] of Object.entries({ side, up: depth + height, down: depth - height })) {
          this.halfExtent[name] = Math.max(this.halfExtent[name], value);
        }
      }
    }
  }

  getControl(name) {
    return this.root.querySelector(`[name=${name}]`);
  }

  /** Formats a scene point in the user's coordinate system. */
  formatPosition(point) {
    const { perMetre, symbol } = this.scene.lengthUnit;
    const [x, y, z] = addScaled(point, this.scene.origin, 1).map((value) => Number((value * perMetre).toFixed(2)));
    return `x = ${x}, y = ${y}, z = ${z} ${symbol}`;
  }

  formatProbePosition(index) {
    return this.formatPosition(getPoint(this.probes, index));
  }

  /** Rotates to the nearest view in which the probe is visible, so that it can be clicked. */
  revealProbe(index) {
    const point = getPoint(this.probes, index), normal = getPoint(this.probeNormals, index);
    const { azimuth, elevation } = this;
    for (const candidateElevation of [elevation, 0.1, 1.2, MIN_ELEVATION]) {
      for (const offset of [0, 0.5, -0.5, 1.1, -1.1, 1.7, -1.7, 2.4, -2.4, Math.PI]) {
        Object.assign(this, { azimuth: azimuth + offset, elevation: candidateElevation });
        const camera = this.buildCamera();
        if (normal.some(Boolean) && computeDot(normal, camera.viewDirection) < 0.2) continue;
        this.raster = new Raster(this.mesh, camera, getPixelRatio());
        if (!this.raster.isOccluded(camera.projectPoint(point))) return this.invalidateRaster();
      }
    }
    Object.assign(this, { azimuth, elevation }).invalidateRaster();
  }

  resetView() {
    Object.assign(this, { azimuth: this.scene.azimuth, elevation: DEFAULT_ELEVATION, zoom: 1, pan: [0, 0], raster: null });
  }

  /** `load` has `values` (probes, then surface points), `title`, and optionally `range` and `source`. Null removes all colours. */
  showLoad(load) {
    this.load = load;
    this.root.classList.toggle("withdrawn", !load);
    this.canvas.title = "";
    this.isColoured = false;
    this.requestDraw();
    if (!load) return void this.levels.fill(NaN);
    const [low, high] = load.range ?? getPositiveRange(load.values);
    this.range = [low, Math.max(high, low * 1.01)];
    const samples = Float32Array.from(load.values, (value) => this.getColourLevel(value));
    const { neighbours, weights } = this.mesh;
    const count = neighbours.length / this.levels.length;
    for (let v = 0; v < this.levels.length; v++) {
      let sum = 0, total = 0;
      for (let k = v * count; k < (v + 1) * count; k++) {
        if (Number.isNaN(samples[neighbours[k]])) continue;
        sum += weights[k] * samples[neighbours[k]];
        total += weights[k];
      }
      this.levels[v] = sum / total;
    }
    if (this.getControl("frame-source").checked) this.raster = null;
  }

  getColourLevel(value) {
    if (!Number.isFinite(value)) return NaN;
    const [low, high] = this.range;
    return 255 * Math.min(1, Math.log(Math.max(value, low) / low) / Math.log(high / low));
  }

  getColour(level) {
    const start = Number.isNaN(level) ? 768 : 3 * Math.floor(level);
    return `rgb(${this.palette.slice(start, start + 3).join()})`;
  }

  selectProbe(index) {
    this.selectedIndex = index;
    this.requestDraw();
  }

  invalidateRaster() {
    this.raster = null;
    this.requestDraw();
  }

  requestDraw() {
    this.frameRequest ||= requestAnimationFrame(() => {
      this.frameRequest = 0;
      this.drawFrame();
    });
  }

  buildCamera() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { side, up, down } = this.halfExtent;
    let target = addScaled(this.boundsCentre, [0, 0, 1], (up - down) / 2 / Math.cos(DEFAULT_ELEVATION)), margin = 0;
    if (this.getControl("frame-source").checked && this.load?.source) {
      const offset = addScaled(this.load.source.position, target, -1);
      target = addScaled(target, offset, 0.4);
      margin = 0.5 * Math.hypot(...offset);
    }
    const legendWidth = width < 600 ? 70 : 0; // a narrow canvas has no free margin for the legend
    const halfWidth = legendWidth ? 0.48 * (width - legendWidth) : 0.38 * width;
    const scale = this.zoom * Math.min(halfWidth / (side + margin), (0.9 * height) / (up + down + 2 * margin));
    const camera = new Camera({ azimuth: this.azimuth, elevation: this.elevation, target, scale, width, height });
    camera.target = addScaled(addScaled(target, camera.right, (legendWidth / 2 - this.pan[0]) / scale), camera.up, this.pan[1] / scale);
    return camera;
  }

  drawFrame() {
    const { canvas } = this;
    if (!canvas.clientWidth) return;
    const pixelRatio = getPixelRatio();
    if (!this.raster) {
      this.raster = new Raster(this.mesh, this.buildCamera(), this.isDragging ? 1 : pixelRatio);
      [canvas.width, canvas.height] = [canvas.clientWidth * pixelRatio, canvas.clientHeight * pixelRatio];
      [this.isColoured, this.groundImage] = [false, null];
    }
    if (!this.isColoured) this.raster.applyColours(this.levels, this.palette);
    this.isColoured = true;
    const { camera } = this.raster;
    const context = canvas.getContext("2d", { willReadFrequently: true });
    context.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
    context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    if (this.groundImage) {
      context.putImageData(this.groundImage, 0, 0);
    } else {
      if (this.scene.ground) this.drawGround(context, camera);
      this.groundImage = context.getImageData(0, 0, canvas.width, canvas.height);
    }
    context.drawImage(this.raster.canvas, 0, 0, camera.width, camera.height);
    if (this.load?.source) this.drawSource(context, camera, this.load.source);
    this.drawProbes(context, camera);
    this.drawAxes(context, camera);
    if (this.load) this.drawLegend(context, camera);
  }

  drawPolyline(context, points, colour, width = 1) {
    context.beginPath();
    for (const [x, y] of points) context.lineTo(x, y);
    Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
  }

  drawCircle(context, [x, y], radius, fill, outline, width = 1) {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: fill, strokeStyle: outline, lineWidth: width }).fill();
    context.stroke();
  }

  drawText(context, text, x, y, align = "left", colour = GREY) {
    Object.assign(context, { textAlign: align, textBaseline: "middle", lineJoin: "round", fillStyle: colour });
    Object.assign(context, { strokeStyle: "#ffffffd0", lineWidth: 3 }).strokeText(text, x, y);
    context.fillText(text, x, y);
  }

  drawGround(context, camera) {
    const gridRadius = (0.55 * camera.width) / camera.scale, step = roundStep(gridRadius / 10);
    const centre = [...this.boundsCentre.slice(0, 2), 0];
    const [x, y] = camera.projectPoint(centre);
    const gradient = context.createRadialGradient(x, y, 0, x, y, 0.85 * gridRadius * camera.scale);
    gradient.addColorStop(0, "#5d6b7a55");
    gradient.addColorStop(1, "#5d6b7a00");
    const corner = centre.map((value) => step * Math.round(value / step));
    for (let line = -20; line <= 20; line++) {
      for (const [across, lengthwise] of [[[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [1, 0, 0]]]) {
        const start = addScaled(corner, across, line * step);
        this.drawPolyline(context, [-20, 20].map((end) => camera.projectPoint(addScaled(start, lengthwise, end * step))), gradient, 0.8);
      }
    }
  }

  /** Draws the source or, if it is outside the canvas, an arrow from its direction. */
  drawSource(context, camera, { position, label }) {
    const offset = addScaled(position, this.scene.centre, -1), distance = Math.hypot(...offset);
    const projectFraction = (fraction) => camera.projectPoint(addScaled(this.scene.centre, offset, fraction));
    const isInsideCanvas = ([x, y]) => x > 90 && x < camera.width - 90 && y > 44 && y < camera.height - 24;
    let end = 1;
    if (!isInsideCanvas(projectFraction(1))) end = Math.min(1, (1.5 * this.radius) / distance);
    while (end > 0.02 && !isInsideCanvas(projectFraction(end))) end *= 0.97;
    for (let dashIndex = 0; dashIndex < 60; dashIndex += 2) {
      const ends = [projectFraction((end * dashIndex) / 60), projectFraction((end * (dashIndex + 1.2)) / 60)];
      if (!ends.some((point) => this.raster.isOccluded(point))) this.drawPolyline(context, ends, SOURCE_COLOUR, 1.5);
    }
    const [x, y] = projectFraction(end), [cx, cy] = projectFraction(0);
    if (end === 1) {
      if (this.scene.ground) this.drawPolyline(context, [[x, y], camera.projectPoint([...position.slice(0, 2), 0])], `${SOURCE_COLOUR}66`);
      this.drawCircle(context, [x, y], 7, this.raster.isOccluded(projectFraction(1)) ? `${SOURCE_COLOUR}55` : SOURCE_COLOUR, "#fff", 2);
    } else {
      const heading = Math.atan2(cy - y, cx - x);
      const getArrowheadEnd = (angle) => [x - 11 * Math.cos(heading + angle), y - 11 * Math.sin(heading + angle)];
      this.drawPolyline(context, [getArrowheadEnd(0.5), [x, y], getArrowheadEnd(-0.5)], SOURCE_COLOUR, 2.5);
    }
    this.drawCircle(context, [20, 20], 5, SOURCE_COLOUR, "#fff");
    this.drawText(context, `Source: ${label}${end < 1 && camera.width > 420 ? ", along the dashed line" : ""}`, 32, 20, "left", SOURCE_COLOUR);
  }

  drawProbes(context, camera) {
    this.visibleProbes = [];
    for (let index = 0; index < this.probes.length / 3; index++) {
      const screenPoint = camera.projectPoint(getPoint(this.probes, index));
      const isVisible = computeDot(getPoint(this.probeNormals, index), camera.viewDirection) >= 0 && !this.raster.isOccluded(screenPoint);
      if (isVisible && this.getControl("show-probes").checked) this.visibleProbes.push({ index, screenPoint });
    }
    const spacing = (this.radius * camera.scale) / Math.sqrt(this.probes.length / 3);
    const radius = this.levels.length ? Math.max(1.2, Math.min(3.2, 0.16 * spacing)) : 6;
    for (const { index, screenPoint } of this.visibleProbes.sort((a, b) => a.screenPoint[2] - b.screenPoint[2])) {
      const [x, y] = getPoint(this.probes, index), groundPoint = camera.projectPoint([x, y, 0]);
      const inAir = !getPoint(this.probeNormals, index).some(Boolean);
      if (inAir && this.scene.ground && !this.raster.isOccluded(groundPoint)) this.drawPolyline(context, [screenPoint, groundPoint], `${GREY}44`);
      const level = this.load ? this.getColourLevel(this.load.values[index]) : NaN;
      this.drawCircle(context, screenPoint, radius, this.getColour(level), level > 170 && this.levels.length ? "#ffffffcc" : TEXT_COLOUR, 0.8);
    }
    if (this.selectedIndex < 0) return;
    const screenPoint = camera.projectPoint(getPoint(this.probes, this.selectedIndex));
    context.setLineDash(this.visibleProbes.some(({ index }) => index === this.selectedIndex) ? [] : [3, 3]);
    this.drawCircle(context, screenPoint, radius + 5, "#0000", "#fff", 4);
    this.drawCircle(context, screenPoint, radius + 5, "#0000", SOURCE_COLOUR, 2);
    context.setLineDash([]);
  }

  drawAxes(context, camera) {
    const [x, y] = [42, camera.height - 38];
    for (const [axis, name] of ["x", "y", "z"].entries()) {
      const getAxisEnd = (length) => [x + length * camera.right[axis], y - length * camera.up[axis]];
      this.drawPolyline(context, [[x, y], getAxisEnd(22)], GREY, 1.2);
      this.drawText(context, name, ...getAxisEnd(31), "center");
    }
    const { perMetre, symbol } = this.scene.lengthUnit, pixelsPerUnit = camera.scale / perMetre;
    const length = roundStep(45 / pixelsPerUnit), end = camera.width - 20, base = camera.height - 20;
    const start = end - length * pixelsPerUnit;
    this.drawPolyline(context, [[start, base - 4], [start, base], [end, base], [end, base - 4]], GREY, 1.2);
    this.drawText(context, `${formatNumber(length)} ${symbol}`, (start + end) / 2, base - 10, "center");
  }

  drawLegend(context, camera) {
    const [low, high] = this.range, x = camera.width - 74, top = 52, height = Math.min(240, camera.height - 90);
    const gradient = context.createLinearGradient(0, top + height, 0, top);
    for (let level = 0; level <= 255; level += 15) gradient.addColorStop(level / 255, this.getColour(level));
    Object.assign(context, { fillStyle: gradient }).fillRect(x, top, 12, height);
    this.drawText(context, this.load.title, camera.width - 14, camera.width < 600 ? 36 : 20, "right", TEXT_COLOUR);
    const [minValue, maxValue] = getPositiveRange(this.load.values);
    const overflowPrefixes = { 0: minValue < low ? "≤ " : "", 4: maxValue > high ? "≥ " : "" };
    for (let tick = 0; tick <= 4; tick++) {
      this.drawText(context, (overflowPrefixes[tick] ?? "") + formatNumber(low * (high / low) ** (tick / 4), 3), x + 18, top + height * (1 - tick / 4));
    }
  }

  findProbeAt(event) {
    const getDistance = ({ screenPoint }) => Math.hypot(screenPoint[0] - event.offsetX, screenPoint[1] - event.offsetY);
    return this.visibleProbes.filter((screenPoint) => getDistance(screenPoint) < 12).sort((a, b) => getDistance(a) - getDistance(b))[0]?.index ?? -1;
  }

  rotateView(right, down) {
    this.azimuth -= right / 140;
    this.elevation = Math.max(this.scene.ground ? MIN_ELEVATION : -Math.PI / 2, Math.min(Math.PI / 2, this.elevation + down / 140));
    this.invalidateRaster();
  }

  zoomBy(factor) {
    this.zoom = Math.max(0.1, Math.min(30, this.zoom * factor));
    this.invalidateRaster();
  }

  addEventListeners() {
    const { canvas } = this;
    let lastPointer = null;
    canvas.onpointerdown = (event) => {
      lastPointer = [event.clientX, event.clientY];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (!lastPointer) {
        const index = this.findProbeAt(event);
        canvas.style.cursor = index < 0 ? "" : "pointer";
        canvas.title = index < 0 ? "" : `${this.scene.probes.names[index]}: ${formatNumber(this.load?.values[index])}`;
        return;
      }
      const [right, down] = [event.clientX - lastPointer[0], event.clientY - lastPointer[1]];
      if (!this.isDragging && Math.hypot(right, down) < 4) return;
      [lastPointer, this.isDragging] = [[event.clientX, event.clientY], true];
      if (event.shiftKey) this.pan = [this.pan[0] + right, this.pan[1] + down];
      this.rotateView(event.shiftKey ? 0 : right, event.shiftKey ? 0 : down);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (this.isDragging) this.invalidateRaster();
      else if (this.findProbeAt(event) >= 0) this.onSelect(this.findProbeAt(event));
      [lastPointer, this.isDragging] = [null, false];
    };
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && document.activeElement !== canvas) return; // let the page scroll
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 500));
    }, { passive: false });
    canvas.onkeydown = (event) => {
      const step = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] }[event.key];
      if (!step) return;
      event.preventDefault();
      this.rotateView(...step);
    };
    this.getControl("zoom-in").onclick = () => this.zoomBy(1.3);
    this.getControl("zoom-out").onclick = () => this.zoomBy(1 / 1.3);
    this.getControl("reset-view").onclick = () => {
      this.resetView();
      this.invalidateRaster();
    };
    this.getControl("frame-source").onchange = this.getControl("show-probes").onchange = () => this.invalidateRaster();
  }
}
