// What the user has chosen to see. It lives in the URL's fragment, so a link restores it.

/** @import {Range} from "viewer/recording.js" */
import { SECOND } from "viewer/format.js";

/**
 * An empty text or list, or null, stands for the default.
 * @typedef {object} State
 * @property {Range | null} view the time that the timeline shows
 * @property {Range | null} range the selected time
 * @property {string[]} lanes the selected lanes
 * @property {string[]} toggled groups of lanes that were opened or closed
 * @property {string} event
 * @property {string} reason
 * @property {string} tab
 * @property {string} search
 * @property {string} by the table's key
 * @property {string} sort the table's column; after a minus sign, in the other direction
 * @property {string} focus the stack that the flame graph is zoomed to
 * @property {string} theme
 */

// Browsers refuse to change the URL many times a second.
const SAVE_DELAY_MS = 100;

/** @param {string} fragment @returns {State} */
function parse(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  /** @param {string} name */
  const text = (name) => fields.get(name) ?? "";
  /** @param {string} name */
  const list = (name) => text(name).split(",").filter(Boolean);
  /** @param {string} name @returns {Range | null} */
  const range = (name) => {
    const [from, to] = list(name).map((seconds) => Math.round(Number(seconds) * SECOND));
    return from < to && Number.isFinite(to - from) ? [from, to] : null;
  };
  return {
    view: range("view"),
    range: range("range"),
    lanes: list("lanes"),
    toggled: list("toggled"),
    event: text("event"),
    reason: text("reason"),
    tab: text("tab"),
    search: text("search"),
    by: text("by"),
    sort: text("sort"),
    focus: text("focus"),
    theme: text("theme"),
  };
}

/** @param {State} state */
function print(state) {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) {
    const items = [value ?? []].flat();
    const text = items.map((item) => (typeof item === "number" ? Math.round(item) / SECOND : item));
    if (text.join()) fields.set(name, text.join());
  }
  return `#${fields}`.replace(/%(2C|2F|3A)/g, decodeURIComponent);
}

export class Store {
  /** @param {(state: State) => void} render called at most once a frame */
  constructor(render) {
    this.state = parse(location.hash);
    this.render = render;
    this.frame = 0;
    this.saving = 0;
    addEventListener("hashchange", () => this.update(parse(location.hash)));
  }

  /** @param {Partial<State>} changes */
  update(changes) {
    this.state = { ...this.state, ...changes };
    clearTimeout(this.saving);
    this.saving = window.setTimeout(
      () => history.replaceState(null, "", print(this.state)),
      SAVE_DELAY_MS,
    );
    this.redraw();
  }

  redraw() {
    if (this.frame) return;
    document.body.ariaBusy = "true";
    this.frame = requestAnimationFrame(() => {
      this.frame = 0;
      this.render(this.state);
      document.body.ariaBusy = String(this.frame !== 0);
    });
  }
}

/** `list` with `item` added or taken out. @param {string[]} list @param {string} item */
export function flip(list, item) {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}
