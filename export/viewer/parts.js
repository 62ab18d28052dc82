// Reads the data that ebs wrote into the page. export/html_data.h describes the encoding.

/** The parsed contents of each JSON part of one kind. @param {string} kind @returns {unknown[]} */
export function readJson(kind) {
  const parts = document.querySelectorAll(`script[data-json="${kind}"]`);
  return Array.from(parts, (part) => JSON.parse(part.textContent ?? ""));
}

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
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

const [CONSTANT, STEPS] = [1, 2];

/**
 * Fills `numbers` from varints, and returns where they end.
 * @param {Uint8Array} bytes @param {number} at @param {Numbers} numbers @param {number} unit
 */
function readVarints(bytes, at, numbers, unit) {
  for (let i = 0, count = numbers.length; i < count; i++) {
    let byte = bytes[at++];
    let size = byte & 0x3f;
    const factor = byte & 0x40 ? -unit : unit;
    // Multiplies, as shifts would keep only 32 bits.
    for (let scale = 0x40; byte & 0x80; scale *= 0x80) {
      byte = bytes[at++];
      size += (byte & 0x7f) * scale;
    }
    numbers[i] = size * factor;
  }
  return at;
}

/** @param {Uint8Array} bytes @param {number} at @param {Numbers} values */
function readColumn(bytes, at, values) {
  const head = new Float64Array(3);
  at = readVarints(bytes, at, head, 1);
  const [form, first, unit] = head;
  if (form === CONSTANT) {
    if (first) values.fill(first);
    return at;
  }
  at = readVarints(bytes, at, values, unit);
  if (form === STEPS)
    for (let i = 0, sum = first; i < values.length; i++) values[i] = sum += values[i];
  return at;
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
    const bytes = await inflate(block.textContent ?? "");
    block.remove();
    let at = 0;
    for (const { array } of columns)
      at = readColumn(bytes, at, array.subarray(first, first + sizes[index]));
    first += sizes[index];
  }
  const table = Object.fromEntries(columns.map(({ key, array }) => [key, array]));
  return /** @type {{[Column in keyof Layout]: InstanceType<Layout[Column]>}} */ (table);
}
