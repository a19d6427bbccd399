// Runs a sale as steps, each of which starts where the last one ended, and stops all that it has started.

import fs from "node:fs";
import process from "node:process";

import { startBrowser } from "./shopper.js";

export async function step(/** @type {string} */ name, /** @type {() => Promise<unknown>} */ check) {
  await check();
  console.log(`ok: ${name}`);
}

/**
 * @param {import("./stack.js").Stack & { start(): Promise<void>, hosts(): Record<string, number> }} stack
 * @param {(browser: import("playwright-core").Browser) => Promise<void>} sale
 */
export async function run(stack, sale) {
  /** @type {import("playwright-core").Browser | undefined} */
  let browser;
  const stop = async () => {
    await browser?.close();
    await stack.stop();
  };
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop().then(() => process.exit(1)));

  try {
    await stack.start();
    browser = await startBrowser(stack.hosts());
    await sale(browser);
  } catch (error) {
    process.exitCode = 1;
    console.error(error, `\nThe logs, and a picture of each tab, are in ${stack.directory}`);
    const tabs = browser?.contexts().flatMap((profile) => profile.pages()) ?? [];
    await Promise.allSettled(tabs.map((tab, index) => tab.screenshot({ path: `${stack.directory}/tab-${index}.png` })));
  } finally {
    await stop();
  }
  if (!process.exitCode) fs.rmSync(stack.directory, { recursive: true });
}
