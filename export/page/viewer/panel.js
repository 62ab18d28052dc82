// The lower half of the page: its controls, and whichever tab shows the selection.

/** @import {Lanes} from "viewer/lanes.js" */
/** @import {Palette} from "viewer/palette.js" */
/** @import {State, Store} from "viewer/state.js" */
/** @import {Filter} from "viewer/weights.js" */
import { showAbout } from "viewer/about.js";
import { button, element, part } from "viewer/dom.js";
import { Flame } from "viewer/flame.js";
import { SECOND, amount, counted, percent } from "viewer/format.js";
import { Grid } from "viewer/grid.js";
import { isCpus } from "viewer/lanes.js";
import { Profile, Stacks } from "viewer/profile.js";
import { PREEMPTED, WAITING } from "viewer/recording.js";
import { flip } from "viewer/state.js";
import { needsStacks, showTable } from "viewer/table.js";
import { remembered } from "viewer/track.js";
import { Tree } from "viewer/tree.js";

const TABS = ["flame", "top-down", "bottom-up", "table", "recording"];
const REASONS = new Map([
  ["synchronization", WAITING],
  ["preemption", PREEMPTED],
]);

/** @param {string} wanted @param {string[]} choices */
const oneOf = (wanted, choices) => (choices.includes(wanted) ? wanted : choices[0]);

/** Chosen threads and chosen CPUs narrow each other. @param {Lanes} lanes @param {State} state @returns {Filter} */
function filterFor(lanes, state) {
  const chosen = lanes.named(state.lanes);
  const cpus = chosen.filter(isCpus);
  const others = chosen.filter((lane) => !cpus.includes(lane));
  /** @param {number} length @param {number[][]} groups */
  const marks = (length, groups) => {
    const marked = new Uint8Array(length);
    for (const id of groups.flat()) marked[id] = 1;
    return groups.length ? marked : null;
  };
  return {
    range: state.range ?? [-Infinity, Infinity],
    threads: marks(
      lanes.schedule.recording.threads.length,
      others.map((lane) => lane.threads),
    ),
    slots: marks(
      lanes.schedule.cpus.length,
      cpus.map((lane) => lane.slots),
    ),
    state: REASONS.get(state.reason) ?? -1,
  };
}

export class Panel {
  /** @param {Lanes} lanes @param {Store} store */
  constructor(lanes, store) {
    this.lanes = lanes;
    this.store = store;
    this.recording = lanes.schedule.recording;
    this.stacks = new Stacks(this.recording);
    this.flame = new Flame(store);
    this.grid = new Grid((sort) => store.update({ sort }));
    this.trees = { down: new Tree(this.grid, "top-down"), up: new Tree(this.grid, "bottom-up") };
    this.source = this.#sourceFor(store.state);
    this.shown = "";
    showAbout(this.recording);
    this.#listen();
  }

  #listen() {
    const { store, recording } = this;
    /** @param {string[]} names */
    const options = (names) => names.map((name) => element("option", { value: name }, name));
    part("event", HTMLElement).append(...options(recording.events.map((event) => event.name)));
    part("by", HTMLElement).append(...options(recording.keys));
    part("reason", HTMLElement).append(...options([...REASONS.keys()]));
    for (const name of ["event", "reason", "by"]) {
      const select = part(name, HTMLSelectElement);
      select.addEventListener("change", () => store.update({ [name]: select.value }));
    }
    for (const tab of TABS)
      part(`tab-${tab}`, HTMLElement).addEventListener("click", () => store.update({ tab }));
    const search = part("search", HTMLInputElement);
    search.addEventListener("input", () => store.update({ search: search.value }));
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === search) return;
      event.preventDefault();
      search.select();
    });
    new ResizeObserver(() => store.redraw()).observe(part("content", HTMLElement));
  }

  /** The chosen event's number, or -1 if the recording has none. */
  event() {
    const names = this.recording.events.map((event) => event.name);
    return names.indexOf(oneOf(this.store.state.event, [this.recording.event, ...names]));
  }

  /** @param {State} state */
  #sourceFor(state) {
    const { schedule } = this.lanes;
    const filter = filterFor(this.lanes, state);
    const profile = remembered(
      (/** @type {number} */ event) => new Profile(this.stacks, schedule, event, filter),
    );
    return {
      key: JSON.stringify([state.range, state.lanes, state.reason]),
      schedule,
      filter,
      profile,
    };
  }

  /** @param {Palette} palette @param {boolean} empty the whole recording is */
  render(palette, empty) {
    const { state } = this.store;
    const { range, lanes, reason, search, sort, focus } = state;
    const tab = empty ? "recording" : oneOf(state.tab, TABS);
    const by = oneOf(state.by, this.recording.keys);
    const event = this.event();
    const { clientWidth, clientHeight } = part("content", HTMLElement);
    const drawing = tab === "flame" && [clientWidth, clientHeight, palette.page.css, focus];
    const wanted = JSON.stringify([range, lanes, reason, search, sort, tab, by, event, drawing]);
    if (wanted === this.shown) return;
    this.shown = wanted;
    const source = this.#sourceFor(state);
    if (source.key !== this.source.key) this.source = source;

    this.#showControls(tab, by, event);
    const profile = tab === "recording" ? null : this.source.profile(event);
    const matches = this.stacks.matching(search);
    const obstacle = profile && this.#obstacle(profile, tab === "table" ? by : "function");
    const visible = obstacle ? "obstacle" : ({ flame: "flame", recording: "about" }[tab] ?? "grid");
    for (const child of part("content", HTMLElement).children)
      child.toggleAttribute("hidden", child.id !== visible);
    part("selection", HTMLElement).hidden = !profile;
    if (!profile) return;

    this.#showSelection(profile, tab === "table" && !needsStacks(by) ? null : matches);
    if (obstacle) part("obstacle", HTMLElement).replaceChildren(...obstacle);
    else if (tab === "flame") this.flame.show(profile, matches, palette, Number(focus));
    else if (tab === "table") showTable(this.grid, this.source, { by, event, search, sort });
    else this.trees[tab === "top-down" ? "down" : "up"].show(profile, matches, sort);
  }

  /** @param {string} tab @param {string} by @param {number} event */
  #showControls(tab, by, event) {
    const { search, reason } = this.store.state;
    const chosen = this.recording.events.at(event);
    for (const each of TABS) part(`tab-${each}`, HTMLElement).ariaSelected = String(each === tab);
    part("controls", HTMLElement).hidden = tab === "recording";
    part("by-label", HTMLElement).hidden = tab !== "table";
    part("by", HTMLSelectElement).value = by;
    part("event", HTMLSelectElement).value = chosen?.name ?? "";
    Object.assign(part("reason", HTMLSelectElement), {
      hidden: chosen?.is_sampled,
      value: REASONS.has(reason) ? reason : "",
    });
    const box = part("search", HTMLInputElement);
    if (box.value !== search) box.value = search;
  }

  /** What to say instead of an empty or misleading view. @param {Profile} profile @param {string} by */
  #obstacle({ event, whole }, by) {
    const { store, recording } = this;
    const stackless = recording.results.some(
      (result) => result.has_switches && !result.has_switch_stacks,
    );
    if (!event.is_sampled && stackless && needsStacks(by))
      return [
        element(
          "p",
          {},
          `This recording has no stacks at context switches, so ${event.name} cannot be split by function. Record with --switch-stacks, which needs root or CAP_PERFMON.`,
        ),
        button("Show it by thread", () => store.update({ tab: "table", by: "thread" })),
      ];
    if (whole) return null;
    const nothing = event.is_sampled ? `no sample of ${event.name}` : `no ${event.name}`;
    if (store.state.range || this.lanes.named(store.state.lanes).length)
      return [
        element("p", {}, `The selection has ${nothing}.`),
        button("Clear the selection", () => store.update({ range: null, lanes: [] })),
      ];
    const why = event.is_sampled
      ? " The program was too short, was asleep, or ran on other CPUs."
      : "";
    return [element("p", {}, `The recording has ${nothing}.${why}`)];
  }

  /** @param {Profile} profile @param {Uint8Array | null} matches */
  #showSelection(profile, matches) {
    const { store } = this;
    const { range, lanes, focus } = store.state;
    /** @param {string} label @param {Partial<State>} without */
    const chip = (label, without) =>
      button(label, () => store.update(without), { class: "chip", title: "Remove" });
    const chips = this.lanes
      .named(lanes)
      .map((lane) => chip(`${lane.name} ${lane.detail}`.trim(), { lanes: flip(lanes, lane.key) }));
    if (range)
      chips.unshift(chip(`${range[0] / SECOND} s to ${range[1] / SECOND} s`, { range: null }));
    const hint =
      "Everything. Drag across the lanes to select a time; click their names to select threads or CPUs.";
    const zoom =
      oneOf(store.state.tab, TABS) === "flame" &&
      profile.total[Number(focus)] > 0 &&
      Number(focus) > 0;
    if (zoom)
      chips.push(
        chip(`zoomed to ${this.stacks.functions[this.stacks.func[Number(focus)]].name}`, {
          focus: [],
        }),
      );
    part("chips", HTMLElement).replaceChildren(...(chips.length ? chips : [hint]));

    const { event, whole } = profile;
    const figures = [`${amount(event, whole)} ${event.is_time ? "of " : ""}${event.name}`];
    if (event.is_sampled) figures.push(counted(profile.count, "sample"));
    if (matches) figures.unshift(`${percent(profile.matched(matches), whole)} matched`);
    const total = part("total", HTMLElement);
    total.textContent = figures.join(" · ");
    total.dataset.value = String(whole);
  }
}
