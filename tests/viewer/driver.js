// node driver.js chromium|firefox: lends a browser to tests/e2e/browser.py. Each line of input is a
// call as JSON, ["mouse.move", 10, 20], and is answered with one line once the page has settled.
// A call that CALLS lacks goes to Puppeteer's page.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { VIEWPORT, launch, settled } from "./browser.js";

const TIMEOUT_MS = 120_000;
const ELEMENT_TIMEOUT_MS = 20_000;

let browser, page;
let isDark = false;
let complaints = [];

/** Anything but the page's own file that it asks for is a complaint, and so is any error. */
async function open(url, { viewport = VIEWPORT, colorScheme, timezoneId, deviceScaleFactor } = {}) {
  await page?.close();
  if (!browser || isDark !== (colorScheme === "dark")) {
    await browser?.close();
    isDark = colorScheme === "dark";
    browser = await launch(process.argv[2], isDark);
  }
  page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);
  await page.setViewport({ ...viewport, deviceScaleFactor });
  if (timezoneId) await page.emulateTimezone(timezoneId);
  page.on("request", (request) => {
    if (!request.isNavigationRequest() && !request.url().startsWith("data:"))
      complaints.push(`requested ${request.url()}`);
  });
  page.on("pageerror", (error) => complaints.push(`${error.message}\n${error.stack}`));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("dialog", (dialog) => complaints.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  await page.goto(url);
}

/** A selector may end in " >> nth=2", or in " >> text=words" for the first match that has them. */
async function find(selector) {
  const [, css, how, which] = /^(.*?)(?: >> (nth|text)=(.*))?$/s.exec(selector);
  const search = (all, text, index) =>
    [...document.querySelectorAll(all)].filter((each) => each.textContent.includes(text)).at(index);
  const wanted = [css, how === "text" ? which : "", how === "nth" ? Number(which) : 0];
  return page.waitForFunction(search, { timeout: ELEMENT_TIMEOUT_MS }, ...wanted).catch((error) => {
    throw new Error(`${selector}: ${error.message}`);
  });
}

const on = async (selector, script, ...more) => (await find(selector)).evaluate(script, ...more);

async function holding(keys, act) {
  for (const key of keys) await page.keyboard.down(key);
  await act();
  for (const key of keys) await page.keyboard.up(key);
}

async function click(selector, { modifiers = [], ...options } = {}) {
  const target = await find(selector);
  await holding(modifiers, () => target.click(options));
}

const CALLS = {
  open,
  click,
  dblclick: (selector) => click(selector, { count: 2 }),
  hover: async (selector) => (await find(selector)).hover(),
  focus: (selector) => on(selector, (target) => target.focus()),
  innerText: (selector) => on(selector, (target) => target.innerText),
  textContent: (selector) => on(selector, (target) => target.textContent),
  inputValue: (selector) => on(selector, (target) => target.value),
  getAttribute: (selector, name) => on(selector, (target, key) => target.getAttribute(key), name),
  isVisible: (selector) =>
    page.evaluate((css) => document.querySelector(css)?.checkVisibility() ?? false, selector),
  async selectOption(selector, value) {
    if (!(await page.select(selector, value)).length) throw new Error(`no option ${value}`);
  },
  async fill(selector, text) {
    await on(selector, (input) => (input.focus(), input.select()));
    await (text ? page.keyboard.type(text) : page.keyboard.press("Backspace"));
  },
  setInputFiles: async (selector, path) => (await find(selector)).uploadFile(path),
  setViewportSize: (size) => page.setViewport(size),
  waitForFunction: async (script) => void (await page.waitForFunction(script)),
  goBack: async () => void (await page.goBack()),
  goForward: async () => void (await page.goForward()),
  reload: async () => void (await page.reload()),
  screenshot: async (options) => void (await page.screenshot(options)),
  "mouse.wheel": (deltaX, deltaY) => page.mouse.wheel({ deltaX, deltaY }),
  "mouse.dblclick": (x, y) => page.mouse.click(x, y, { count: 2 }),
  "keyboard.press"(chord) {
    const keys = chord.split(/\+(?=.)/);
    return holding(keys.slice(0, -1), () => page.keyboard.press(keys.at(-1)));
  },
};

function call(name, ...parameters) {
  if (name in CALLS) return CALLS[name](...parameters);
  const [method, device] = name.split(".").reverse();
  return (device ? page[device] : page)[method](...parameters);
}

/** A script or an input has no time limit of its own, so a frozen page would hang the test. */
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
await browser?.close();
