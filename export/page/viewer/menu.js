// The menu of what can be done with a row or a box, and the keys that stand for its entries.

/** @import {Item} from "viewer/view.js" */
import { button, element, hideTooltip, part } from "viewer/dom.js";

/** @param {Item} item @param {number} x @param {number} y */
export function showMenu(item, x, y) {
  const actions = item.actions?.() ?? [];
  if (!actions.length) return;
  const menu = part("menu", HTMLDialogElement);
  const entries = actions.map(({ label, key = "", run }) => {
    const press = () => {
      menu.close();
      run();
    };
    return button(label, press, { role: "menuitem", "data-key": key.toUpperCase() });
  });
  hideTooltip();
  menu.replaceChildren(element("h3", {}, item.function ?? item.id), ...entries);
  menu.showModal();
  menu.style.left = `${Math.max(0, Math.min(x, innerWidth - menu.offsetWidth))}px`;
  menu.style.top = `${Math.max(0, Math.min(y, innerHeight - menu.offsetHeight))}px`;
}

/**
 * Returns whether the key meant anything.
 * @param {KeyboardEvent} event @param {Item} item @param {number} x @param {number} y where its menu goes
 */
export function actOnKey(event, item, x, y) {
  const key = event.key.toLowerCase();
  if (key === "m" || key === "contextmenu" || (key === "f10" && event.shiftKey)) {
    showMenu(item, x, y);
    return true;
  }
  const actions = item.actions?.() ?? [];
  const action = key === "enter" ? actions[0] : actions.find((each) => each.key === key);
  action?.run();
  return action !== undefined;
}

/** @param {KeyboardEvent} event */
export const isPlainKey = (event) => !event.ctrlKey && !event.metaKey && !event.altKey;

export function listenToMenu() {
  const menu = part("menu", HTMLDialogElement);
  menu.addEventListener("pointerdown", (event) => event.target === menu && menu.close());
  menu.addEventListener("contextmenu", (event) => event.preventDefault());
  menu.addEventListener("keydown", (event) => {
    const entries = [...menu.querySelectorAll("button")];
    const at = entries.findIndex((entry) => entry === event.target);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const named = entries.find((entry) => entry.dataset.key === event.key.toUpperCase());
    if (!isPlainKey(event) || !(step || named)) return;
    event.preventDefault();
    if (step) entries.at((at + step) % entries.length)?.focus();
    else named?.click();
  });
}
