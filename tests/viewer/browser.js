// Starts the machine's own Chromium or Firefox, for the page's tests and benchmark.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import puppeteer from "puppeteer-core";

export const VIEWPORT = { width: 1440, height: 900 };

/** The program that a variable names, or the first on PATH. @param {string} variable @param {string[]} names */
function find(variable, names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env[variable] ?? paths.find((path) => existsSync(path));
  if (!found) throw new Error(`no ${names[0]} on PATH; install it, or set ${variable}`);
  return found;
}

/**
 * Neither browser can look up a host.
 * @param {string} name "chromium" or "firefox"
 * @param {boolean} dark the system's theme, which Firefox cannot change once it runs
 */
export function launch(name, dark = false) {
  const common = { defaultViewport: VIEWPORT, timeout: 120_000, protocolTimeout: 600_000 };
  if (name === "firefox")
    return puppeteer.launch({
      ...common,
      browser: "firefox",
      executablePath: find("FIREFOX", ["firefox-esr", "firefox"]),
      extraPrefsFirefox: {
        "network.dns.disabled": true,
        "layout.css.prefers-color-scheme.content-override": dark ? 0 : 1,
        "general.smoothScroll": false,
      },
    });
  return puppeteer.launch({
    ...common,
    executablePath: find("CHROMIUM", ["chromium", "chromium-browser"]),
    pipe: true,
    args: [
      // Its sandbox needs what root and most containers lack.
      "--no-sandbox",
      "--disable-gpu",
      "--disable-smooth-scrolling",
      "--host-resolver-rules=MAP * ~NOTFOUND",
      `--blink-settings=preferredColorScheme=${dark ? 0 : 1}`,
    ],
  });
}

/** Waits until the page has drawn all that it was asked to. @param {import("puppeteer-core").Page} page */
export function settled(page) {
  return page.evaluate(async () => {
    const ours = document.getElementById("lanes") !== null;
    // A change of size asks for another drawing only at the frame's end, so look after that.
    do await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    while (ours && document.body.ariaBusy !== "false");
  });
}
