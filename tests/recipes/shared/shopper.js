// People at a shop's pages, each in a browser profile of their own.

import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { PATIENCE_MS } from "./stack.js";

const { chromium } = createRequire(`${process.env.ROPELINE_TEST_CACHE}/`)("playwright-core");

export const IN_LINE = /in line/i;

/** A Chromium that finds each host at its port, and no other host at all. */
export function startBrowser(/** @type {Record<string, number>} */ hosts) {
  const rules = Object.entries(hosts).map(([host, port]) => `MAP ${host} 127.0.0.1:${port}`);
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    handleSIGINT: false,
    handleSIGTERM: false,
    args: [
      `--host-resolver-rules=${rules.join(", ")}, MAP * ~NOTFOUND`,
      "--ignore-certificate-errors",
      "--no-proxy-server",
      "--test-third-party-cookie-phaseout",
    ],
  });
}

export class Shopper {
  /**
   * @param {import("playwright-core").Browser} browser
   * @param {string} name
   * @param {string} url
   */
  static async arrive(browser, name, url, { javaScriptEnabled = true } = {}) {
    const profile = await browser.newContext({ javaScriptEnabled, locale: "en-US", reducedMotion: "reduce" });
    profile.setDefaultTimeout(PATIENCE_MS);
    const shopper = new this(name, await profile.newPage());
    await shopper.tab.goto(url);
    return shopper;
  }

  constructor(/** @type {string} */ name, /** @type {import("playwright-core").Page} */ tab) {
    this.name = name;
    this.tab = tab;
    /** Where the shop is shown: the tab, or an iframe. */
    this.shop = tab;
  }

  sees(/** @type {string | RegExp} */ text) {
    return this.shop.getByText(text).filter({ visible: true }).first().waitFor();
  }

  button(/** @type {string | RegExp} */ name) {
    return this.shop.getByRole("button", { name }).first();
  }

  press(/** @type {string | RegExp} */ name) {
    return this.button(name).click();
  }

  async delayAnswers(/** @type {number} */ milliseconds) {
    const devtools = await this.tab.context().newCDPSession(this.tab);
    const link = { offline: false, latency: milliseconds, downloadThroughput: -1, uploadThroughput: -1 };
    await devtools.send("Network.enable");
    await devtools.send("Network.emulateNetworkConditions", link);
  }

  /** Two clicks, 130 ms apart, on a 300 ms link. Without JavaScript, the browser drops the answer to the first. */
  async pressTwice(/** @type {string | RegExp} */ name) {
    await this.tab.waitForLoadState();
    await this.delayAnswers(300);
    await this.button(name).click({ trial: true });
    const { x, y } = await this.button(name).boundingBox();
    const first = this.tab.mouse.click(x + 20, y + 10);
    await sleep(130);
    await Promise.all([first, this.tab.mouse.click(x + 20, y + 10)]);
  }

  async photograph(/** @type {string} */ scene) {
    const directory = process.env.ROPELINE_TEST_SCREENSHOTS;
    if (directory) await this.tab.screenshot({ path: `${directory}/${this.name}-${scene}.png` });
  }
}
