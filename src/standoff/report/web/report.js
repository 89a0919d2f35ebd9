// Selects the simulated loads that the report's viewer displays.
"use strict";

const loads = decodeArray(data.loads); // shaped (case, quantity, sample)
const quantityLabels = Object.values(data.quantities);
const sampleCount = loads.length / data.cases.length / quantityLabels.length;
const probeNames = data.scene.probes.names;
const viewer = new Viewer(getElement("viewer"), data.scene, selectProbe);

function getValues(quantity) {
  const start = sampleCount * (getElement("case").selectedIndex * quantityLabels.length + quantity);
  return loads.subarray(start, start + sampleCount);
}

function showLoads() {
  const quantity = getElement("quantity").selectedIndex, probe = getElement("probe");
  const { source } = data.cases[getElement("case").selectedIndex];
  viewer.showLoad({ values: getValues(quantity), title: quantityLabels[quantity], source });
  if (probe.selectedIndex < 0) probe.selectedIndex = findMaxIndex(getValues(0).subarray(0, probeNames.length));
  const index = probe.selectedIndex;
  // The entry without a source is the maximum over all cases, whose values come from different cases.
  const cells = data.governingCases.map((caseNames, column) =>
    formatNumber(getValues(column)[index]) + (source ? "" : ` (${caseNames[index]})`));
  fillRows(getElement("probe-loads").tBodies[0], [[probeNames[index], viewer.formatProbePosition(index), ...cells]]);
  viewer.selectProbe(index);
}

for (const name of probeNames) getElement("probe").add(new Option(name, name));
getElement("probe").selectedIndex = -1; // showLoads selects the most loaded probe
getElement("case").selectedIndex = 1; // the most severe case
for (const id of ["case", "quantity", "probe"]) getElement(id).oninput = showLoads;
bindUrlState(() => {
  showLoads();
  viewer.revealProbe(getElement("probe").selectedIndex);
});
