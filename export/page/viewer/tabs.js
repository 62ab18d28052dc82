// The tabs of a recording's page, and what they all say about the selection.

/** @import {Host, Scope} from "viewer/actions.js" */
/** @import {Group} from "viewer/groups.js" */
/** @import {Lanes} from "viewer/lanes.js" */
/** @import {Flaw} from "viewer/links.js" */
/** @import {Rows} from "viewer/rows.js" */
/** @import {State} from "viewer/state.js" */
/** @import {Offer, Tab, View} from "viewer/view.js" */
import { aboutView } from "viewer/about.js";
import { Actions } from "viewer/actions.js";
import { chipsOf, doubtsOf, notesOf, tooCoarse, totalOf } from "viewer/caveats.js";
import { whyEmpty, withoutStacks } from "viewer/caveats.js";
import { branchesView, sharingView } from "viewer/findings.js";
import { Functions, linkToModule } from "viewer/functions.js";
import { quoted } from "viewer/links.js";
import { listingView } from "viewer/listing.js";
import { metricsView } from "viewer/metrics.js";
import { hasJson } from "viewer/parts.js";
import { ranksView } from "viewer/ranks.js";
import { isPlace, rowsBy } from "viewer/rows.js";
import { searchFor } from "viewer/search.js";
import { Selection } from "viewer/selection.js";
import { Stacks } from "viewer/stacks.js";
import { SELECTING } from "viewer/state.js";
import { tableView } from "viewer/table.js";
import { aroundView, bottomUpView, findAtTop, flameView, topDownView } from "viewer/tree.js";
import { choice, obstacle } from "viewer/view.js";
import { waitsView } from "viewer/waits.js";

const HINT = "Everything. Drag across the lanes, or click their names, to select.";

/** @param {View} base @param {View} view @returns {View} */
const merged = (base, view) => ({
  ...base,
  ...view,
  choices: { ...base.choices, ...view.choices },
  doubts: [...(base.doubts ?? []), ...(view.doubts ?? [])],
  notes: [...(view.notes ?? []), ...(base.notes ?? [])],
});

export class Tabs {
  /** @param {Lanes} lanes @param {Map<string, Group>} groups @param {Host} host */
  constructor(lanes, groups, host) {
    this.lanes = lanes;
    this.groups = groups;
    this.host = host;
    this.recording = lanes.schedule.recording;
    this.stacks = new Stacks(new Functions(this.recording.functions), this.recording.stacks);
    /** @type {Selection | undefined} the latest */
    this.selection = undefined;
  }

  /** The chosen event's number, or -1 if the recording has none. @param {State} state */
  event(state) {
    const names = this.recording.events.map((event) => event.name);
    return names.indexOf(names.includes(state.event) ? state.event : this.recording.event);
  }

  /** @param {boolean} isEmpty the whole recording is @returns {Tab[]} */
  list(isEmpty) {
    const { recording } = this;
    const about = { name: "recording", title: "Recording", view: () => aboutView(recording) };
    if (isEmpty) return [about];
    /** @param {(scope: Scope) => View} make */
    const ofStacks = (make) => (/** @type {State} */ state) =>
      this.#ofSelection(this.#scope(state), true, make);
    /** @param {typeof tableView} make */
    const byKey = (make) => (/** @type {State} */ state) => this.#byKey(this.#scope(state), make);
    /** @param {(scope: Scope) => View} make */
    const ofWhole = (make) => (/** @type {State} */ state) =>
      this.#ofWhole(this.#scope(state), make);
    /** @param {Scope} scope */
    const source = (scope) =>
      merged({ choices: { event: this.#eventChoice(scope) } }, listingView(scope));
    const offCpu = recording.events.findIndex(({ name }) => name === "off-cpu");
    /** @type {(Tab | false)[]} */
    const tabs = [
      {
        name: "flame",
        title: "Flame graph",
        rowsFollow: ["top"],
        hasCallPaths: ({ top }) => top !== "callees",
        view: ofStacks(flameView),
      },
      {
        name: "top-down",
        title: "Top-down",
        hasCallPaths: () => true,
        view: ofStacks(topDownView),
      },
      { name: "bottom-up", title: "Bottom-up", view: ofStacks(bottomUpView) },
      { name: "table", title: "Table", rowsFollow: ["by"], view: byKey(tableView) },
      {
        name: "callers",
        title: "Callers and callees",
        rowsFollow: ["function"],
        view: ofStacks(aroundView),
      },
      { name: "source", title: "Source", rowsFollow: ["function", "code"], view: ofWhole(source) },
      offCpu >= 0 && {
        name: "waits",
        title: "Waits",
        view: (state) => this.#waits(this.#scope(state, offCpu)),
      },
      recording.results.length > 1 && { name: "ranks", title: "Ranks", view: ofStacks(ranksView) },
      recording.metrics.length > 0 && {
        name: "metrics",
        title: "Metrics",
        rowsFollow: ["by"],
        view: byKey(metricsView),
      },
      hasJson("sharing") && { name: "sharing", title: "Shared lines", view: ofWhole(sharingView) },
      hasJson("branches") && { name: "branches", title: "Branches", view: ofWhole(branchesView) },
      about,
    ];
    return tabs.filter((tab) => tab !== false);
  }

  /** @param {State} state @returns {Scope} */
  #scope(state, event = this.event(state)) {
    /** @param {State} of */
    const keyOf = (of) => JSON.stringify(SELECTING.map((field) => of[field]));
    if (!this.selection || keyOf(this.selection.state) !== keyOf(state))
      this.selection = new Selection(this.lanes, this.stacks, state);
    const { selection } = this;
    const search = searchFor(state.search, this.recording.functions);
    const matches = this.stacks.functions.matching(search);
    return {
      state,
      selection,
      event,
      search,
      matches,
      actions: new Actions(this.host, selection, event),
    };
  }

  /** @param {Scope} scope */
  #eventChoice({ event }) {
    const names = this.recording.events.map(({ name }) => name);
    return choice(names[event], names);
  }

  /** A view that follows the selection. @param {Scope} scope @param {boolean} needsStacks @param {(scope: Scope) => View} make */
  #ofSelection(scope, needsStacks, make) {
    const { selection, event, state, matches } = scope;
    const { from_switches, has_stacks } = this.recording.events[event];
    const reason = choice(state.reason, [["", "Any reason"], "synchronization", "preemption"]);
    const base = {
      choices: { event: this.#eventChoice(scope), ...(from_switches && { reason }) },
      chips: chipsOf(selection),
      hint: HINT,
      total: totalOf(selection, event, has_stacks ? matches : null),
    };
    const blocked = withoutStacks(selection, event, needsStacks) ?? whyEmpty(selection, event);
    if (blocked) return merged(base, blocked);
    return merged(
      { ...base, doubts: doubtsOf(selection, event), notes: notesOf(selection, event) },
      make(scope),
    );
  }

  /** A view that ebs worked out when it wrote the page. @param {Scope} scope @param {(scope: Scope) => View} make */
  #ofWhole(scope, make) {
    const view = make(scope);
    const chips = chipsOf(scope.selection);
    const doubt =
      "These figures are of the whole page, not of the selection. Give ebs view the filters to narrow them.";
    return merged({ chips, doubts: chips.length && view.sheet ? [doubt] : [] }, view);
  }

  /** @param {Scope} scope @param {(scope: Scope, rows: Rows, hasTotals: boolean) => View} make */
  #byKey(scope, make) {
    const { selection, event, state } = scope;
    const { events, keys } = this.recording;
    const by = choice(state.by, [
      ...keys,
      ...[...this.groups.keys()].filter((key) => key !== "wait"),
    ]);
    const group = this.groups.get(by.value);
    const view = this.#ofSelection(scope, isPlace(by.value), () => {
      if (group?.is_summed[event] === null) {
        const others = events.filter((_, id) => group.is_summed[id] !== null);
        const ways = others.map(
          ({ name }) => /** @type {Offer} */ ([`Show ${name}`, { event: name }]),
        );
        return obstacle(`The page cannot split ${events[event].name} by ${by.value}.`, ...ways);
      }
      const isRough =
        group && state.range && (group.is_summed[event] || events[event].name === "wall");
      const doubts = isRough
        ? [`By ${by.value}, the figures for a selected time are estimates.`]
        : [];
      const coarse = group && tooCoarse(selection, group, event);
      return (
        coarse ?? merged({ doubts }, make(scope, rowsBy(scope, by.value, group), isPlace(by.value)))
      );
    });
    return merged({ choices: { by }, find: by.value === "function" ? findAtTop : undefined }, view);
  }

  /** @param {Scope} scope */
  #waits(scope) {
    const { selection, event, state } = scope;
    const group = this.groups.get("wait");
    const view = this.#ofSelection(scope, true, () => {
      if (!group)
        return obstacle("Some of the results have no context switches. Make a page without them.");
      const isRough = state.range && group.is_summed[event];
      const doubts = isRough
        ? ["The waits are many, so the figures for a selected time are estimates."]
        : [];
      return tooCoarse(selection, group, event) ?? merged({ doubts }, waitsView(scope, group));
    });
    return { ...view, choices: { reason: view.choices?.reason } };
  }

  /** What a link names and the recording lacks. @param {State} state @returns {Flaw[]} */
  flaws(state) {
    const { functions, parent } = this.stacks;
    const { extent, events } = this.recording;
    /** @type {Flaw[]} */
    const flaws = [];
    /** @param {"lanes" | "focus" | "ignore" | "hide" | "module"} field @param {string} noun @param {(name: string) => unknown[]} find */
    const check = (field, noun, find) => {
      const kept = state[field].filter((name) => find(name).length);
      for (const name of state[field])
        if (!kept.includes(name)) flaws.push([`${noun} ${quoted(name)}`, { [field]: kept }]);
    };
    check("lanes", "lane", (key) => this.lanes.named([key]));
    if (state.lane && !this.lanes.byKey.has(state.lane))
      flaws.push([`lane ${quoted(state.lane)}`, { lane: "" }]);
    check("ignore", "function", (link) => functions.named(link));
    check("hide", "function", (link) => functions.named(link));
    check("module", "module", (name) => functions.named(linkToModule(name)));
    // Older pages gave the number of the stack that the flame graph is zoomed to.
    const node = Number(state.focus.join());
    if (!state.focus.length || !Number.isInteger(node))
      check("focus", "function", (link) => functions.named(link));
    else if (node >= 0 && node < parent.length)
      flaws.push(["", { focus: [], zoom: this.stacks.pathTo(node) }]);
    else flaws.push([`stack ${node}`, { focus: [] }]);
    if (state.function && !functions.named(state.function).length)
      flaws.push([`function ${quoted(state.function)}`, { function: "" }]);
    if (state.event && !events.some(({ name }) => name === state.event))
      flaws.push([`event ${quoted(state.event)}`, { event: "" }]);
    const fields = new URLSearchParams(location.hash.slice(1));
    for (const field of /** @type {const} */ (["view", "range"])) {
      const [from, to] = state[field] ?? [NaN, NaN];
      if (fields.get(field) && !(from < extent[1] && to > extent[0]))
        flaws.push([`time ${quoted(fields.get(field) ?? "")}`, { [field]: null }]);
    }
    return flaws;
  }
}
