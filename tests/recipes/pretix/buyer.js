// People at pretix's pages, each in a browser profile of their own.

import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { PATIENCE_MS } from "./stack.js";

const { chromium } = createRequire(`${process.env.ROPELINE_TEST_CACHE}/`)("playwright-core");

export const EVENT = "https://tickets.example/acme/rock/";
export const BAND = "https://www.band.example/";

/** A Chromium that finds both sites at nginx's port, and no other host at all. */
export function startBrowser(/** @type {number} */ port) {
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    handleSIGINT: false,
    handleSIGTERM: false,
    args: [
      `--host-resolver-rules=MAP *.example 127.0.0.1:${port}, MAP * ~NOTFOUND`,
      "--ignore-certificate-errors",
      "--no-proxy-server",
      "--test-third-party-cookie-phaseout",
    ],
  });
}

export class Buyer {
  /**
   * @param {import("playwright-core").Browser} browser
   * @param {string} name
   * @param {string} url
   */
  static async arrive(browser, name, url, { javaScriptEnabled = true } = {}) {
    const profile = await browser.newContext({ javaScriptEnabled, locale: "en-US", reducedMotion: "reduce" });
    profile.setDefaultTimeout(PATIENCE_MS);
    const buyer = new Buyer(name, await profile.newPage());
    await buyer.tab.goto(url);
    return buyer;
  }

  constructor(/** @type {string} */ name, /** @type {import("playwright-core").Page} */ tab) {
    this.name = name;
    this.tab = tab;
    /** Where the shop is shown: the tab, or the widget's iframe. */
    this.shop = tab;
  }

  sees(/** @type {string | RegExp} */ text) {
    return this.shop.getByText(text).filter({ visible: true }).first().waitFor();
  }

  press(/** @type {string | RegExp} */ name) {
    return this.shop.getByRole("button", { name }).first().click();
  }

  async fillCart() {
    await this.shop.locator("input[name=item_1]").fill("1");
    await this.press("Add to cart");
    await this.press("Proceed with checkout");
  }

  async pressBuyInWidget() {
    await this.tab.locator("input[name=item_1]").fill("1");
    await this.press("Buy");
  }

  lookAtIframe() {
    this.shop = this.tab.frameLocator(".pretix-widget-frame-inner iframe");
  }

  async continueInNewTab() {
    const opened = this.tab.context().waitForEvent("page");
    await this.press("Continue");
    this.tab = this.shop = await opened;
  }

  /** From the checkout's first step to its last. */
  async fillCheckout() {
    await this.shop.locator("input[name=email]").fill(`${this.name}@buyers.example`);
    await this.press("Continue");
    await this.shop.locator("input[name=payment]").check();
    await this.press("Continue");
    await this.#orderButton().waitFor();
  }

  placeOrder() {
    return this.#orderButton().click();
  }

  /** Two clicks, 130 ms apart, on a 300 ms link. Without JavaScript, the browser drops the answer to the first. */
  async placeOrderImpatiently() {
    await this.tab.waitForLoadState();
    const devtools = await this.tab.context().newCDPSession(this.tab);
    const link = { offline: false, latency: 300, downloadThroughput: -1, uploadThroughput: -1 };
    await devtools.send("Network.enable");
    await devtools.send("Network.emulateNetworkConditions", link);
    await this.#orderButton().scrollIntoViewIfNeeded();
    const { x, y } = await this.#orderButton().boundingBox();
    const first = this.tab.mouse.click(x + 20, y + 10);
    await sleep(130);
    await Promise.all([first, this.tab.mouse.click(x + 20, y + 10)]);
  }

  seesConfirmation() {
    return this.sees("Your order has been placed successfully");
  }

  async photograph(/** @type {string} */ scene) {
    const directory = process.env.ROPELINE_TEST_SCREENSHOTS;
    if (directory) await this.tab.screenshot({ path: `${directory}/pretix-${this.name}-${scene}.png` });
  }

  #orderButton() {
    return this.shop.getByRole("button", { name: "Place binding order" });
  }
}
