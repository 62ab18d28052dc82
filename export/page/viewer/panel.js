// The lower half of the page: shows the chosen tab's view, and steps through a search.

/** @import {Flaw} from "viewer/links.js" */
/** @import {Palette} from "viewer/palette.js" */
/** @import {State, Store} from "viewer/state.js" */
/** @import {Box, Item, Offer, Tab, View} from "viewer/view.js" */
import { Controls, isTyping } from "viewer/controls.js";
import { element, part } from "viewer/dom.js";
import { Flame } from "viewer/flame.js";
import { count } from "viewer/format.js";
import { Grid } from "viewer/grid.js";
import { LinkNotice, flawsInView, quoted } from "viewer/links.js";
import { isPlainKey, listenToMenu } from "viewer/menu.js";
import { MOST_MATCHES, findMatches, isPattern } from "viewer/search.js";
import { SELECTING } from "viewer/state.js";
import { childrenOf, follow, obstacle, samePath } from "viewer/view.js";

/** The fields that tell a place within a view, at their defaults. */
const NO_PLACE = { sort: "", row: [], zoom: [], open: [], closed: [] };
/** The fields that any view may be made from. @type {(keyof State)[]} */
const SOURCES = [...SELECTING, "event", "part", "search"];

/** @param {View} view @param {string} search @returns {View} */
function unlessUnmatched(view, search) {
  const { sheet } = view;
  if (!search.trim() || !sheet || sheet.keepsAll) return view;
  if (sheet.roots.some((item) => item.matches || item.leads)) return view;
  const how = isPattern(search) ? "" : " It is not a valid pattern, so it was taken as plain text.";
  const text = `Nothing here matches ${quoted(search)}.${how}`;
  return { ...view, sheet: undefined, ...obstacle(text, ["Clear the search", { search: "" }]) };
}

export class Panel {
  /** @param {Store} store @param {Tab[]} tabs @param {() => Flaw[]} checkLink finds those outside the view */
  constructor(store, tabs, checkLink = () => []) {
    this.store = store;
    this.tabs = tabs;
    /** @param {Partial<State>} changes */
    const go = (changes) => this.go(changes);
    /** @param {string[]} path @param {Partial<State>} [changes] */
    const mark = (path, changes) => this.#mark(path, changes);
    this.grid = new Grid(go, mark);
    this.flame = new Flame(mark);
    this.controls = new Controls(tabs, go, () => this.#focusContent());
    /** @type {View} */
    this.view = {};
    /** What the view, the chips and the matches were last made for. */
    this.made = { view: "", chips: "", matches: "" };
    /** @type {string[]} the path that is marked */
    this.row = [];
    /** @type {string[][]} */
    this.matches = [];
    /** @type {Map<string, State>} how the user left each view */
    this.left = new Map();
    /** @type {Palette | undefined} */
    this.palette = undefined;
    this.wantsFocus = false;

    this.linkNotice = new LinkNotice(store);
    this.checksLink = false;
    store.onLink(() => {
      // A step of the page's own history may well mark a row that its selection lacks.
      this.checksLink = !this.palette || history.state === null;
      this.linkNotice.clear();
      this.linkNotice.add(checkLink(), !this.checksLink);
    });
    this.#listen();
  }

  #listen() {
    const search = part("search", HTMLInputElement);
    search.addEventListener("input", () => this.go({ search: search.value, closed: [] }));
    search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.#step(event.shiftKey ? -1 : 1);
      else if (event.key === "Escape") this.go({ search: "" });
      else if (event.key !== "ArrowDown") return;
      if (event.key !== "Enter") this.#focusContent();
      event.preventDefault();
    });
    part("previous-match", HTMLElement).addEventListener("click", () => this.#step(-1));
    part("next-match", HTMLElement).addEventListener("click", () => this.#step(1));
    addEventListener("keydown", (event) => {
      if (isTyping(event) || !isPlainKey(event)) return;
      const tab = /^[1-9]$/.test(event.key) && this.tabs.at(Number(event.key) - 1);
      if (tab) this.go({ tab: tab.name });
      else if (event.key === "/") search.select();
      else if (event.key.toLowerCase() === "n") this.#step(event.shiftKey ? -1 : 1);
      else return;
      if (event.key !== "/") this.#focusContent();
      event.preventDefault();
    });
    listenToMenu();
    new ResizeObserver(() => this.store.redraw()).observe(part("content", HTMLElement));
  }

  /** @param {State} state */
  #tabOf(state) {
    return this.tabs.find(({ name }) => name === state.tab) ?? this.tabs[0];
  }

  /** The same for states whose views have the same rows. @param {State} state */
  #rowsOf(state) {
    const { name, rowsFollow = [] } = this.#tabOf(state);
    return JSON.stringify([name, ...rowsFollow.map((field) => state[field])]);
  }

  /**
   * Changes the state. Each view keeps its own order and open rows, and the marked function goes along.
   * @param {Partial<State>} changes
   */
  go(changes) {
    const before = this.store.state;
    const after = { ...before, ...changes };
    let last = before;
    if (this.#rowsOf(after) !== this.#rowsOf(before)) {
      this.left.set(this.#rowsOf(before), { ...before, ...this.#keptFolds() });
      last = this.left.get(this.#rowsOf(after)) ?? { ...after, ...NO_PLACE };
    }
    const { zoom, open, closed } = last;
    const sort = last.event === after.event ? last.sort : "";
    let row = last.function === after.function ? last.row : [];
    if ([before, after].every((state) => this.#tabOf(state).hasCallPaths?.(state)))
      row = before.row;
    this.wantsFocus ||= part("content", HTMLElement).matches(":focus-within");
    this.store.update({ sort, row, zoom, open, closed, ...changes });
  }

  #keptFolds() {
    return this.view.sheet ? this.grid.keptFolds() : {};
  }

  /** @returns {Item[]} */
  #roots() {
    const { sheet, graph } = this.view;
    return graph ? childrenOf(graph.root) : (sheet?.roots ?? []);
  }

  /** @param {string[]} path @param {Partial<State>} [changes] */
  #mark(path, changes) {
    const { state } = this.store;
    const isFixed = this.#tabOf(state).rowsFollow?.includes("function");
    const marked = isFixed ? state.function : (follow(this.#roots(), path).at(-1)?.function ?? "");
    this.store.update({ ...this.#keptFolds(), row: path, function: marked, ...changes });
    this.#renderNow();
  }

  /** For keys that come faster than frames. */
  #renderNow() {
    if (this.palette) this.render(this.palette);
  }

  /** @param {1 | -1} direction */
  #step(direction) {
    this.#renderNow();
    const at = this.matches.findIndex((path) => samePath(path, this.row));
    const path = this.matches.at(
      ((at < 0 && direction < 0 ? 0 : at) + direction) % this.matches.length,
    );
    if (path) this.#mark(path, this.view.graph && { zoom: this.flame.zoomFor(path) });
  }

  #focusContent() {
    this.wantsFocus = true;
    this.#renderNow();
  }

  /** @param {Palette} palette */
  render(palette) {
    this.palette = palette;
    const { state } = this.store;
    const tab = this.#tabOf(state);
    const wanted = JSON.stringify([SOURCES.map((name) => state[name]), this.#rowsOf(state)]);
    if (wanted !== this.made.view) {
      this.made = { view: wanted, chips: "", matches: "" };
      this.#showView(tab, unlessUnmatched(tab.view(state), state.search));
    }
    if (this.checksLink) {
      this.checksLink = false;
      this.linkNotice.add(flawsInView(state, tab, this.view, this.#roots()));
    }
    const { sheet, graph, find } = this.view;
    this.row = state.row.length ? state.row : (find?.(state.function) ?? []);
    this.#showChips();
    if (sheet) this.grid.show(sheet, state, this.row);
    if (graph) this.flame.show(graph, state, this.row, palette);
    this.#showMatches();
    const shown = document.querySelector("#content > :not([hidden])");
    if (this.wantsFocus && shown instanceof HTMLElement && !shown.matches(":focus-within"))
      shown.focus({ preventScroll: true });
    this.wantsFocus = false;
  }

  /** @param {Tab} tab @param {View} view */
  #showView(tab, view) {
    this.view = view;
    this.controls.show(tab, view);
    const shown = view.obstacle ? "obstacle" : view.graph ? "flame" : view.page ? "about" : "grid";
    for (const child of part("content", HTMLElement).children)
      child.toggleAttribute("hidden", child.id !== shown);
    if (!view.graph) this.flame.leave();
    if (view.page) part("about", HTMLElement).replaceChildren(...view.page);
    if (view.obstacle) {
      const ways = view.obstacle.ways.map((way) => this.controls.offer(way));
      part("obstacle", HTMLElement).replaceChildren(element("p", {}, view.obstacle.text), ...ways);
    }
  }

  #showChips() {
    const { graph, chips = [], hint = "" } = this.view;
    const zoomed = graph && follow(childrenOf(graph.root), this.store.state.zoom).at(-1);
    /** @type {Offer[]} */
    const all = zoomed ? [...chips, [`zoomed to ${zoomed.name}`, { zoom: [] }]] : chips;
    if (this.made.chips !== JSON.stringify(all)) this.controls.showChips(all, hint);
    this.made.chips = JSON.stringify(all);
  }

  #showMatches() {
    const { search, sort } = this.store.state;
    const box = part("search", HTMLInputElement);
    if (box.value !== search) box.value = search;
    /** @param {Box[]} boxes */
    const widestFirst = (boxes) => boxes.toSorted((a, b) => b.total - a.total);
    if (this.made.matches !== `by ${sort}`)
      this.matches = findMatches(
        this.#roots(),
        this.view.graph ? widestFirst : this.grid.order.sorted,
      );
    this.made.matches = `by ${sort}`;
    const { length } = this.matches;
    const at = this.matches.findIndex((path) => samePath(path, this.row));
    const all = `${count(length)}${length === MOST_MATCHES ? "+" : ""}`;
    const none = isPattern(search) ? "no match" : "bad pattern";
    const text = at >= 0 ? `${at + 1} of ${all}` : `${all} found`;
    part("matches", HTMLElement).textContent = length ? text : none;
    part("stepping", HTMLElement).hidden = !search.trim();
    for (const id of ["previous-match", "next-match"])
      part(id, HTMLButtonElement).disabled = !length;
  }
}
