// The theme, and the colours that page.css gives it, for drawing on canvases.

import { remembered } from "viewer/track.js";

const THREAD_COLOURS = 8;
const MODULE_COLOURS = 6;

/** @typedef {{css: string, pixel: number}} Colour */
/** @typedef {ReturnType<typeof readPalette>} Palette */

export const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} chosen "light", "dark", or anything else for the system's */
export function themeFor(chosen) {
  if (chosen === "light" || chosen === "dark") return chosen;
  return prefersDark.matches ? "dark" : "light";
}

function readPalette() {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name @returns {Colour} */
  const colour = (name) => {
    const css = style.getPropertyValue(`--${name}`).trim();
    const bytes = [1, 3, 5].map((at) => parseInt(css.slice(at, at + 2), 16));
    return { css, pixel: new Int32Array(Uint8Array.of(...bytes, 255).buffer)[0] };
  };
  /** @param {string} name @param {number} length */
  const series = (name, length) => Array.from({ length }, (_, i) => colour(`${name}-${i}`));
  return {
    page: colour("page"),
    band: colour("band"),
    line: colour("line"),
    grid: colour("grid"),
    text: colour("text"),
    faint: colour("faint"),
    chosen: colour("chosen"),
    running: colour("running"),
    group: colour("group"),
    waiting: colour("waiting"),
    preempted: colour("preempted"),
    runnable: colour("runnable"),
    outside: colour("outside"),
    lost: colour("lost"),
    stolen: colour("stolen"),
    path: colour("path"),
    sample: colour("sample"),
    sliceText: colour("slice-text"),
    kernel: colour("kernel"),
    marker: colour("marker"),
    match: colour("match"),
    matchText: colour("match-text"),
    threads: series("thread", THREAD_COLOURS),
    modules: series("module", MODULE_COLOURS),
  };
}

const palettes = remembered(readPalette);

/** @param {string} theme */
export function applyTheme(theme) {
  document.documentElement.dataset.theme = theme;
  return palettes(theme);
}
