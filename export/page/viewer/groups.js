// Weights that come with a label, for the keys that a thread and a stack do not tell: region, data,
// waker and the like, and "wait" for the rows of `ebs waits`. export/page/html_groups.c writes them.

import { readJson, readTable } from "viewer/parts.js";
import { WEIGHTS } from "viewer/recording.js";

const ROWS = { ...WEIGHTS, label: Int32Array };

/**
 * @typedef {object} Head
 * @property {string} key
 * @property {string[][]} labels a name, and perhaps a detail
 * @property {(boolean | null)[]} is_summed by event: its rows have lost their stacks and CPUs; null if it has none
 */

/** @param {Head} head */
async function loadGroup(head) {
  const tables = head.is_summed.map((_, event) => readTable(`${head.key}-${event}`, ROWS));
  return { ...head, tables: await Promise.all(tables) };
}

/** @typedef {Awaited<ReturnType<typeof loadGroup>>} Group */

export async function loadGroups() {
  const groups = await Promise.all(/** @type {Head[]} */ (readJson("group")).map(loadGroup));
  return new Map(groups.map((group) => [group.key, group]));
}
