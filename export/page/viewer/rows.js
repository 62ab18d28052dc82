// The rows of the table and of the metrics: one for each function, module, thread and so on.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Group} from "viewer/groups.js" */
/** @import {Key, RowFinder} from "viewer/keys.js" */
/** @import {Figures} from "viewer/sums.js" */
/** @import {Item} from "viewer/view.js" */
import { labelKey, ownKey } from "viewer/keys.js";
import { Sums } from "viewer/sums.js";
import { remembered } from "viewer/track.js";

/**
 * A row's figures are at `index` in the sums of each event.
 * @typedef {Item & {name: string, detail: string, index: number, sums: (event: number) => Sums, matched?: number}} Row
 */

/**
 * @typedef {object} Rows
 * @property {Row[]} roots
 * @property {[string, string?]} titles of the names, and of the details if there are any
 * @property {number[]} events the chosen one, and the other sampled ones that the key can split
 * @property {(event: number) => Figures} whole
 */

/** @param {string} by */
export const isPlace = (by) => by === "function" || by === "module";

/** The places at which one of the events has something. @param {(event: number) => Sums} sums @param {number[]} events */
function filled(sums, events) {
  const totals = events.map((event) => sums(event).total);
  return [...totals[0].keys()].filter((index) => totals.some((total) => total[index] > 0));
}

/** @param {Scope} scope @param {(event: number) => Sums} sums by function @param {number[]} events @returns {Row[]} */
function functionRows({ selection, matches, actions }, sums, events) {
  const { functions } = selection.stacks;
  return filled(sums, events).map((index) => ({
    id: functions.linkTo(index),
    function: functions.linkTo(index),
    name: functions.list[index].name,
    detail: functions.list[index].module,
    index,
    sums,
    matches: matches?.[index] === 1,
    actions: () => actions.ofFunction(index),
  }));
}

/**
 * A row for each label, which opens to the functions that its weights were taken in. With a search,
 * it also has the weight of its stacks that hold a match.
 * @param {Scope} scope @param {Key} key @param {(event: number) => Sums} sums @param {number[]} events
 * @param {boolean} hasStacks @returns {Row[]}
 */
function labelRows(scope, key, sums, events, hasStacks) {
  const { selection, event: chosen, search, matches, actions } = scope;
  const { stacks } = selection;
  const { rowOf = () => -1, table } = key.source(chosen) ?? {};
  const holds = hasStacks && matches?.includes(1) ? stacks.holding(matches) : null;
  /** @type {RowFinder} */
  const rowIfMatched = (...of) => (holds?.[of[0]] ? rowOf(...of) : -1);
  const matched =
    holds &&
    selection.sum(chosen, new Sums(key.names.length, false), rowIfMatched, false, table).self;

  /** @param {number} index */
  const functionsOf = (index) => {
    const own = remembered((/** @type {number} */ event) => {
      const source = key.source(event);
      /** @type {RowFinder} */
      const leafOf = (...of) => (source?.rowOf(...of) === index ? stacks.func[of[0]] : -1);
      return selection.sum(
        event,
        new Sums(stacks.functions.list.length, false),
        leafOf,
        true,
        source?.table,
      );
    });
    return functionRows(scope, own, [chosen]);
  };
  return filled(sums, events).map((index) => {
    const [name, detail] = [key.commands?.[index] ?? key.names[index], key.details?.[index] ?? ""];
    const busiest = () =>
      selection.heaviestThread(chosen, (...of) => rowOf(...of) === index, table);
    return {
      id: `${key.names[index]} ${detail}`.trim(),
      name,
      detail,
      index,
      sums,
      matched: matched?.[index],
      matches: Boolean(search?.(name, detail) || matched?.[index]),
      children: hasStacks && sums(chosen).self[index] ? () => functionsOf(index) : undefined,
      actions: () => key.actions?.(index) ?? [actions.toBusiestLane(busiest)],
    };
  });
}

/** @param {Scope} scope @returns {Key} */
function moduleKey({ selection, actions }) {
  const { functions, func } = selection.stacks;
  return {
    titles: ["Module"],
    names: functions.modules,
    source: () => ({ rowOf: (node) => functions.moduleOf[func[node]] }),
    actions: (index) => actions.ofModule(functions.modules[index]),
  };
}

/** @param {Scope} scope @param {string} by @param {Group} [group] the key's, if it is not one of the page's own @returns {Rows} */
export function rowsBy(scope, by, group) {
  const { selection, event: chosen } = scope;
  const all = selection.recording.events;
  // Summed rows cannot follow every filter, so they are beside the chosen event only if it has them too.
  /** @param {number} id */
  const fits = (id) => !group || [false, group.is_summed[chosen]].includes(group.is_summed[id]);
  const events = [
    chosen,
    ...[...all.keys()].filter((id) => id !== chosen && all[id].is_sampled && fits(id)),
  ];
  const key =
    by === "function"
      ? null
      : by === "module"
        ? moduleKey(scope)
        : group
          ? labelKey(group)
          : ownKey(scope, by);
  const sums = remembered((/** @type {number} */ event) => {
    if (!key || by === "module") return selection.profile(event).flat(key ? "module" : "function");
    const { rowOf = () => -1, table } = key.source(event) ?? {};
    return selection.sum(event, new Sums(key.names.length, false), rowOf, false, table);
  });
  const whole = remembered((/** @type {number} */ event) => sums(event).whole());
  if (!key)
    return {
      roots: functionRows(scope, sums, events),
      titles: ["Function", "Module"],
      events,
      whole,
    };
  const hasStacks = all[chosen].has_stacks && !group?.is_summed[chosen];
  const roots = labelRows(scope, key, sums, events, hasStacks);
  return { roots, titles: key.details ? key.titles : [key.titles[0]], events, whole };
}
