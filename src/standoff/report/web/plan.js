// The site plan of a campaign with zones. Dragging on it moves the source to the nearest point of any zone.
"use strict";

/** Returns a function that redraws the source from the x and y inputs. `onMove` takes whether a drag is in progress. */
function createPlan(svg, { keys, footprint, zones }, onMove) {
  const addShape = (tag, attributes) => {
    const shape = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    return shape;
  };
  const points = [...footprint, ...zones.map(({ outline }) => outline)].flat();
  const [[left, right], [bottom, top]] = [0, 1].map((axis) =>
    [Math.min, Math.max].map((select) => points.reduce((extreme, point) => select(extreme, point[axis]), points[0][axis])));
  // SVG coordinates start at the top left: float32 cannot resolve a building in map coordinates.
  const size = Math.max(right - left, top - bottom), margin = 0.06 * size;
  const formatPath = (ring) => `M${ring.map(([x, y]) => `${x - left} ${top - y}`).join("L")}`;
  svg.setAttribute("viewBox", [-margin, -margin, right - left + 2 * margin, top - bottom + 2.5 * margin].join(" "));
  addShape("path", { class: "footprint", d: footprint.map(formatPath).join("") });
  const areas = [];
  for (const { name, isPolygon, outline } of zones) {
    const shape = addShape("path", { class: isPolygon ? "zone area" : "zone", d: formatPath(outline) });
    if (isPolygon) areas.push(shape);
    const [xs, ys] = [0, 1].map((axis) => outline.map((point) => point[axis]));
    const x = (Math.min(...xs) + Math.max(...xs)) / 2 - left, y = top - Math.min(...ys) + 0.07 * size;
    addShape("text", { x, y, "font-size": 0.05 * size }).textContent = name;
  }
  const marker = addShape("circle", { r: 0.02 * size });

  function findNearestOutlinePoint([x, y]) {
    const candidates = zones.flatMap(({ outline }) => outline.slice(1).map(([endX, endY], index) => {
      const [startX, startY] = outline[index], [dx, dy] = [endX - startX, endY - startY];
      const fraction = Math.min(Math.max(((x - startX) * dx + (y - startY) * dy) / (dx * dx + dy * dy) || 0, 0), 1);
      return [startX + fraction * dx, startY + fraction * dy];
    }));
    const getDistance = (point) => Math.hypot(point[0] - x, point[1] - y);
    return candidates.reduce((nearest, point) => (getDistance(point) < getDistance(nearest) ? point : nearest));
  }

  function moveSource(event) {
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const target = [pointer.x + left, top - pointer.y];
    const position = areas.some((area) => area.isPointInFill(pointer)) ? target : findNearestOutlinePoint(target);
    for (const [axis, key] of keys.entries()) getElement(key).value = Number(position[axis].toFixed(2));
    svg.dispatchEvent(new Event("input", { bubbles: true }));
    onMove(event.type === "pointermove");
  }

  svg.onpointerdown = (event) => {
    svg.setPointerCapture(event.pointerId);
    moveSource(event);
  };
  svg.onpointermove = (event) => svg.hasPointerCapture(event.pointerId) && moveSource(event);
  return () => {
    const [x, y] = keys.map((key) => Number(getElement(key).value));
    marker.setAttribute("cx", x - left);
    marker.setAttribute("cy", top - y);
  };
}
