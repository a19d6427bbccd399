// People at pretix's pages.

import { Shopper } from "../shared/shopper.js";

export const EVENT = "https://tickets.example/acme/rock/";
export const BAND = "https://www.band.example/";
export const PLACE_ORDER = "Place binding order";

export class Buyer extends Shopper {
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
    await this.button(PLACE_ORDER).waitFor();
  }

  seesConfirmation() {
    return this.sees("Your order has been placed successfully");
  }
}
