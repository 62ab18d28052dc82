// Building the page. Text only ever becomes text nodes, so no name can turn into markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/**
 * An element of page.html.
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function part(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} label @param {() => void} press @param {Record<string, string>} attributes */
export function button(label, press, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", press);
  return made;
}

/** @param {[string, Node | string][]} pairs */
export function definitions(pairs) {
  const items = pairs.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);
  return element("dl", {}, ...items);
}

/**
 * Gives a canvas one pixel for each of the screen's, clears it, and scales it to CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function freshCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((size) =>
    Math.max(1, Math.round(size * devicePixelRatio)),
  );
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw on a canvas");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

const NARROWEST_LETTER = 3;
const FEWEST_LETTERS = 2;

/**
 * Draws as much of `text` as fits in `room`.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text @param {number} x @param {number} y @param {number} room
 */
export function fillFitted(context, text, x, y, room) {
  // Each round keeps fewer letters, and a room that is negative or NaN fails the test at once.
  let kept = Math.min(text.length, Math.floor(room / NARROWEST_LETTER));
  while (kept >= Math.min(FEWEST_LETTERS, text.length || 1)) {
    const shown = kept < text.length ? `${text.slice(0, kept)}…` : text;
    const { width } = context.measureText(shown);
    if (width <= room) return context.fillText(shown, x, y);
    kept = Math.min(kept - 1, Math.floor((kept * room) / width));
  }
}

/**
 * Follows a pressed pointer until it is let go.
 * @param {PointerEvent} press
 * @param {(event: PointerEvent) => void} move
 * @param {(event: PointerEvent) => void} [release]
 */
export function followDrag(press, move, release) {
  const target = /** @type {HTMLElement} */ (press.currentTarget);
  const drag = new AbortController();
  const { signal } = drag;
  target.setPointerCapture(press.pointerId);
  target.addEventListener("pointermove", move, { signal });
  target.addEventListener("pointerup", (event) => release?.(event), { signal });
  target.addEventListener("lostpointercapture", () => drag.abort(), { signal });
}

const TOOLTIP_GAP = 14;

/** @param {{clientX: number, clientY: number}} pointer @param {Node[]} content */
export function showTooltip(pointer, content) {
  const tooltip = part("tooltip", HTMLElement);
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  /** @param {number} at @param {number} size @param {number} room */
  const place = (at, size, room) =>
    at + TOOLTIP_GAP + size < room ? at + TOOLTIP_GAP : Math.max(0, at - TOOLTIP_GAP - size);
  const x = place(pointer.clientX, tooltip.offsetWidth, innerWidth);
  const y = place(pointer.clientY, tooltip.offsetHeight, innerHeight);
  tooltip.style.transform = `translate(${x}px, ${y}px)`;
}

export function hideTooltip() {
  part("tooltip", HTMLElement).hidden = true;
}
