// Starts the page.

/** @import {Recording} from "viewer/recording.js" */
import { showSummary, whyEmpty } from "viewer/about.js";
import { part } from "viewer/dom.js";
import { listenToGestures } from "viewer/gestures.js";
import { Lanes } from "viewer/lanes.js";
import { applyTheme, prefersDark, themeFor } from "viewer/palette.js";
import { Panel } from "viewer/panel.js";
import { loadRecording } from "viewer/recording.js";
import { Schedule } from "viewer/schedule.js";
import { Splitter } from "viewer/splitter.js";
import { Store } from "viewer/state.js";
import { Timeline } from "viewer/timeline.js";

/** @param {Store} store */
function listenToFrame(store) {
  part("theme", HTMLElement).addEventListener("click", () =>
    store.update({ theme: themeFor(store.state.theme) === "dark" ? "light" : "dark" }),
  );
  prefersDark.addEventListener("change", () => store.redraw());
  const help = part("help", HTMLDialogElement);
  part("show-help", HTMLElement).addEventListener("click", () => help.showModal());
  addEventListener("keydown", (event) => {
    if (event.key === "?" && !(event.target instanceof HTMLInputElement)) help.showModal();
  });
  new Splitter();
}

/** @param {Recording} recording */
function start(recording) {
  const emptiness = whyEmpty(recording);
  const lanes = new Lanes(new Schedule(recording));
  const firstSampled = recording.events.findIndex((event) => event.is_sampled);
  const store = new Store((state) => {
    const palette = applyTheme(themeFor(state.theme));
    const event = panel.event();
    if (!emptiness)
      timeline.render(palette, recording.events[event].is_sampled ? event : firstSampled);
    panel.render(palette, Boolean(emptiness));
  });
  const timeline = new Timeline(lanes, store);
  const panel = new Panel(lanes, store);
  listenToGestures(timeline);
  listenToFrame(store);
  showSummary(recording);
  document.body.className = emptiness ? "empty" : "ready";
  part("status", HTMLElement).textContent = emptiness && `Nothing to show. ${emptiness}`;
  store.redraw();
}

applyTheme(themeFor(new URLSearchParams(location.hash.slice(1)).get("theme") ?? ""));
try {
  start(await loadRecording());
} catch (error) {
  const cause = error instanceof Error ? error.message : String(error);
  part("status", HTMLElement).textContent = `This page cannot be shown: ${cause}`;
  document.body.ariaBusy = "false";
  throw error;
}
