// How the window is shared between the timeline and the lower half. The browser remembers it for
// all pages.

import { followDrag, part } from "viewer/dom.js";

const STORED_AS = "ebs-timeline-share";
const USUAL_SHARE = 0.4;
const MOST_SHARE = 0.85;
const KEY_STEP = 0.04;

/** A browser may deny a page its storage. */
function storedShare() {
  try {
    const share = parseFloat(localStorage.getItem(STORED_AS) ?? "");
    return share >= 0 && share <= MOST_SHARE ? share : USUAL_SHARE;
  } catch {
    return USUAL_SHARE;
  }
}

/** @param {number} share */
function storeShare(share) {
  try {
    localStorage.setItem(STORED_AS, String(share));
  } catch {
    // It lasts until the page is closed.
  }
}

export class Splitter {
  constructor() {
    this.handle = part("splitter", HTMLElement);
    this.timeline = part("timeline", HTMLElement);
    this.#place(storedShare());
    this.handle.addEventListener("pointerdown", (press) => {
      const height = this.timeline.offsetHeight;
      followDrag(press, (event) =>
        this.#move((height + event.clientY - press.clientY) / innerHeight),
      );
    });
    this.handle.addEventListener("dblclick", () => this.#move(USUAL_SHARE));
    this.handle.addEventListener("keydown", (event) => {
      const step = { ArrowUp: -KEY_STEP, ArrowDown: KEY_STEP }[event.key];
      if (!step) return;
      event.preventDefault();
      this.#move(this.timeline.offsetHeight / innerHeight + step);
    });
    part("fold-timeline", HTMLElement).addEventListener("click", () => this.toggleTimeline());
  }

  /** @param {boolean} [shown] by default, the other way */
  toggleTimeline(shown = document.body.classList.contains("folded")) {
    document.body.classList.toggle("folded", !shown);
    part("fold-timeline", HTMLElement).ariaPressed = String(shown);
  }

  /** @param {number} share of the window's height that the timeline may take */
  #place(share) {
    this.timeline.style.maxHeight = `${100 * share}vh`;
    this.handle.ariaValueNow = (100 * share).toFixed(0);
  }

  /** @param {number} wanted */
  #move(wanted) {
    const share = Math.min(Math.max(wanted, 0), MOST_SHARE);
    this.toggleTimeline(true);
    this.#place(share);
    storeShare(share);
  }
}
