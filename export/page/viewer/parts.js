// Reads the data that ebs wrote into the page. export/page/html_data.h describes the encoding.

/** The parsed contents of each JSON part of one kind. @param {string} kind @returns {unknown[]} */
export function readJson(kind) {
  const parts = document.querySelectorAll(`script[data-json="${kind}"]`);
  return Array.from(parts, (part) => JSON.parse(part.textContent ?? ""));
}

/** @param {string} kind */
export const hasJson = (kind) => document.querySelector(`script[data-json="${kind}"]`) !== null;

/** @param {string} base64 */
function bytesOf(base64) {
  // Browsers from 2025 on do this many times faster.
  const native = /** @type {{fromBase64?: (text: string) => Uint8Array<ArrayBuffer>}} */ (
    Uint8Array
  );
  if (native.fromBase64) return native.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {Uint8Array<ArrayBuffer>} packed */
async function inflate(packed) {
  const stream = new DecompressionStream("deflate");
  const writer = stream.writable.getWriter();
  const [bytes] = await Promise.all([
    new Response(stream.readable).arrayBuffer(),
    writer.write(packed),
    writer.close(),
  ]);
  return new Uint8Array(bytes);
}

/** @typedef {Float64Array | Int32Array | Int16Array | Int8Array} Numbers */

/** Adds one byte of each row's number. @param {Numbers} values @param {Uint8Array} plane @param {number} worth */
function addPlane(values, plane, worth) {
  for (let i = 0; i < plane.length; i++) values[i] += plane[i] * worth;
}

/** @param {Numbers} values @param {number} first */
function sumSteps(values, first) {
  for (let i = 0, sum = first; i < values.length; i++) values[i] = sum += values[i];
}

/** @param {Element} block @param {Numbers[]} columns its rows of each */
async function readBlock(block, columns) {
  /** @type {[least: number, unit: number, planes: number][]} */
  const heads = JSON.parse(block.getAttribute("data-columns") ?? "");
  const bytes = await inflate(bytesOf(block.textContent ?? ""));
  let at = 0;
  columns.forEach((values, i) => {
    const [least, unit, planes] = heads[i];
    if (least) values.fill(least);
    for (let plane = 0; plane < planes; plane++, at += values.length)
      addPlane(values, bytes.subarray(at, at + values.length), unit * 256 ** plane);
  });
  sumSteps(columns[0], Number(block.getAttribute("data-first")));
  block.remove();
}

/**
 * @template {Record<string, new (length: number) => Numbers>} Layout
 * @param {string} name
 * @param {Layout} layout each column's array type, in the order in which they were written
 * @returns {Promise<{[Column in keyof Layout]: InstanceType<Layout[Column]>}>}
 */
export async function readTable(name, layout) {
  const blocks = [...document.querySelectorAll(`script[data-table="${name}"]`)];
  const sizes = blocks.map((block) => Number(block.getAttribute("data-rows")));
  const rows = sizes.reduce((sum, size) => sum + size, 0);
  const columns = Object.entries(layout).map(([key, Type]) => ({ key, array: new Type(rows) }));
  let first = 0;
  for (const [index, block] of blocks.entries()) {
    const end = first + sizes[index];
    await readBlock(
      block,
      columns.map(({ array }) => array.subarray(first, end)),
    );
    first = end;
  }
  const table = Object.fromEntries(columns.map(({ key, array }) => [key, array]));
  return /** @type {{[Column in keyof Layout]: InstanceType<Layout[Column]>}} */ (table);
}
