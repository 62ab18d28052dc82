// What was recorded, what was lost, and what the user should know about it.

/** @import {Recording, Result} from "viewer/recording.js" */
import { definitions, element, part } from "viewer/dom.js";
import { amount, count, counted, dateAndTime, duration, offset, percent } from "viewer/format.js";
import { resultName } from "viewer/recording.js";
import { sumOf } from "viewer/track.js";

const MOST_LISTED_GAPS = 100;

/** @template Item @param {Item[]} items @param {(item: Item) => number} value */
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

/** @param {string[]} texts @param {string} noun */
function oneOrCount(texts, noun) {
  const distinct = new Set(texts);
  return distinct.size === 1 ? texts[0] : counted(distinct.size, noun);
}

/** "12", "at least 12" or "an unknown number". @param {Result[]} results */
function lostCount(results) {
  const lost = sum(results, (result) => result.lost + result.dropped_samples);
  if (!results.some((result) => result.uncounted)) return count(lost);
  return lost ? `at least ${count(lost)}` : "an unknown number";
}

/** "0-3,8" @param {number[]} cpus */
function cpuList(cpus) {
  const text = cpus.map((cpu, i) => {
    if (cpus[i - 1] !== cpu - 1) return `,${cpu}`;
    return cpus[i + 1] === cpu + 1 ? "" : `-${cpu}`;
  });
  return text.join("").slice(1);
}

/** Why there is nothing to show, or "" if there is something. @param {Recording} recording */
export function whyEmpty({ results, spans, weights }) {
  if (spans.end.length || weights.some(({ time }) => time.length)) return "";
  if (results.some((result) => result.filtered))
    return "No sample and no context switch passes the filters that this page was made with. Make it again with a longer time, or with other threads or CPUs.";
  const [{ windows, complete, stop_reason, events, cpus, range }] = results;
  if (!windows.length && !complete)
    return "The recording was cut off before any of its data was written.";
  if (!windows.length)
    return `Sampling was never on: the activity ended (${stop_reason}) during its delay, or while it was paused.`;
  if (!events.length) return "No event was sampled, and no context switch was recorded.";
  const names = events.map((event) => `${event.name}: ${count(event.counted)} counted`).join("; ");
  return `No sample was taken in ${duration(range[1] - range[0])} (${names}). The program was too short, was asleep, or ran outside CPUs ${cpuList(cpus)}. Record for longer, or with a higher --rate.`;
}

/** Those that every result has are said once. @param {Recording} recording */
function allNotices({ results, notices }) {
  /** @type {Map<string, Result[]>} */
  const holders = new Map();
  for (const result of results)
    for (const text of result.notices) holders.set(text, [...(holders.get(text) ?? []), result]);
  const said = Array.from(holders, ([text, some]) => {
    if (some.length === results.length) return text;
    return `${some.length === 1 ? resultName(some[0]) : counted(some.length, "result")}: ${text}`;
  });
  const lost = sum(results, (result) => result.lost);
  const gaps = sum(results, (result) => result.gaps.length);
  if (lost || gaps)
    said.unshift(
      `${lost ? counted(lost, "record was", "records were") : "Records were"} lost, in ${counted(gaps, "span")}. The timeline hatches each one.`,
    );
  if (results.some((result) => result.filtered))
    said.push("This page holds only what passed the filters that it was made with.");
  if (results.some((result) => !result.has_switches))
    said.push("Without context switches there is no utilisation: the lanes show samples only.");
  return [...notices, ...said];
}

/** The header and the notices, which are always on the screen. @param {Recording} recording */
export function showSummary(recording) {
  const { results, extent, origin } = recording;
  const target = oneOrCount(
    results.map((result) => result.target),
    "command",
  );
  document.title = `${target} – ebs`;
  Object.assign(part("target", HTMLElement), { textContent: target, title: target });
  const facts = [
    oneOrCount(
      results.map((result) => result.host),
      "host",
    ),
    ...(results.length > 1 ? [counted(results.length, "result")] : []),
    dateAndTime(origin, 0),
    results.some((result) => result.windows.length) ? duration(extent[1] - extent[0]) : "0 s",
    counted(
      sum(
        recording.weights.filter((_, id) => recording.events[id].is_sampled),
        (weights) => sumOf(weights.count),
      ),
      "sample",
    ),
    `${lostCount(results)} lost`,
  ];
  part("facts", HTMLElement).replaceChildren(...facts.map((fact) => element("li", {}, fact)));
  part("notices", HTMLElement).replaceChildren(
    ...allNotices(recording).map((text) => element("li", {}, text)),
  );
}

/** @param {string[]} titles @param {string[][]} rows */
function table(titles, rows) {
  /** @param {"th" | "td"} tag @param {string[]} texts */
  const line = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  return rows.length
    ? element("table", {}, line("th", titles), ...rows.map((row) => line("td", row)))
    : "";
}

/** @param {Recording} recording @param {Result} result */
function resultDetails({ origin }, result) {
  const events = result.events.map((event) => {
    const weighed = { is_time: event.is_clock };
    return [
      event.name === event.requested ? event.name : `${event.name} (for ${event.requested})`,
      [event.user && "user", event.kernel && "kernel"].filter(Boolean).join(", "),
      amount(weighed, event.sample_after),
      count(event.samples),
      amount(weighed, event.estimated),
      amount(weighed, event.counted),
      amount(weighed, Math.max(0, event.counted - event.estimated)),
    ];
  });
  const gaps = result.gaps
    .slice(0, MOST_LISTED_GAPS)
    .map((gap) => [
      gap.kind,
      String(gap.cpu),
      offset(gap.start, 1000),
      duration(gap.end - gap.start),
      count(gap.records),
    ]);
  if (result.gaps.length > gaps.length)
    gaps.push([`and ${count(result.gaps.length - gaps.length)} more`]);
  const facts = definitions([
    ["Target", result.target],
    ["File", `${result.file}, from ebs ${result.ebs_version}`],
    ["Host", `${result.host}${result.job && `, job ${result.job}`}`],
    ["Machine", `${result.processor}, ${result.architecture}, Linux ${result.kernel}`],
    ["CPUs", cpuList(result.cpus)],
    ["Started", dateAndTime(origin, result.start)],
    ["Sampled for", duration(sum(result.windows, ([from, to]) => to - from))],
    ["Ended by", `${result.stop_reason}${result.complete ? "" : " (the result is incomplete)"}`],
    [
      "Samples",
      `${count(result.samples)}, ${percent(result.complete_stacks, result.samples)} with whole stacks`,
    ],
    ["Records lost", lostCount([result])],
  ]);
  return element(
    "div",
    { class: "result" },
    facts,
    element(
      "div",
      {},
      table(
        ["Event", "In", "Sample after", "Samples", "Estimated", "Counted", "Unsampled"],
        events,
      ),
      table(["Lost", "CPU", "From", "For", "Records"], gaps),
      element("pre", {}, result.activity),
    ),
  );
}

/** @param {Recording} recording */
export function showAbout(recording) {
  const { results } = recording;
  const parts = results.map((result) => {
    if (results.length === 1) return resultDetails(recording, result);
    const title = `${resultName(result)} on ${result.host}: ${counted(result.samples, "sample")}, ${lostCount([result])} lost`;
    const details = element("details", {}, element("summary", {}, title));
    details.addEventListener("toggle", () => details.append(resultDetails(recording, result)), {
      once: true,
    });
    return details;
  });
  part("about", HTMLElement).replaceChildren(...parts);
}
