// Each function across ranks, with the figures of `ebs report --imbalance`.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Column} from "viewer/columns.js" */
/** @import {Item, View} from "viewer/view.js" */
import { amountColumn, numberColumn, textColumn } from "viewer/columns.js";
import { element, freshCanvas } from "viewer/dom.js";
import { amount, counted } from "viewer/format.js";
import { ROOT, resultName } from "viewer/recording.js";
import { findAtTop } from "viewer/tree.js";
import { choice } from "viewer/view.js";

const STRIP = { width: 200, height: 15 };

/** @typedef {{name: string, host: string, result: number}} Rank */
/** Only the ranks that have some. @typedef {{ranks: number[], weights: number[]}} Spread */

/**
 * A function, or under it one rank, whose own amount is in `mean`.
 * @typedef {Item & {name: string, module: string, min: number, mean: number, max: number, imbalance: number, where: string, spread?: Spread}} Row
 */

/** Those that were sampling the event; one that was not is not one that had none of it. @param {Scope} scope */
function listRanks({ selection, event }) {
  const { results, events } = selection.recording;
  const { name, is_sampled } = events[event];
  /** @type {Rank[]} */
  const ranks = [];
  const rankOf = new Int32Array(results.length).fill(-1);
  for (const id of selection.results().sort((a, b) => results[a].rank - results[b].rank)) {
    const result = results[id];
    if (!result.windows.length || (is_sampled && !result.events.some((each) => each.name === name)))
      continue;
    const last = ranks.at(-1);
    if (!last || result.rank < 0 || results[last.result].rank !== result.rank)
      ranks.push({ name: resultName(result), host: result.host, result: id });
    rankOf[id] = ranks.length - 1;
  }
  return { ranks, rankOf };
}

/** @param {Scope} scope @param {number} count of ranks @param {Int32Array} rankOf by result @param {boolean} ofTotal */
function spreadsByFunction({ selection, event }, count, rankOf, ofTotal) {
  const { parent, func, functions } = selection.stacks;
  const { threads } = selection.recording;
  /** Each rank's nodes and weights, in turns. @type {number[][]} */
  const taken = Array.from({ length: count }, () => []);
  selection.scan(
    event,
    (weight, _count, node, thread) =>
      void taken[rankOf[threads[thread].result]]?.push(node, weight),
  );

  /** @type {Map<number, Spread>} */
  const spreads = new Map();
  const sums = new Float64Array(functions.list.length);
  const lastStack = new Int32Array(sums.length);
  let stack = 0;
  taken.forEach((pairs, rank) => {
    /** @type {number[]} */
    const touched = [];
    for (let i = 0; i < pairs.length; i += 2) {
      stack++;
      for (let node = pairs[i]; node > ROOT; node = ofTotal ? parent[node] : ROOT) {
        const id = func[node];
        if (lastStack[id] === stack || (node !== pairs[i] && functions.list[id].kind === "marker"))
          continue;
        if (!sums[id] && pairs[i + 1]) touched.push(id);
        sums[id] += pairs[i + 1];
        lastStack[id] = stack;
      }
    }
    for (const id of touched) {
      const spread = spreads.get(id) ?? { ranks: [], weights: [] };
      spreads.set(id, spread);
      spread.ranks.push(rank);
      spread.weights.push(sums[id]);
      sums[id] = 0;
    }
  });
  return spreads;
}

/** A bar for each rank. Where several share a pixel, the highest shows. @param {Row} row @param {number} count of ranks */
function drawStrip({ spread, max }, count) {
  if (!spread) return "";
  const canvas = element("canvas");
  const context = freshCanvas(canvas, STRIP.width, STRIP.height);
  const style = getComputedStyle(document.documentElement);
  const step = STRIP.width / count;
  spread.weights.forEach((weight, i) => {
    const height = (STRIP.height * weight) / max;
    context.fillStyle = style.getPropertyValue("--running");
    context.fillRect(spread.ranks[i] * step, STRIP.height - height, Math.max(1, step - 1), height);
  });
  return canvas;
}

/** @param {Scope} scope @returns {View} */
export function ranksView(scope) {
  const { selection, state, matches, actions } = scope;
  const event = selection.recording.events[scope.event];
  const { functions } = selection.stacks;
  const part = choice(state.part || (event.from_switches ? "total" : ""), [
    ["self", "Self"],
    ["total", "With callees"],
  ]);
  const { ranks, rankOf } = listRanks(scope);

  /** @param {Spread} spread @param {number} mean @returns {Row[]} */
  const rankRows = (spread, mean) => {
    const weights = new Map(spread.ranks.map((rank, i) => [rank, spread.weights[i]]));
    return ranks.map(({ name, host, result }, rank) => {
      const own = weights.get(rank) ?? 0;
      const figures = { min: NaN, mean: own, max: NaN, imbalance: 100 * (own / mean - 1) };
      const toLane = () => actions.ofLane(actions.laneOf("rank", result));
      return { id: name, name, module: "", where: host, ...figures, actions: toLane };
    });
  };
  const spreads = spreadsByFunction(scope, ranks.length, rankOf, part.value === "total");
  const roots = Array.from(spreads, ([id, spread]) => {
    const { weights } = spread;
    const max = weights.reduce((a, b) => Math.max(a, b));
    const mean = weights.reduce((a, b) => a + b) / ranks.length;
    const most = ranks[spread.ranks[weights.indexOf(max)]];
    return {
      id: functions.linkTo(id),
      function: functions.linkTo(id),
      name: functions.list[id].name,
      module: functions.list[id].module,
      min: weights.length < ranks.length ? 0 : weights.reduce((a, b) => Math.min(a, b)),
      mean,
      max,
      imbalance: 100 * (max / mean - 1),
      where: `${most.name} on ${most.host}`,
      spread,
      matches: matches?.[id] === 1,
      children: () => rankRows(spread, mean),
      actions: () => actions.ofFunction(id),
    };
  });
  /** @param {Row} row */
  const excess = (row) => (row.spread ? row.max - row.mean : row.mean);
  /** @type {Column<Row>[]} */
  const columns = [
    textColumn("name", "Function", (row) => row.name),
    textColumn("module", "Module", (row) => row.module, 130),
    {
      key: "ranks",
      title: `${ranks[0]?.name} to ${ranks.at(-1)?.name}`,
      hint: "Sorts by how far the most is above the mean",
      kind: "picture",
      value: excess,
      content: (row) => drawStrip(row, ranks.length),
    },
    amountColumn("min", "Least", event, (row) => row.min),
    amountColumn("mean", "Mean", event, (row) => row.mean),
    amountColumn("max", "Most", event, (row) => row.max),
    {
      ...numberColumn(
        "imbalance",
        "Imbalance",
        (row) => row.imbalance,
        (value) => `${value.toFixed(1)}%`,
      ),
      hint: "How far the most, or a rank's own amount, is above the mean",
    },
    textColumn("where", "Most in", (row) => row.where),
  ];
  const mean = amount(event, selection.profile(scope.event).whole.self / ranks.length);
  return {
    sheet: { roots, columns, sort: "mean" },
    choices: { part },
    find: findAtTop,
    notes: [`${counted(ranks.length, "rank")}, with a mean of ${mean}`],
  };
}
