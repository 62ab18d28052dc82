// node bench/page.js PAGE.html [OPENS]: how long a page takes to open and to redraw, as JSON.
// Opening runs from the request for the file to the first whole frame; its CPU time is that of the
// page's main thread, and is steadier on a busy machine. A redraw follows a key that
// zooms or pans, and a selection also sums the flame graph again; both end with their frame.

import { statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { launch, settled } from "../tests/viewer/browser.js";

/** @import {CDPSession, Page} from "puppeteer-core" */

// From the whole recording down to single slices, along it, and out again.
const KEYS = [..."wd".repeat(24), ..."sa".repeat(24)];
const SELECTIONS = 9;

/** @param {number[]} times */
function spread(times) {
  const sorted = [...times].sort((a, b) => a - b);
  /** @param {number} share */
  const at = (share) => Number(sorted[Math.round((sorted.length - 1) * share)].toFixed(1));
  return { median: at(0.5), p95: at(0.95), max: at(1) };
}

/**
 * Times the frame that follows a key or a change of the URL.
 * @param {Page} page @param {{key?: string, fragment?: string}} action
 */
function timeFrame(page, action) {
  return page.evaluate(async ({ key, fragment }) => {
    await new Promise((done) => setTimeout(done, 20));
    // Waiting for the screen's next refresh is not the page's work, so the clock starts after it.
    const started = new Promise((done) => requestAnimationFrame(() => done(performance.now())));
    if (key) dispatchEvent(new KeyboardEvent("keydown", { key }));
    else {
      history.replaceState(null, "", fragment);
      dispatchEvent(new HashChangeEvent("hashchange"));
    }
    const start = Number(await started);
    await new Promise((done) => setTimeout(done));
    return performance.now() - start;
  }, action);
}

/** What the page's main thread has used so far, in ms. @param {CDPSession} session */
async function cpuTime(session) {
  const { metrics } = await session.send("Performance.getMetrics");
  return 1000 * (metrics.find(({ name }) => name === "ThreadTime")?.value ?? NaN);
}

/** @param {Page} page @param {string} selector */
const textOf = (page, selector) => page.$eval(selector, (found) => found.textContent ?? "");

/** @param {Page} page */
async function selectionTimes(page) {
  const seconds = parseFloat(await textOf(page, "#view-length"));
  const times = [];
  for (let i = 1; i <= SELECTIONS; i++)
    times.push(await timeFrame(page, { fragment: `#range=0,${(seconds * i) / SELECTIONS}` }));
  return times;
}

/** @param {string} path @param {number} opens */
async function measure(path, opens) {
  const browser = await launch("chromium");
  /** @type {Record<"open" | "openCpu" | "redraw" | "redrawCpu" | "select", number[]>} */
  const times = { open: [], openCpu: [], redraw: [], redrawCpu: [], select: [] };
  try {
    for (let run = 0; run < opens; run++) {
      const page = await browser.newPage();
      const session = await page.createCDPSession();
      await session.send("Performance.enable", { timeDomain: "threadTicks" });
      await page.goto(pathToFileURL(path).href, { timeout: 0 });
      await settled(page);
      times.open.push(await page.evaluate(() => performance.now()));
      times.openCpu.push(await cpuTime(session));
      if (!(await page.$("body.ready"))) throw new Error(await textOf(page, "#status"));
      times.select.push(...(await selectionTimes(page)));
      for (const key of KEYS) {
        const before = await cpuTime(session);
        times.redraw.push(await timeFrame(page, { key }));
        times.redrawCpu.push((await cpuTime(session)) - before);
      }
      await page.close();
    }
  } finally {
    await browser.close();
  }
  return {
    page_bytes: statSync(path).size,
    open_ms: spread(times.open),
    open_cpu_ms: spread(times.openCpu),
    redraw_ms: spread(times.redraw),
    redraw_cpu_ms: spread(times.redrawCpu),
    select_ms: spread(times.select),
  };
}

const [file, repeats = "3"] = process.argv.slice(2);
if (!file || !(Number(repeats) >= 1)) {
  console.error("usage: node bench/page.js PAGE.html [OPENS]");
  process.exit(2);
}
console.log(JSON.stringify(await measure(file, Number(repeats))));
