// Sends the scenario's parameters to the server and displays the response. No load is computed here.
"use strict";

const REQUEST_TIMEOUT_MS = 5000;
const MAX_DRAG_LAG_MS = 200; // while a slider is dragged, loads may lag it by this much, which avoids flicker

const quantityNames = Object.keys(data.quantities);
const viewer = new Viewer(getElement("viewer"), data.scene, selectProbe);
const drawPlan = data.plan && createPlan(getElement("plan"), data.plan, showInputs);
let prediction = null; // null whenever the loads are withdrawn
let isFetching = false, lagTimer = 0, mustRevealProbe = true;

const buildQuery = () => String(new URLSearchParams(data.sliders.map(({ key }) => [key, getElement(key).value])));

function showStatus(level, title, text) {
  const banner = getElement("status");
  banner.className = `banner ${level}`;
  banner.querySelector("strong").textContent = title;
  banner.querySelector("span").textContent = text;
  getElement("viewer").classList.toggle("out-of-range", level === "bad");
}

function showProbe() {
  const index = getElement("probe").selectedIndex;
  const formatCell = (bound, quantity) => formatNumber(prediction?.[bound][quantity][index]);
  fillRows(getElement("probe-loads").tBodies[0], Object.values(data.quantities).map((label, quantity) =>
    [label, formatCell("value", quantity), `${formatCell("low", quantity)} to ${formatCell("high", quantity)}`]));
  getElement("probe-position").textContent = index < 0 ? "" : `At ${viewer.formatProbePosition(index)}`;
  viewer.selectProbe(index);
}

function showLoads() {
  const maximumButton = getElement("maximum");
  maximumButton.textContent = getElement("source-position").textContent = "";
  if (!prediction) return viewer.showLoad(null);
  const quantity = getElement("quantity").selectedIndex, bound = getElement("bound").value;
  const label = data.quantities[quantityNames[quantity]];
  const [value, low, high] = ["value", "low", "high"].map((name) => prediction[name][quantity]);
  const values = bound === "width" ? value.map((mean, i) => (100 * (high[i] - low[i])) / mean) : prediction[bound][quantity];
  const titles = { value: label, high: `${label}, upper bound`, low: `${label}, lower bound` };
  viewer.showLoad({
    values,
    title: titles[bound] ?? "Width of the 95% interval (% of the estimate)",
    range: bound === "width" || getElement("autoscale").checked ? null : data.scales[quantity],
    source: prediction.source,
  });
  const index = findMaxIndex(values);
  maximumButton.textContent = `Largest: ${formatNumber(values[index])} at ${data.scene.probes.names[index]}`;
  maximumButton.onclick = () => {
    selectProbe(index);
    viewer.revealProbe(index);
  };
  getElement("source-position").textContent = `Source at ${viewer.formatPosition(prediction.source.position)}, aimed at the centre.`;
}

function withdrawLoads(level = "note", title = "Waiting for the server.", text = "No loads are shown until it responds.") {
  prediction = null;
  showStatus(level, title, text);
  showLoads();
  showProbe();
}

function showResponse(response) {
  if (response.error) return withdrawLoads("bad", "No prediction.", response.error);
  if (response.serverId !== data.serverId) return location.reload(); // it may now serve another model
  prediction = response;
  if (response.inRange) showStatus("good", "Inside the trained range.", data.plan ? "The source is in a zone." : "Sliders are blue where the model was trained.");
  else showStatus("bad", "Outside the trained range: do not use these loads.", response.reason);
  showLoads();
  if (getElement("probe").selectedIndex < 0) getElement("probe").selectedIndex = findMaxIndex(response.value[0]);
  if (mustRevealProbe) viewer.revealProbe(getElement("probe").selectedIndex);
  mustRevealProbe = false;
  showProbe();
}

async function fetchLoads(query) {
  try {
    const response = await fetch(`loads?${query}`, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    return await response.json();
  } catch (error) {
    if (error.name === "TimeoutError") return { error: "The server is not responding. Retrying.", mustRetry: true };
    return { error: "The server has stopped. Run standoff explore again." };
  }
}

/** Keeps at most one request in flight, and repeats until the response matches the current inputs. */
async function updateLoads(isDragging = false) {
  drawPlan?.();
  if (isDragging) lagTimer ||= setTimeout(withdrawLoads, MAX_DRAG_LAG_MS);
  else withdrawLoads();
  if (isFetching) return;
  isFetching = true;
  for (let isDone = false; !isDone; ) {
    const query = buildQuery(), deadline = performance.now() + MAX_DRAG_LAG_MS;
    const response = await fetchLoads(query);
    const isCurrent = query === buildQuery(), remainingMs = deadline - performance.now();
    if (isCurrent || (remainingMs > 0 && document.querySelector("[type=range]:active, #plan:active"))) {
      clearTimeout(lagTimer);
      lagTimer = isCurrent ? 0 : setTimeout(withdrawLoads, remainingMs);
      showResponse(response);
    }
    isDone = isCurrent && !response.mustRetry;
  }
  isFetching = false;
}

/** Call after the number inputs were set by code. */
function showInputs(isDragging = false) {
  for (const { key } of data.sliders) getElement(key).nextElementSibling.value = getElement(key).value;
  updateLoads(isDragging);
}

for (const { key, min, max, low, high } of data.sliders) {
  const numberInput = getElement(key), slider = numberInput.nextElementSibling;
  slider.parentElement.style.setProperty("--from", `${(100 * (low - min)) / (max - min)}%`);
  slider.parentElement.style.setProperty("--to", `${(100 * (high - min)) / (max - min)}%`);
  const step = roundStep((max - min) / 500);
  slider.oninput = () => {
    numberInput.value = Number((step * Math.round(slider.value / step)).toPrecision(6));
    updateLoads(slider.matches(":active"));
  };
  numberInput.oninput = () => {
    slider.value = numberInput.value;
    updateLoads();
  };
}
for (const name of data.scene.probes.names) getElement("probe").add(new Option(name, name));
getElement("probe").selectedIndex = -1; // the first prediction selects the most loaded probe
getElement("probe").oninput = showProbe;
getElement("parameters").onsubmit = (event) => event.preventDefault();
for (const id of ["quantity", "bound", "autoscale"]) getElement(id).oninput = showLoads;
bindUrlState(showInputs);
