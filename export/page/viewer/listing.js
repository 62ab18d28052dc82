// A function's source lines and instructions, as `ebs annotate` gives them. export/page/html_listings.c
// writes them for the costliest functions of the first result, whatever is selected later.

/** @import {Scope} from "viewer/actions.js" */
/** @import {Column} from "viewer/columns.js" */
/** @import {Item, Offer, View} from "viewer/view.js" */
import { numberColumn, shareColumn, textColumn } from "viewer/columns.js";
import { counted, percent } from "viewer/format.js";
import { readJson } from "viewer/parts.js";
import { ROOT, resultName } from "viewer/recording.js";
import { remembered } from "viewer/track.js";
import { choice, obstacle } from "viewer/view.js";

/**
 * The last three are an instruction's. `file` is -1 where the line is not known.
 * @typedef {[samples: number, self: number, total: number, file: number, line: number, text: string, offset?: number, size?: number, inlined?: string]} Entry
 */

/**
 * @typedef {object} Listing
 * @property {string} name
 * @property {string} module
 * @property {number} samples
 * @property {number} self
 * @property {number} total
 * @property {string[]} files
 * @property {Entry[]} lines
 * @property {Entry[]} instructions
 */

/** @typedef {{whole: number, without_source: boolean, notices: string[], functions: Listing[]}} Listings */
/** @typedef {Item & {name: string, place: string, note: string, samples: number, self: number, total: number, inlined?: string}} Row */

const listingsOf = remembered(
  (/** @type {number} */ event) => /** @type {Listings[]} */ (readJson(`listings-${event}`)),
);

/** @param {string} id @param {string} name @returns {Row} */
const heading = (id, name) => ({
  id,
  name,
  place: "",
  note: "",
  samples: NaN,
  self: NaN,
  total: NaN,
});

/** @param {Listing} listing @param {Entry} entry */
const lineName = ({ files }, [, , , file, line]) =>
  file < 0 ? "" : `${files[file].replace(/.*\//, "")}:${line}`;

/** @param {Scope} scope @param {Entry} entry */
const costOf = ({ search }, [samples, self, total, , , text]) => ({
  samples: samples || NaN,
  self,
  total,
  matches: search?.(text),
});

/** @param {Scope} scope @param {Listing} listing @param {Entry} entry @returns {Row} */
function instructionRow(scope, listing, entry) {
  const [, , , , , text, offset = 0, , inlined = ""] = entry;
  const place = offset < 0 ? String(offset) : `+${offset}`;
  const note = `${lineName(listing, entry)} ${inlined}`.trim();
  return { id: place, name: text || "?", place, note, inlined, ...costOf(scope, entry) };
}

/** @param {Scope} scope @param {Listing} listing */
function instructionRows(scope, listing) {
  return listing.instructions.flatMap((entry, i) => {
    const [, , , , , text, offset = 0, size = 0] = listing.instructions[i - 1] ?? [];
    const row = instructionRow(scope, listing, entry);
    return text && offset + size !== entry[6] ? [heading(`before ${row.id}`, "⋯"), row] : [row];
  });
}

/** Each opens to its instructions. @param {Scope} scope @param {Listing} listing */
function lineRows(scope, listing) {
  /** @type {Map<string, Entry[]>} */
  const code = new Map();
  /** @param {Entry} entry */
  const keyOf = (entry) => `${entry[3]}:${entry[4]}`;
  for (const entry of listing.instructions)
    code.set(keyOf(entry), [...(code.get(keyOf(entry)) ?? []), entry]);
  return listing.lines.flatMap((entry, i) => {
    const [, , , file, line, text] = entry;
    const before = listing.lines[i - 1];
    const own = code.get(keyOf(entry));
    const id = lineName(listing, entry) || "[no line]";
    const inlined = own?.find((each) => each[8])?.[8] ?? "";
    /** @type {Row} */
    const row = {
      id,
      name: text || (entry[2] ? id : ""),
      place: file < 0 ? "" : String(line),
      note: inlined,
      inlined,
      ...costOf(scope, entry),
      children:
        own && (() => own.map((each) => ({ ...instructionRow(scope, listing, each), note: "" }))),
    };
    if (file >= 0 && before?.[3] !== file)
      return [heading(listing.files[file], `── ${listing.files[file]}`), row];
    return text && before && before[4] + 1 !== line ? [heading(`before ${id}`, "⋯"), row] : [row];
  });
}

/** The listing that has the most of a function's own code, also where that was inlined. @param {Listing[]} all @param {{name: string, module: string}} wanted */
function findListing(all, { name, module }) {
  /** @param {Listing} listing */
  const weightIn = (listing) =>
    listing.name === name
      ? listing.total
      : listing.instructions.reduce((sum, entry) => sum + (entry[8] === name ? entry[2] : 0), 0);
  const holders = all.filter((listing) => listing.module === module && weightIn(listing));
  return holders.sort((a, b) => weightIn(b) - weightIn(a)).at(0);
}

/** @param {Scope} scope @param {Listing[]} all @param {number} func */
function whyUnlisted({ selection, event }, all, func) {
  const { stacks } = selection;
  const { functions } = stacks;
  const { name, module } = functions.list[func];
  /** @type {Offer[]} */
  const ways = [["Show the costliest function", { function: "" }]];
  let node = selection.profile(event).heaviestCall(func);
  while (
    node > ROOT &&
    !all.some((listing) => listing.name === functions.list[stacks.func[node]].name)
  )
    node = stacks.parent[node];
  if (node > ROOT && stacks.func[node] !== func)
    ways.unshift([
      `Show its caller ${functions.list[stacks.func[node]].name}`,
      { function: functions.linkTo(stacks.func[node]) },
    ]);
  const text = module
    ? `The page has the code of the ${counted(all.length, "costliest function")}, and ${name} is not among them. ebs annotate shows any function.`
    : `${name} stands for no code.`;
  return obstacle(text, ...ways);
}

/** @param {Scope} scope @returns {View} */
function whyNoListings({ selection, event }) {
  const { events } = selection.recording;
  const { name } = events[event];
  const others = events.filter((_, id) => listingsOf(id)[0]?.functions.length);
  const text = listingsOf(event).length
    ? `No function has any ${name}.`
    : `The page has no source or instructions for ${name}. ebs view --event ${name} adds them, if the event has stacks.`;
  return obstacle(
    text,
    ...others.map((other) => /** @type {Offer} */ ([`Show ${other.name}`, { event: other.name }])),
  );
}

/** @param {Listings} listings @param {Listing} listing */
function whatIsMissing({ without_source, notices }, { lines, instructions, files, module }) {
  const missing = [];
  if (!files.length)
    missing.push(`${module} has no line numbers; build it with -g, or install its debug package`);
  else if (without_source) missing.push("the source was left out of this page");
  else if (!lines.some((entry) => entry[5]))
    missing.push(
      notices.find((text) => files.some((file) => text.includes(file))) ??
        "the source files could not be read",
    );
  if (instructions.length && !instructions.some((entry) => entry[5]))
    missing.push("its code could not be read");
  return missing;
}

/** @param {Scope} scope @returns {View} */
export function listingView(scope) {
  const { selection, event, state } = scope;
  const { functions } = selection.stacks;
  const { results, events } = selection.recording;
  const [listings] = listingsOf(event);
  if (!listings?.functions.length) return whyNoListings(scope);
  const { whole, functions: all } = listings;
  const options = new Map();
  for (const { name, module, self } of all) {
    const id = functions.find(name, module);
    if (id !== undefined && !options.has(functions.linkTo(id)))
      options.set(functions.linkTo(id), `${percent(self, whole)} ${name}`);
  }
  const named = state.function ? functions.named(state.function) : [];
  const func = named.find((id) => findListing(all, functions.list[id])) ?? named.at(0);
  if (func !== undefined && !options.has(state.function))
    options.set(state.function, functions.list[func].name);
  const chosen = options.size ? { function: choice(state.function, [...options]) } : {};
  const wanted = func === undefined ? all[0] : functions.list[func];
  const listing = findListing(all, wanted);
  if (!listing) return { ...whyUnlisted(scope, all, func ?? 0), choices: chosen };

  const hasText = listing.lines.some((entry) => entry[5]) || !listing.instructions.length;
  const code = choice(state.code || (hasText ? "" : "instructions"), [
    ["source", "Source lines"],
    ["instructions", "Instructions"],
  ]);
  const choices = { ...chosen, code };
  const roots = (code.value === "source" ? lineRows : instructionRows)(scope, listing);
  if (!roots.length)
    return {
      ...obstacle(`${listing.name} is not machine code, so it has no instructions.`, [
        "Show its source",
        { code: "" },
      ]),
      choices,
    };
  /** @type {Column<Row>[]} */
  const columns = [
    numberColumn("samples", events[event].is_sampled ? "Samples" : "Count", (row) => row.samples),
    shareColumn("self", "Self %", (row) => row.self, listing.self),
    shareColumn("total", "Total %", (row) => row.total, listing.total),
    textColumn("place", code.value === "source" ? "Line" : "Offset", (row) => row.place, 64),
    textColumn("name", listing.name, (row) => row.name),
    textColumn("note", code.value === "source" ? "Inlined from" : "Line", (row) => row.note, 260),
  ];
  const isInlined = wanted.name !== listing.name;
  const own = roots.filter((row) => row.total && (!isInlined || row.inlined === wanted.name));
  const hottest = own.toSorted((a, b) => b.self - a.self || b.total - a.total).slice(0, 1);
  const notes = [`shares are of ${listing.name}`, ...whatIsMissing(listings, listing)];
  if (isInlined) notes.unshift(`${wanted.name} is inlined into ${listing.name}`);
  const { samples, self, total, module } = listing;
  const text = `${listing.name} in ${module}: ${counted(samples, events[event].is_sampled ? "sample" : "time")}, ${percent(self, whole)} (${percent(total, whole)} with callees)`;
  return {
    sheet: { roots, columns, sort: "", keepsAll: true, isCode: true },
    choices,
    find: () => hottest.map((row) => row.id),
    total: { text, value: self },
    doubts:
      results.length > 1
        ? [
            `These figures are of ${resultName(results[0])} alone. Give ebs view another result for its own.`,
          ]
        : [],
    notes,
  };
}
