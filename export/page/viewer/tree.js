// The views of call trees: the flame graph, top-down, bottom-up, and a function's callers and callees.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Branch} from "viewer/calls.js" */
/** @import {Column} from "viewer/columns.js" */
/** @import {Palette} from "viewer/palette.js" */
/** @import {Profile} from "viewer/profile.js" */
/** @import {View} from "viewer/view.js" */
import { Calls } from "viewer/calls.js";
import { errorColumn, textColumn, weightColumns } from "viewer/columns.js";
import { shareError } from "viewer/estimates.js";
import { amount, percent } from "viewer/format.js";
import { choice, obstacle } from "viewer/view.js";

/** @param {Profile} profile @returns {Column<Branch>[]} */
function treeColumns({ event, whole }) {
  return [
    ...weightColumns(event, "Total", (/** @type {Branch} */ row) => row.total, whole.self),
    ...weightColumns(event, "Self", (/** @type {Branch} */ row) => row.self, whole.self),
    ...(whole.squares ? [errorColumn((/** @type {Branch} */ row) => shareError(row, whole))] : []),
    textColumn("name", "Function", (row) => row.name),
    textColumn("module", "Module", (row) => row.module),
  ];
}

/** @param {Profile} profile @returns {View["find"]} */
function findHeaviest(profile) {
  const { stacks } = profile;
  return (link) =>
    link ? stacks.pathTo(profile.heaviestCall(stacks.functions.named(link)[0])) : [];
}

/** For views with a row for each function at their top. @param {string} link */
export const findAtTop = (link) => (link ? [link] : []);

/** @param {Scope} scope @param {Branch[]} roots @param {string} sort */
function sheetOf({ selection, event }, roots, sort) {
  const profile = selection.profile(event);
  return { roots, columns: treeColumns(profile), sort: `${sort}:${profile.event.name}` };
}

/** @param {Scope} scope @returns {View} */
export function topDownView(scope) {
  const calls = new Calls(scope);
  return { sheet: sheetOf(scope, calls.topDown(), "total"), find: findHeaviest(calls.profile) };
}

/** @param {Scope} scope @returns {View} */
export function bottomUpView(scope) {
  return { sheet: sheetOf(scope, new Calls(scope).bottomUp(), "self"), find: findAtTop };
}

/** The marked function, or else the one with the most of its own. @param {Scope} scope */
export function chosenFunction({ selection, event, state }) {
  const { self, total } = selection.profile(event).flat("function");
  const named = selection.stacks.functions.named(state.function);
  if (state.function && named.length) return named.toSorted((a, b) => total[b] - total[a])[0];
  return self.reduce((best, weight, id) => (weight > self[best] ? id : best), 0);
}

/** @param {Scope} scope @returns {View} */
export function aroundView(scope) {
  const func = chosenFunction(scope);
  const { name } = scope.selection.stacks.functions.list[func];
  const sides = new Calls(scope).around(func);
  if (!sides)
    return obstacle(`No stack in the selection has ${name}.`, [
      "Choose another function",
      { tab: "table", by: "", function: "" },
    ]);
  const roots = [
    { ...sides.up, id: "callers", name: `Callers of ${name}`, opens: true },
    { ...sides.down, id: "callees", name: `Callees of ${name}`, opens: true },
  ];
  return { sheet: sheetOf(scope, roots, "total") };
}

/** @param {Scope} scope @returns {View} */
export function flameView(scope) {
  const top = choice(scope.state.top, [
    ["callers", "Callers on top"],
    ["callees", "Inverted"],
  ]);
  const inverted = top.value === "callees";
  const calls = new Calls(scope);
  const { event, whole, stacks } = calls.profile;
  const { list, moduleOf } = stacks.functions;
  const roots = inverted ? calls.inverted() : calls.topDown();
  const root = {
    id: "",
    name: list[0].name,
    func: 0,
    self: 0,
    total: whole.self,
    children: () => roots,
  };
  /** @param {Branch} box @param {Palette} palette */
  const colour = ({ func }, palette) => {
    const { kind } = list[func];
    return (
      kind === "user" ? palette.modules[moduleOf[func] % palette.modules.length] : palette[kind]
    ).css;
  };
  /** @param {Branch} box */
  const describe = (box) => {
    /** @param {number} weight */
    const share = (weight) => `${amount(event, weight)} (${percent(weight, whole.self)})`;
    const error = shareError(box, whole);
    const self = share(box.self).replace(/\)$/, error ? ` ±${error.toFixed(1)})` : ")");
    /** @type {[string, string][]} */
    const pairs = [
      ["Total", share(box.total)],
      ["Self", self],
    ];
    if (inverted) pairs.splice(0, 2, ["This way", box.func ? self : share(box.total)]);
    if (box.module) pairs.push(["Module", box.module]);
    return pairs;
  };
  const find = inverted ? findAtTop : findHeaviest(calls.profile);
  return { graph: { root, colour, describe }, choices: { top }, find };
}
