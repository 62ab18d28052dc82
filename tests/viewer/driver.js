// Lends Chromium to tests/e2e/test_viewer.py. Each line of input is a call to Playwright as JSON,
// ["mouse.move", 10, 20], and is answered with one line once the page has settled.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { VIEWPORT, launch, settled } from "./browser.js";

const TIMEOUT_MS = 120_000;

const browser = await launch();
let page;
let complaints = [];

/** Anything but the page's own file that it asks for is a complaint, and so is any error. */
async function open(url, options) {
  await page?.close();
  page = await browser.newPage({ viewport: VIEWPORT, ...options });
  page.setDefaultTimeout(TIMEOUT_MS);
  await page.route(
    (wanted) => wanted.protocol !== "file:",
    (route) => route.abort(),
  );
  page.on("request", (request) => {
    if (!request.isNavigationRequest() && !request.url().startsWith("data:"))
      complaints.push(`requested ${request.url()}`);
  });
  page.on("pageerror", (error) => complaints.push(error.stack));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("dialog", (dialog) => complaints.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  await page.goto(url);
}

function call(name, ...parameters) {
  if (name === "open") return open(...parameters);
  const [method, device] = name.split(".").reverse();
  return (device ? page[device] : page)[method](...parameters);
}

/** Playwright puts no time limit on a script or an input, so a frozen page would hang the test. */
function inTime(promise) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const expired = once(signal, "abort").then(() => Promise.reject(new Error("the page is frozen")));
  return Promise.race([promise, expired]);
}

for await (const line of createInterface({ input: process.stdin })) {
  let value = null;
  try {
    value = (await inTime(call(...JSON.parse(line)))) ?? null;
    await inTime(settled(page));
  } catch (error) {
    complaints.push(error.stack);
  }
  console.log(JSON.stringify({ value, complaints }));
  complaints = [];
}
await browser.close();
