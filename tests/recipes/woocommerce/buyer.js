// People at WooCommerce's pages.

import { Shopper } from "../shared/shopper.js";
import { eventually } from "../shared/stack.js";

export const PLACE_ORDER = /place order/i;
export const ADDRESS = {
  first_name: "Ann",
  last_name: "Buyer",
  address_1: "1 Main Street",
  city: "Fresno",
  state: "CA",
  postcode: "93650",
  country: "US",
  email: "buyer@buyers.example",
};

export class Buyer extends Shopper {
  /** From the product's page to a checkout that is filled in, of either kind. The test's card goes by the last name. */
  async fillCheckout(/** @type {string} */ wayToPay, lastName = ADDRESS.last_name) {
    await this.tab.locator("input[name=quantity]").fill("2");
    await this.press("Add to cart");
    await this.sees("added to your cart");
    await this.tab.goto(new URL("/checkout/", this.tab.url()).href);
    await this.fillAddress(lastName);
    await this.choose(wayToPay);
  }

  async fillAddress(lastName = ADDRESS.last_name) {
    await this.#field("email").fill(`${this.name}@buyers.example`);
    const edit = this.tab.getByRole("button", { name: "Edit billing address" });
    if (await edit.isVisible()) await edit.click();
    for (const name of ["first_name", "address_1", "city", "postcode"]) await this.#field(name).fill(ADDRESS[name]);
    await this.#field("last_name").fill(lastName);
  }

  /** A free order has no way to pay. The page's script then tells the shop of what has changed. */
  async choose(/** @type {string} */ wayToPay) {
    if (wayToPay) await this.tab.locator("label", { hasText: wayToPay }).click();
    await this.tab.waitForTimeout(2500);
  }

  follow(/** @type {string | RegExp} */ name) {
    return this.tab.getByRole("link", { name }).first().click();
  }

  /** At the payment site. */
  async pay(/** @type {"Completed" | "Failed"} */ outcome) {
    await this.follow(outcome);
    await this.sees("The notice got 200");
  }

  /** From the payment site, by way of the page for a failed order, to the payment site again. */
  async failAndRetry() {
    await this.pay("Failed");
    await this.follow("Back to the shop");
    await this.follow(/^(Try again|Pay)$/);
    await this.choose("Test payment site");
    await this.press("Pay for order");
  }

  /** The page itself must scroll to it. */
  hasOnScreen(/** @type {string} */ text) {
    return eventually(`"${text}" is on the screen`, async () => {
      const boxes = await Promise.all((await this.tab.getByText(text).all()).map((match) => match.boundingBox()));
      return boxes.some((box) => box?.height > 10 && box.y >= 0 && box.y < this.tab.viewportSize().height);
    });
  }

  seesConfirmation() {
    return this.sees("Your order has been received");
  }

  leave() {
    return this.tab.context().close();
  }

  #field(/** @type {string} */ name) {
    return this.tab.locator(`#${name}, #billing-${name}, #billing_${name}`);
  }
}
