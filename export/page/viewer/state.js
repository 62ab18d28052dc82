// What the user has chosen to see. It lives in the URL's fragment, so a link restores it, and each
// step is an entry in the browser's history.

/** @import {Range} from "viewer/recording.js" */
import { SECOND } from "viewer/format.js";

// Browsers refuse to change the URL many times a second.
const SAVE_DELAY_MS = 100;
const PAUSE_BETWEEN_STEPS_MS = 1000;

/**
 * How a value is written in the URL, where a field may come any number of times.
 * @template Value
 * @typedef {{read(texts: string[]): Value, write(value: Value): string[]}} Form
 */

/** @type {Form<string>} */
const TEXT = { read: ([text = ""]) => text, write: (text) => [text] };

/** @type {Form<string[]>} */
const LIST = {
  read: ([text = ""]) => text.split(",").filter(Boolean),
  write: (items) => [items.join()],
};

/** @type {Form<Range | null>} */
const RANGE = {
  read(texts) {
    const [from, to] = LIST.read(texts).map((seconds) => Math.round(Number(seconds) * SECOND));
    return from < to && Number.isFinite(to - from) ? [from, to] : null;
  },
  write: (range) => [(range ?? []).map((ns) => Math.round(ns) / SECOND).join()],
};

/** Names may hold commas, so semicolons part them, as in folded stacks. @type {Form<string[]>} */
const NAMES = {
  read: ([text = ""]) =>
    text
      .split(";")
      .filter(Boolean)
      .map((name) => name.replace(/%(25|3B)/g, decodeURIComponent)),
  write: (names) => [names.map((name) => name.replace(/[%;]/g, encodeURIComponent)).join(";")],
};

/** @type {Form<string[][]>} */
const PATHS = {
  read: (texts) => texts.map((text) => NAMES.read([text])).filter((path) => path.length),
  write: (paths) => paths.flatMap(NAMES.write),
};

// An empty text or list, or null, stands for the default. A path names a row and those above it.
const FIELDS = {
  view: RANGE, // the time that the timeline shows
  range: RANGE, // the selected time
  lanes: LIST, // the selected lanes
  toggled: LIST, // groups of lanes that were opened or closed
  lane: TEXT, // the marked lane, which the timeline scrolls to
  order: TEXT, // of the lanes: "start" or "name"
  named: TEXT, // a pattern for the lanes' names
  idle: TEXT, // "shown" for lanes with nothing in view
  path: TEXT, // the critical path: "shown" or "hidden"
  event: TEXT,
  reason: TEXT,
  focus: NAMES, // these four are the filters on stacks
  ignore: NAMES,
  hide: NAMES,
  module: NAMES,
  tab: TEXT,
  by: TEXT, // a table's key
  part: TEXT, // "self" or "total"
  code: TEXT, // "source" or "instructions"
  top: TEXT, // of the flame graph: "callers" or "callees"
  function: TEXT, // the one that was last marked
  search: TEXT,
  sort: TEXT, // a column; after a minus sign, in the other direction
  zoom: NAMES, // the path to the box that fills the flame graph
  row: NAMES, // the path to the marked row or box
  open: PATHS, // every row along each is open; after a last "*", so is all below
  closed: PATHS,
  theme: TEXT,
};

/** The fields that choose which weights count. @type {(keyof State)[]} */
export const SELECTING = ["range", "lanes", "reason", "focus", "ignore", "hide", "module"];

// Changes that follow one another within a group are one step of the history.
const TYPED = ["search", "named"];
const GRADUAL = [
  ["view", "lane"],
  ["row", "function", "open", "closed"],
];

/** @typedef {{[Name in keyof typeof FIELDS]: ReturnType<(typeof FIELDS)[Name]["read"]>}} State */

const FORMS = /** @type {[keyof State, Form<unknown>][]} */ (Object.entries(FIELDS));

/** @param {string} fragment */
export function parse(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const values = FORMS.map(([name, form]) => [name, form.read(fields.getAll(name))]);
  return /** @type {State} */ (Object.fromEntries(values));
}

/** @param {State} state */
function print(state) {
  const fields = new URLSearchParams();
  for (const [name, form] of FORMS)
    for (const text of form.write(state[name])) if (text) fields.append(name, text);
  return `#${fields}`.replace(/%(21|2C|2F|3A|3B)/g, decodeURIComponent);
}

export class Store {
  /** @param {(state: State) => void} render called at most once a frame */
  constructor(render) {
    this.state = parse(location.hash);
    this.render = render;
    this.frame = 0;
    this.saving = 0;
    /** The group of fields that the latest step changed, and when. */
    this.step = { group: /** @type {unknown} */ (undefined), time: 0 };
    /** @type {(() => void)[]} */
    this.linkListeners = [];
    addEventListener("popstate", () => this.#stopSaving());
    addEventListener("hashchange", () => {
      this.#stopSaving();
      this.step.group = undefined;
      this.state = parse(location.hash);
      for (const listener of this.linkListeners) listener();
      this.redraw();
    });
  }

  /** Calls `listener` now, and whenever a link, Back or Forward sets the state. @param {() => void} listener */
  onLink(listener) {
    this.linkListeners.push(listener);
    listener();
  }

  /** @param {Partial<State>} changes */
  update(changes) {
    const before = this.state;
    this.state = { ...before, ...changes };
    this.redraw();
    const changed = FORMS.filter(
      ([name, form]) => String(form.write(before[name])) !== String(form.write(this.state[name])),
    ).map(([name]) => name);
    if (!changed.length) return;

    const time = performance.now();
    const typed = TYPED.find((name) => changed.some((other) => other === name));
    const group = typed ?? GRADUAL.find((names) => changed.every((name) => names.includes(name)));
    const goesOn =
      group &&
      group === this.step.group &&
      (typed || time - this.step.time < PAUSE_BETWEEN_STEPS_MS);
    this.step = { group, time };
    if (!goesOn && this.saving) this.#save("replaceState", before);
    this.#stopSaving();
    if (goesOn) this.saving = window.setTimeout(() => this.#save("replaceState"), SAVE_DELAY_MS);
    else this.#save("pushState");
  }

  /** Changes the state with no step in the history. @param {Partial<State>} changes */
  correct(changes) {
    this.state = { ...this.state, ...changes };
    this.redraw();
  }

  #stopSaving() {
    clearTimeout(this.saving);
    this.saving = 0;
  }

  /** @param {"pushState" | "replaceState"} how */
  #save(how, state = this.state) {
    this.saving = 0;
    try {
      history[how]("step", "", print(state));
    } catch {
      // Too many changes at once, or too long a URL. The next step is saved again.
    }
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
