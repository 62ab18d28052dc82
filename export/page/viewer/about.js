// What was recorded, what was lost, and what the user should know about it.

/** @import {RecordedEvent, Recording, Result} from "viewer/recording.js" */
/** @import {View} from "viewer/view.js" */
import { definitions, element, part } from "viewer/dom.js";
import { MILLISECOND, SECOND, amount, count, counted } from "viewer/format.js";
import { dateAndTime, duration, offset, percent } from "viewer/format.js";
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

/** Those that differ only in their numbers are said once. @param {Recording} recording */
function allNotices({ results, notices }) {
  /** @type {Map<string, {texts: Set<string>, some: Set<Result>}>} */
  const kinds = new Map();
  for (const result of results)
    for (const text of result.notices) {
      const key = results.length > 1 ? text.replace(/\d[\d,.]*/g, "0") : text;
      const kind = kinds.get(key) ?? { texts: new Set(), some: new Set() };
      kinds.set(key, { texts: kind.texts.add(text), some: kind.some.add(result) });
    }
  const said = Array.from(kinds.values(), ({ texts, some }) => {
    const [[text], [first]] = [texts, some];
    if (texts.size === 1 && some.size === results.length) return text;
    const alike = texts.size > 1 ? ", with their own numbers" : "";
    return `${resultName(first)}${some.size > 1 ? ` and ${count(some.size - 1)} more${alike}` : ""}: ${text}`;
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
  return [...said.splice(0, lost || gaps ? 1 : 0), ...notices, ...said];
}

/** The header and the notices, which are always on the screen. @param {string} title @param {string[]} facts @param {string[]} notices */
export function showHeader(title, facts, notices) {
  document.title = `${title} – ebs`;
  Object.assign(part("target", HTMLElement), { textContent: title, title });
  part("facts", HTMLElement).replaceChildren(...facts.map((fact) => element("li", {}, fact)));
  part("notices", HTMLElement).replaceChildren(
    ...notices.map((text) => element("li", { title: text }, text)),
  );
  part("notice-bar", HTMLElement).hidden = !notices.length;
  const more = part("all-notices", HTMLElement);
  more.textContent = counted(notices.length, "note");
  more.addEventListener("click", () => (more.ariaExpanded = String(more.ariaExpanded !== "true")));
}

/** @param {Recording} recording */
export function showSummary(recording) {
  const { results, extent, origin } = recording;
  const target = oneOrCount(
    results.map((result) => result.target),
    "command",
  );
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
  showHeader(target, facts, allNotices(recording));
}

/** @param {string[]} titles @param {string[][]} rows */
function table(titles, rows) {
  /** @param {"th" | "td"} tag @param {string[]} texts */
  const line = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  return rows.length
    ? element("table", {}, line("th", titles), ...rows.map((row) => line("td", row)))
    : "";
}

/** @param {RecordedEvent} event */
function sampleAfter({ is_clock, least_sample_after: least, most_sample_after: most }) {
  const [from, to] = [least, most].map((value) => amount({ is_time: is_clock }, value));
  return !most ? "varies" : least < most ? `${from} to ${to}` : to;
}

/** Each change of an event's sample-after value. @param {Result} result */
function periodRows({ events, start }) {
  return events.flatMap(
    ({ name, is_clock, periods, period_count, least_sample_after, most_sample_after }) => {
      if (least_sample_after === most_sample_after) return [];
      const rows = periods.map(({ time_s, sample_after }) => [
        name,
        offset(start + time_s * SECOND, MILLISECOND),
        sample_after ? amount({ is_time: is_clock }, sample_after) : "varies",
      ]);
      const rest = period_count - rows.length;
      return rest ? [...rows, [name, "", `${counted(rest, "more change")}; see ebs info`]] : rows;
    },
  );
}

/** @param {Recording} recording @param {Result} result */
function resultDetails({ origin }, result) {
  const events = result.events.map((event) => {
    const weighed = { is_time: event.is_clock };
    return [
      event.name === event.requested ? event.name : `${event.name} (for ${event.requested})`,
      [event.user && "user", event.kernel && "kernel"].filter(Boolean).join(", "),
      sampleAfter(event),
      count(event.samples),
      amount(weighed, event.estimated),
      event.unsampled === null ? "–" : amount(weighed, event.counted),
      event.unsampled === null ? "–" : amount(weighed, event.unsampled),
      percent(event.running_pct, 100),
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
    [
      "Ended by",
      `${result.stop_reason}${result.complete || result.stop_reason === "still-recording" ? "" : " (the result is incomplete)"}`,
    ],
    [
      "Samples",
      `${count(result.samples)}, ${percent(result.complete_stacks, result.samples)} with whole stacks`,
    ],
    ["Records lost", lostCount([result])],
    [
      "Stolen time",
      result.stolen_s
        ? `${duration(result.stolen_s * SECOND)}, by the hypervisor`
        : "none was counted",
    ],
    ...[...result.notices, ...result.routine_notices].map(
      (text) => /** @type {[string, string]} */ (["Note", text]),
    ),
  ]);
  return element(
    "div",
    { class: "result" },
    facts,
    element(
      "div",
      {},
      table(
        ["Event", "In", "Sample after", "Samples", "Estimated", "Counted", "Unsampled", "Running"],
        events,
      ),
      table(["Event", "From", "Sample after"], periodRows(result)),
      table(["Lost", "CPU", "From", "For", "Records"], gaps),
      element("pre", {}, result.activity),
    ),
  );
}

/** @param {Recording} recording @returns {View} */
export function aboutView(recording) {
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
  return { page: parts };
}
