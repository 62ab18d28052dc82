// The tables of `ebs sharing` and `ebs report --by branch`, which export/page/html_findings.c writes
// for the whole page.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Column} from "viewer/columns.js" */
/** @import {Item, View} from "viewer/view.js" */
import { numberColumn, shareColumn, textColumn } from "viewer/columns.js";
import { count, counted, percent, quotient } from "viewer/format.js";
import { readJson } from "viewer/parts.js";
import { resultName, threadName } from "viewer/recording.js";
import { obstacle } from "viewer/view.js";

/** @typedef {{thread: number, offset: number, size: number, access: string, data: string, function: string, line: string, weight: number}} Use */
/** @typedef {{address: string, data: string, is_true: boolean, threads: number, weight: number, modified_hits: number, uses: Use[], has_more: boolean}} Line */
/** @typedef {{problem: string, from_registers: boolean, count: number, weight: number, samples: number, samples_with_address: number, lines: Line[]}} Sharing */
/** @typedef {{source: string, target: string, function: string, taken: number, judged: number, mispredicted: number, timed: number, cycles: number}} Branch */

/** @param {Scope} scope @param {string} name of a function in any module */
function actionsOf({ selection, actions }, name) {
  return (selection.stacks.functions.byName.get(name) ?? [])
    .slice(0, 1)
    .flatMap((id) => actions.ofFunction(id));
}

/** @param {Scope} scope @returns {View} */
export function sharingView(scope) {
  const { selection, search, actions } = scope;
  const { threads, results } = selection.recording;
  const [sharing] = /** @type {Sharing[]} */ (readJson("sharing"));
  const { samples, samples_with_address: placed, lines } = sharing;
  const source = sharing.from_registers ? "their registers" : "the PMU";
  const notes = [
    `${count(placed)} of ${counted(samples, "sample")} have a data address, from ${source}`,
  ];
  const doubts =
    results.length > 1 ? [`These figures are of ${resultName(results[0])} alone.`] : [];
  if (!lines.length) {
    const text = sharing.problem || "No cache line went back and forth between threads.";
    return {
      ...obstacle(text, ["Show the table by data", { tab: "table", by: "data" }]),
      doubts,
      notes,
    };
  }

  /** @typedef {Item & {name: string, weight: number, kind: string, who: string, place: string, code: string, hits: number}} Row */
  /** @param {Use} use @returns {Row} */
  const useRow = (use) => {
    const who = threadName(threads[use.thread]);
    const place = `+${use.offset}${use.size ? `, ${counted(use.size, "byte")}` : ""}`;
    const code = `${use.function} ${use.line}`.trim();
    const toLane = () => actions.ofLane(actions.laneOf("thread", use.thread)).slice(0, 1);
    return {
      id: [who, place, use.access, code].join(" "),
      name: use.data,
      weight: use.weight,
      kind: use.access,
      who,
      place,
      code,
      hits: NaN,
      matches: search?.(use.data, who, code),
      actions: () => [
        ...actionsOf(scope, use.function).filter(({ key }) => key !== "l"),
        ...toLane(),
      ],
    };
  };
  const roots = lines.map((line, rank) => {
    const uses = line.uses.map(useRow);
    return {
      id: line.address,
      name: line.data,
      weight: line.weight,
      kind: line.is_true ? "true sharing" : "false sharing",
      who: counted(line.threads, "thread"),
      place: line.address,
      code: line.is_true
        ? "Give each thread a copy, or write less often"
        : "Move what each thread writes to a line of its own",
      hits: line.modified_hits,
      matches: search?.(line.data, line.address),
      leads: uses.some((use) => use.matches),
      opens: rank === 0,
      children: () => uses,
    };
  });
  /** @type {Column<Row>[]} */
  const columns = [
    shareColumn("share", "Self %", (row) => row.weight, sharing.weight),
    ...(sharing.from_registers
      ? []
      : [numberColumn("hitm", "HITM", (/** @type {Row} */ row) => row.hits)]),
    textColumn("name", "Data", (row) => row.name),
    textColumn("kind", "Kind", (row) => row.kind, 110),
    textColumn("thread", "Thread", (row) => row.who),
    textColumn("place", "Where", (row) => row.place, 130),
    textColumn("code", "Code", (row) => row.code, 340),
  ];
  if (sharing.count > lines.length || lines.some((line) => line.has_more))
    notes.push("ebs sharing --accesses lists more");
  return { sheet: { roots, columns, sort: "" }, doubts, notes };
}

/** @param {Scope} scope @returns {View} */
export function branchesView(scope) {
  const [table] = /** @type {{taken: number, count: number, rows: Branch[]}[]} */ (
    readJson("branches")
  );
  if (!table.rows.length)
    return obstacle("No sample has branch records.", ["Show the table", { tab: "table" }]);
  const roots = table.rows.map((row) => ({
    ...row,
    id: `${row.source} → ${row.target}`,
    matches: scope.search?.(row.source, row.target),
    actions: () => actionsOf(scope, row.function),
  }));
  /** @type {Column<Branch>[]} */
  const columns = [
    numberColumn("count", "Taken", (row) => row.taken),
    shareColumn("share", "Taken %", (row) => row.taken, table.taken),
    numberColumn("mispredicted", "Mispredicted", (row) => (row.judged ? row.mispredicted : NaN)),
    numberColumn(
      "rate",
      "Of these",
      (row) => row.mispredicted / row.judged,
      (share) => percent(share, 1),
    ),
    numberColumn("cycles", "Cycles each", (row) => row.cycles / row.timed, quotient),
    textColumn("name", "From", (row) => row.source),
    textColumn("target", "To", (row) => row.target, 360),
  ];
  columns[2].width = columns[4].width = 104;
  const notes =
    table.count > roots.length
      ? [`the first ${count(roots.length)} of ${count(table.count)} branches`]
      : [];
  return { sheet: { roots, columns, sort: "count" }, notes };
}
