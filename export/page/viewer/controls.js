// The panel's tabs, lists, filters and footer.

/** @import {State} from "viewer/state.js" */
/** @import {Offer, Tab, View} from "viewer/view.js" */
import { button, element, part } from "viewer/dom.js";
import { isPlainKey } from "viewer/menu.js";

/** @type {(keyof State)[]} */
const LISTS = ["event", "reason", "by", "top", "function", "code", "part"];

/** Whether a key is text for a field or a dialog. @param {KeyboardEvent} event */
export const isTyping = (event) =>
  event.target instanceof Element && event.target.closest("input, dialog") !== null;

export class Controls {
  /** @param {Tab[]} tabs @param {(changes: Partial<State>) => void} go @param {() => void} focusContent */
  constructor(tabs, go, focusContent) {
    this.go = go;
    this.focusContent = focusContent;
    this.tabs = tabs.map(({ name, title }, index) => {
      const made = button(title, () => go({ tab: name }), { id: `tab-${name}`, role: "tab" });
      if (index < 9) made.title = `${title} (${index + 1})`;
      // A click has a count, and Enter has none.
      made.addEventListener("click", (event) => event.detail && focusContent());
      made.addEventListener("keydown", (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (!isPlainKey(event) || (!step && event.key !== "ArrowDown")) return;
        event.preventDefault();
        const next = step && this.tabs.at((index + step) % tabs.length);
        if (!next) return focusContent();
        next.focus();
        next.click();
      });
      return made;
    });
    part("tabs", HTMLElement).append(...this.tabs);
    for (const name of LISTS) this.#listenToList(name);
  }

  /** A list keeps the focus, and a key that was meant for the timeline would change it. @param {string} name */
  #listenToList(name) {
    const list = part(name, HTMLSelectElement);
    let byPointer = false;
    list.addEventListener("pointerdown", () => (byPointer = true));
    list.addEventListener("keydown", (event) => {
      byPointer = false;
      if (isPlainKey(event) && /^(\S|ArrowLeft|ArrowRight)$/.test(event.key))
        event.preventDefault();
    });
    list.addEventListener("change", () => {
      this.go({ [name]: list.value });
      if (byPointer) this.focusContent();
    });
  }

  /** A button that goes once it is pressed. @param {Offer} offer @param {Record<string, string>} attributes */
  offer([label, changes], attributes = {}) {
    const press = () => {
      this.go(changes);
      this.focusContent();
    };
    return button(label, press, attributes);
  }

  /** @param {Tab} tab @param {View} view */
  show(tab, { choices = {}, total, doubts = [], notes = [], page }) {
    for (const each of this.tabs) {
      each.ariaSelected = String(each.id === `tab-${tab.name}`);
      each.tabIndex = each.id === `tab-${tab.name}` ? 0 : -1;
    }
    part("selection", HTMLElement).hidden = Boolean(page);
    for (const name of LISTS) {
      const list = part(name, HTMLSelectElement);
      const { options = [], value = "" } = choices[name] ?? {};
      list.closest("label")?.toggleAttribute("hidden", !options.length);
      if (list.dataset.options !== JSON.stringify(options))
        list.replaceChildren(
          ...options.map(([key, text]) => element("option", { value: key }, text)),
        );
      list.dataset.options = JSON.stringify(options);
      list.value = value;
    }
    const figure = part("total", HTMLElement);
    figure.textContent = total?.text ?? "";
    figure.dataset.value = String(total?.value ?? NaN);
    part("doubts", HTMLElement).replaceChildren(...doubts.map((text) => element("li", {}, text)));
    const footer = notes.join(" · ");
    Object.assign(part("notes", HTMLElement), { textContent: footer, title: footer });
  }

  /** @param {Offer[]} chips @param {string} hint */
  showChips(chips, hint) {
    const made = chips.map((chip) =>
      this.offer(chip, { class: "chip", title: `Remove: ${chip[0]}` }),
    );
    part("chips", HTMLElement).replaceChildren(...(made.length ? made : [hint]));
  }
}
