// Stores a page's controls in the URL's query string, so that reload, Back and a shared link show the same view.
"use strict";

const URL_UPDATE_INTERVAL_MS = 350; // browsers reject frequent history.replaceState calls

/** Binds every control with a `data-state` attribute. `onRestore` must redraw the page from the controls. */
function bindUrlState(onRestore) {
  const controls = [...document.querySelectorAll("[data-state]")];
  const getValue = (control) => (control.type === "checkbox" ? String(control.checked) : control.value);
  const defaults = new Map(controls.map((control) => [control, getValue(control)]));
  let timer = 0, isDirty = false;

  function restoreState() {
    const parameters = new URLSearchParams(location.search);
    for (const [control, defaultValue] of defaults) {
      const value = parameters.get(control.id) ?? defaultValue;
      if (control.type === "checkbox") control.checked = value === "true";
      else control.value = value;
      if (control.selectedIndex === -1) control.value = defaultValue;
    }
    onRestore();
  }

  function saveState() {
    isDirty = timer !== 0;
    if (isDirty) return;
    timer = setTimeout(() => {
      timer = 0;
      if (isDirty) saveState();
    }, URL_UPDATE_INTERVAL_MS);
    const query = new URLSearchParams(controls.map((control) => [control.id, getValue(control)]));
    history.replaceState(null, "", `?${query}${location.hash}`);
  }

  function flushState() {
    clearTimeout(timer);
    timer = 0;
    if (isDirty) saveState();
  }

  // The controls have autocomplete="off": the browser would otherwise restore them without an input event.
  addEventListener("pageshow", restoreState);
  addEventListener("popstate", restoreState);
  addEventListener("beforeunload", flushState);
  addEventListener("blur", flushState); // the user may be about to copy the URL
  addEventListener("click", flushState, { capture: true }); // a link adds a history entry
  document.addEventListener("input", saveState);
}
