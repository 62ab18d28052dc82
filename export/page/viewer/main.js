// Starts the page: of a recording, or of a comparison.

/** @import {Comparison} from "viewer/comparison.js" */
/** @import {Group} from "viewer/groups.js" */
/** @import {Recording} from "viewer/recording.js" */
import { showHeader, showSummary, whyEmpty } from "viewer/about.js";
import { comparisonFacts, comparisonTabs } from "viewer/comparison.js";
import { isTyping } from "viewer/controls.js";
import { part } from "viewer/dom.js";
import { listenToGestures } from "viewer/gestures.js";
import { loadGroups } from "viewer/groups.js";
import { Lanes } from "viewer/lanes.js";
import { isPlainKey } from "viewer/menu.js";
import { applyTheme, prefersDark, themeFor } from "viewer/palette.js";
import { Panel } from "viewer/panel.js";
import { readJson } from "viewer/parts.js";
import { loadRecording } from "viewer/recording.js";
import { Schedule } from "viewer/schedule.js";
import { Splitter } from "viewer/splitter.js";
import { Store } from "viewer/state.js";
import { Tabs } from "viewer/tabs.js";
import { Timeline } from "viewer/timeline.js";

/** @param {Store} store @param {Splitter} [splitter] */
function listenToFrame(store, splitter) {
  part("theme", HTMLElement).addEventListener("click", () =>
    store.update({ theme: themeFor(store.state.theme) === "dark" ? "light" : "dark" }),
  );
  prefersDark.addEventListener("change", () => store.redraw());
  const help = part("help", HTMLDialogElement);
  part("show-help", HTMLElement).addEventListener("click", () => help.showModal());
  addEventListener("keydown", (event) => {
    if (isTyping(event) || !isPlainKey(event)) return;
    if (event.key === "?") help.showModal();
    if (event.key.toLowerCase() === "t") splitter?.toggleTimeline();
  });
}

/** @param {Recording} recording @param {Map<string, Group>} groups */
function start(recording, groups) {
  const emptiness = whyEmpty(recording);
  const lanes = new Lanes(new Schedule(recording));
  /** @type {Store} */
  const store = new Store((state) => {
    const palette = applyTheme(themeFor(state.theme));
    const event = tabs.event(state);
    if (!recording.hasRead(event)) return store.redraw();
    if (!emptiness) timeline.render(palette, event);
    panel.render(palette);
  });
  const timeline = new Timeline(lanes, store);
  const splitter = new Splitter();
  /** @type {Tabs} */
  const tabs = new Tabs(lanes, groups, {
    go: (changes) => panel.go(changes),
    showLane(lane) {
      splitter.toggleTimeline(true);
      if (lane) timeline.reveal(lane);
    },
  });
  const panel = new Panel(store, tabs.list(Boolean(emptiness)), () => tabs.flaws(store.state));
  listenToGestures(timeline);
  listenToFrame(store, splitter);
  showSummary(recording);
  document.body.className = emptiness ? "empty" : "ready";
  part("status", HTMLElement).textContent = emptiness && `Nothing to show. ${emptiness}`;
  store.redraw();
}

/** @param {Comparison} comparison */
function compare(comparison) {
  const store = new Store((state) => panel.render(applyTheme(themeFor(state.theme))));
  /** @type {Panel} */
  const panel = new Panel(
    store,
    comparisonTabs(comparison, (changes) => panel.go(changes)),
  );
  listenToFrame(store);
  showHeader(comparison.title, comparisonFacts(comparison), comparison.notices);
  document.body.className = "comparison";
  part("status", HTMLElement).textContent = "";
  store.redraw();
}

applyTheme(themeFor(new URLSearchParams(location.hash.slice(1)).get("theme") ?? ""));
try {
  const [comparison] = /** @type {Comparison[]} */ (readJson("comparison"));
  if (comparison) compare(comparison);
  else start(await loadRecording(), await loadGroups());
} catch (error) {
  const cause = error instanceof Error ? error.message : String(error);
  part("status", HTMLElement).textContent = `This page cannot be shown: ${cause}`;
  document.body.ariaBusy = "false";
  throw error;
}
