// A real Chromium, with pages that fail their test if they throw, violate their content security policy or call another
// site.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

export const PHONE = { viewport: { width: 375, height: 740 }, isMobile: true, hasTouch: true };

function findChromium() {
  const candidates = process.env.PATH.split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  const found = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (!found) throw new Error("These tests need Chromium. Install it, or set CHROMIUM to its path.");
  return found;
}

/** Starts one browser for the file's tests. Returns a function that opens an address in a new profile. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findChromium() });
  });
  afterAll(() => browser?.close());
  return async (url, options = {}, origins = [new URL(url).origin]) => {
    const context = await browser.newContext({ viewport: { width: 1280, height: 900 }, ...options });
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (/Content.Security.Policy/i.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (!origins.includes(new URL(request.url()).origin)) faults.push(request.url());
    });
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

export async function linkFor(cluster, { token } = cluster.admin, path = "/") {
  const { json } = await cluster.http("POST", "/api/v1/sessions/links", { token });
  return json.url.replace("/#", `${path}#`);
}

/** Waits until the page, or a part of it, shows this text. */
export async function shows(place, expected) {
  const text = () => (place.mainFrame ? place.locator("body") : place).innerText();
  await expect.poll(text, { interval: 50 }).toMatch(expected);
}

export const card = (page, name) => page.getByRole("region", { name });

/** Presses a button that asks for confirmation, and then the dialog's button of the same name. */
export async function confirm(place, name) {
  await place.getByRole("button", { name, exact: true }).click();
  await place.getByRole("dialog").getByRole("button", { name, exact: true }).click();
}

/** The first line of each row of a table. */
export async function rowsOf(page, name) {
  const cells = await page
    .getByRole("table", { name, exact: true })
    .locator("tbody td:first-child")
    .allInnerTexts();
  return cells.map((text) => text.split("\n")[0]);
}

/** What axe finds against WCAG 2.2 AA and its own best practices, or with `rules` against only those. */
export async function violationsOn(page, rules) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const runOnly = rules ?? ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"];
  const { violations } = await page.evaluate((options) => window.axe.run(options), {
    runOnly,
    resultTypes: ["violations"],
  });
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
  );
}

/** The names of the theme's colours that the timeline has been painted with. */
export function coloursOfTimeline(page) {
  return page.locator("canvas").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const pixels = new Set(new Uint32Array(data.buffer));
    return ["wait", "download", "map", "shuffle", "reduce", "failed", "killed"].filter((name) => {
      const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
      return pixels.has(Number.parseInt(`ff${hex.match(/\w\w/g).reverse().join("")}`, 16));
    });
  });
}
