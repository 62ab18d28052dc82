// Starts the machine's own Chromium, for the page's tests and benchmark.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export const VIEWPORT = { width: 1440, height: 900 };

/** $CHROMIUM, or the first Chromium on PATH. */
export function launch() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = ["chromium", "chromium-browser"]
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  const executablePath = process.env.CHROMIUM ?? found;
  if (!executablePath) throw new Error("no chromium on PATH; install it, or set CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until the page has drawn all that it was asked to. @param {import("playwright-core").Page} page */
export function settled(page) {
  return page.evaluate(async () => {
    const ours = document.getElementById("lanes") !== null;
    do await new Promise(requestAnimationFrame);
    while (ours && document.body.ariaBusy !== "false");
  });
}
