// Error bars and metrics. The arithmetic is that of analysis/statistics.c, analysis/profile/metrics.c
// and base/formula.c, so that any selection gives the figures of `ebs report`.

/** @import {Figures} from "viewer/sums.js" */

const Z_95 = 1.959964;
export const FEWEST_SAMPLES = 20;

/**
 * @typedef {object} Term
 * @property {string} kind
 * @property {number} number
 * @property {number[]} arguments earlier terms
 * @property {number[]} uses the operands in it or below it
 */

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} unit
 * @property {string} parent
 * @property {string} description
 * @property {string} formula
 * @property {boolean} is_ratio
 * @property {(string | null)[]} operands events, or null for the elapsed seconds
 * @property {Term[]} terms the last is the whole
 */

/** `samples` is infinite for what is exact. @typedef {{value: number, variance: number, samples: number}} Estimate */

/**
 * Half the 95% interval of a share, in percent; NaN if no sample is behind it.
 * @param {Omit<Figures, "counts">} part @param {Figures} whole
 */
export function shareError(part, whole) {
  const [own, all] = [part.self - part.waited, whole.self - whole.waited];
  if (!(part.squares > 0 && all > 0)) return NaN;
  const weight = whole.squares / all;
  const sum = all + 4 * weight;
  const share = (own + 2 * weight) / sum;
  const inside = part.squares + 2 * weight ** 2;
  const outside = Math.max(whole.squares - part.squares, 0) + 2 * weight ** 2;
  const half = (Z_95 * Math.sqrt((1 - share) ** 2 * inside + share ** 2 * outside)) / sum;
  return (100 * (half + Math.abs(share - own / all)) * all) / whole.self;
}

/** @type {Record<string, (a: number, b: number, c: number) => number>} */
const OPERATIONS = {
  "()": (a) => a,
  negate: (a) => 0 - a,
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  min: (a, b) => Math.min(a, b),
  max: (a, b) => Math.max(a, b),
  if: (a, b, c) => (Number.isNaN(a) ? NaN : a ? b : c),
};

/** @param {Metric} metric @param {number[]} operands */
function evaluate({ terms }, operands) {
  /** @type {number[]} */
  const values = [];
  for (const term of terms) {
    const [a, b, c] = term.arguments.map((index) => values[index]);
    const leaf = term.kind === "number" ? term.number : operands[term.uses[0]];
    const value = OPERATIONS[term.kind]?.(a, b, c) ?? leaf;
    values.push(Number.isFinite(value) ? value : NaN);
  }
  return values[values.length - 1];
}

/** Behind the whole, any divisor, or the dividend of a plain ratio. @param {Metric} metric @param {Estimate[]} operands */
function fewestSamples({ terms, is_ratio }, operands) {
  /** @param {Term} term */
  const behind = ({ uses }) => {
    const counts = uses.map((index) => operands[index].samples).filter(Number.isFinite);
    return counts.length ? counts.reduce((a, b) => a + b) : Infinity;
  };
  const divisors = terms.filter(({ kind }) => kind === "/").map((term) => terms[term.arguments[1]]);
  const dividend = is_ratio ? operands[0].samples : Infinity;
  return Math.min(dividend, behind(terms[terms.length - 1]), ...divisors.map(behind));
}

/**
 * With half its 95% interval. Both are NaN if it rests on too few samples.
 * @param {Metric} metric @param {Estimate[]} operands
 */
export function estimateMetric(metric, operands) {
  if (fewestSamples(metric, operands) < FEWEST_SAMPLES) return { value: NaN, error: NaN };
  const values = operands.map((operand) => operand.value);
  const value = evaluate(metric, values);
  let variance = 0;
  operands.forEach((operand, index) => {
    const step = 2 * Math.sqrt(operand.variance);
    /** @param {number} moved */
    const effectOf = (moved) => Math.abs(evaluate(metric, values.with(index, moved)) - value);
    const up = effectOf(operand.value + step) || 0;
    const down = (operand.value > step && effectOf(operand.value - step)) || 0;
    variance += ((up && down ? (up + down) / 2 : up + down) / 2) ** 2;
  });
  return { value, error: Number.isNaN(value) ? NaN : Z_95 * Math.sqrt(variance) };
}
