// Figures as people read them. Times are nanoseconds.

export const MILLISECOND = 1e6;
export const SECOND = 1e9;

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const FOUR_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });

/** @param {number} value */
export const count = (value) => WHOLE.format(value);

/** @param {number} value */
export const quotient = (value) => FOUR_DIGITS.format(value);

/** @param {number} value @param {string} noun @param {string} nouns */
export const counted = (value, noun, nouns = `${noun}s`) =>
  `${count(value)} ${value === 1 ? noun : nouns}`;

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

/** @param {number} ns */
export function duration(ns) {
  if (ns === 0) return "0";
  if (ns >= SECOND) return `${quotient(ns / SECOND)} s`;
  if (ns >= MILLISECOND) return `${quotient(ns / MILLISECOND)} ms`;
  return ns >= 1e3 ? `${quotient(ns / 1e3)} µs` : `${count(ns)} ns`;
}

/** @param {{is_time: boolean}} event @param {number} weight */
export const amount = (event, weight) => (event.is_time ? duration(weight) : count(weight));

/** How many decimals of a second tell times `step` apart. @param {number} step */
const decimalsFor = (step) => Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step) + 1e-9)));

/** Seconds since the start, as fine as `step`. @param {number} ns @param {number} step */
export const offset = (ns, step) => `${(ns / SECOND).toFixed(decimalsFor(step))} s`;

/** @typedef {{seconds: number, ns: number, utc_offset_s: number}} Origin */

/** @param {Origin} origin @param {number} ns */
function localDate(origin, ns) {
  const seconds =
    origin.seconds + origin.utc_offset_s + Math.floor(Math.round(origin.ns + ns) / SECOND);
  return new Date(seconds * 1000).toISOString();
}

/** In the recording's time zone. @param {Origin} origin @param {number} ns @param {number} step */
export function timeOfDay(origin, ns, step) {
  const digits = String(Math.round(origin.ns + ns) % SECOND).padStart(9, "0");
  const fraction = digits.slice(0, decimalsFor(step));
  return localDate(origin, ns).slice(11, 19) + (fraction && `.${fraction}`);
}

/** @param {Origin} origin @param {number} ns */
export function dateAndTime(origin, ns) {
  const zone = new Date(Math.abs(origin.utc_offset_s) * 1000).toISOString().slice(11, 16);
  const suffix = origin.utc_offset_s ? (origin.utc_offset_s < 0 ? "-" : "+") + zone : "";
  return `${localDate(origin, ns).slice(0, 19).replace("T", " ")} UTC${suffix}`;
}

/** The smallest of 1, 2, 5, 10, 20… that is at least `least`. @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
