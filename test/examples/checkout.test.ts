import type { Route } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { type Checkout, startCheckout } from "./browser.js";

const THANKS = /Thank you. Order \S+ comes to \$43.00/;
const CORS = { "access-control-allow-origin": "*", "access-control-expose-headers": "*" };

const loseResponse = (route: Route) => route.fetch().then(() => route.abort("connectionreset"));
const withholdResponse = (route: Route) => route.fetch();

describe.skipIf(missing("chromium"))("the checkout page", () => {
  let checkout: Checkout;
  beforeAll(async () => {
    checkout = await startCheckout();
  });
  afterAll(() => checkout?.stop());

  /** A visitor whose order of 7 cups is in the database, and who has heard nothing. */
  async function visitUnconfirmed() {
    const visitor = await checkout.visit();
    const earlierTab = await visitor.openTab();
    await visitor.intercept(withholdResponse);
    await visitor.cups.fill("7");
    await visitor.place.click();
    await until(async () => (await visitor.ordered()).length === 1);
    return { ...visitor, earlierTab };
  }

  test("a double click makes one order, on another origin", async () => {
    expect(new URL(checkout.pageUrl).origin).not.toBe(new URL(checkout.apiUrl).origin);
    const { place, outcomes, ordered } = await checkout.visit();
    await place.dblclick();
    expect((await outcomes(2)).sort()).toEqual(["created", "replayed"]);
    expect(await ordered()).toEqual([4300]);
  });

  test.each([
    [412, 732],
    [375, 667],
  ])("at %i×%i, two taps on one spot give a confirmation and a replay", async (width, height) => {
    const phone = { viewport: { width, height }, isMobile: true, hasTouch: true };
    const { page, place, says, outcomes, ordered } = await checkout.visit(phone);
    const box = await place.boundingBox();
    for (const taps of [1, 2]) {
      await page.touchscreen.tap(box.x + box.width / 2, box.y + box.height / 2);
      await outcomes(taps);
      await says(THANKS);
      // A pressed button sinks by one pixel.
      expect(Math.abs((await place.boundingBox()).y - box.y)).toBeLessThanOrEqual(1);
    }
    expect(await outcomes(2)).toEqual(["created", "replayed"]);
    const status = await page.getByRole("status").boundingBox();
    expect(status.y + status.height).toBeLessThan(height);
    expect(await ordered()).toEqual([4300]);
  });

  test("a dropped response makes one order, and the visitor is told its total", async () => {
    const { page, place, says, outcomes, ordered } = await checkout.visit();
    await page.getByLabel("Drop the next response").check();
    await place.click();
    expect(await outcomes(2)).toEqual(["lost", "replayed"]);
    await says(THANKS);
    expect(await ordered()).toEqual([4300]);
  });

  test("when no answer ever comes, the form keeps its key, and another click finds the order", async () => {
    const { place, newOrder, status, outcomes, ordered, ...network } = await checkout.visit();
    await network.intercept(loseResponse);
    await place.click();
    await network.hurry(async () => (await status()).includes("Not confirmed"));
    expect(await newOrder.isVisible()).toBe(false);

    await network.repairNetwork();
    await place.click();
    expect(await outcomes(7)).toEqual([...Array(6).fill("lost"), "replayed"]);
    expect(await ordered()).toEqual([4300]);
  });

  test("after a reload, the page settles the unconfirmed order, and only then forgets it", async () => {
    const { page, earlierTab, place, cups, says, status, outcomes, ordered, ...network } =
      await visitUnconfirmed();
    await earlierTab.page.close();
    await page.reload();
    await says("Checking your unconfirmed order");
    expect([await cups.inputValue(), await cups.isEditable()]).toEqual(["7", false]);
    // Leave first, or one of this page's own retries might get through.
    await page.goto("about:blank");
    await network.repairNetwork();
    await page.goBack();
    await says(/Thank you.*\$90.50/);
    await place.click();
    expect(await outcomes(2)).toEqual(["replayed", "replayed"]);
    expect(await ordered()).toEqual([9050]);

    await page.reload();
    expect([await status(), await cups.isEditable()]).toEqual(["", true]);
  });

  test("other tabs, opened before or after, take over the unconfirmed order", async () => {
    const { earlierTab, openTab, repairNetwork, ordered } = await visitUnconfirmed();
    const tabs = [earlierTab, await openTab()];
    await repairNetwork();
    for (const { place, says } of tabs) {
      await place.click();
      await says(/Thank you.*\$90.50/);
    }
    expect(await ordered()).toEqual([9050]);
  });

  test("an unconfirmed order is not sent again once the server may have forgotten its key", async () => {
    const { page, earlierTab, clock, says, cups } = await visitUnconfirmed();
    await earlierTab.page.close();
    await clock.setSystemTime(Date.now() + 24 * 3_600_000);
    await page.reload();
    await says("too old to send again");
    expect([await page.locator("#timeline li").count(), await cups.isEditable()]).toEqual([0, true]);
  });

  test("after Back, the total shown is the total ordered", async () => {
    const { page, cups, place, total, says, ordered } = await checkout.visit();
    await cups.fill("7");
    await page.goto(new URL("/healthz", checkout.apiUrl).href);
    await page.goBack();
    await place.hover();
    const shown = await total();
    await place.click();
    await says("Thank you");
    expect((await ordered()).map((cents) => `$${(cents / 100).toFixed(2)}`)).toEqual([shown]);
  });

  test("the confirmation stays when every retry of a double click's second request fails", async () => {
    const { page, place, says, status, outcomes, intercept, hurry } = await checkout.visit();
    await intercept((route, number) => (number === 1 ? route.continue() : route.abort()));
    await place.dblclick();
    await says(THANKS);
    await hurry(async () => (await page.locator("[data-outcome=lost]").count()) === 6);
    await outcomes(7);
    expect(await status()).toMatch(THANKS);
  });

  test("a response that hangs shows a status at once, and is then retried", async () => {
    const { place, says, outcomes, ordered, intercept, clock } = await checkout.visit();
    await clock.pauseAt(Date.now() + 600_000);
    await intercept((route, number) => (number === 1 ? withholdResponse(route) : route.continue()));
    await place.click();
    await says("Placing your order");
    await until(async () => (await ordered()).length === 1);
    await clock.runFor(9000);
    expect(await outcomes(2)).toEqual(["lost", "replayed"]);
    await says(THANKS);
  });

  test("an HTTP 429 is shown as a refusal, and retried no sooner than Retry-After", async () => {
    const { page, place, outcomes, intercept, clock } = await checkout.visit();
    await clock.pauseAt(Date.now() + 600_000);
    await intercept((route, number) =>
      number === 1
        ? route.fulfill({ status: 429, headers: { ...CORS, "retry-after": "5" } })
        : route.continue(),
    );
    await place.click();
    await page.getByText("HTTP 429: too many requests").waitFor();
    await clock.runFor(4900);
    expect(await page.locator("#timeline li").count()).toBe(1);
    await clock.runFor(200);
    expect(await outcomes(2)).toEqual(["refused", "created"]);
  });

  test("an order that the server refuses for good frees the cart", async () => {
    const { page, place, cups, says, status, ordered } = await checkout.visit();
    await cups.evaluate((input) => input.setAttribute("data-cents", "-1"));
    await place.click();
    await says(/Nothing was ordered: .*unitPriceCents/);
    expect(await cups.isEditable()).toBe(true);
    await page.reload();
    expect([await status(), await ordered()]).toEqual(["", []]);
  });

  test("a nonsense quantity gives no total and no order, and 0 leaves a product out", async () => {
    const { page, place, cups, beans, total, says, ordered } = await checkout.visit();
    for (const quantity of ["-3", "1e308", "1.5", "100"]) {
      await cups.fill(quantity);
      expect(await total()).toBe("Enter 0 to 99 of each");
      await place.click();
    }
    await cups.fill("0");
    await beans.fill("");
    await place.click();
    await says("Your cart is empty");
    expect(await page.locator("#timeline li").count()).toBe(0);

    await beans.fill("1");
    await place.click();
    await says("Thank you");
    expect([await total(), await ordered()]).toEqual(["$24.00", [2400]]);
  });

  test("by keyboard, focus is never lost, and “Start a new order” allows the same cart again", async () => {
    const { page, cups, newOrder, says, outcomes, ordered } = await checkout.visit();
    const focused = () => page.locator(":focus").evaluateAll((all) => all.map(({ name, id }) => name || id));
    await cups.press("Enter");
    await says(THANKS);
    expect(await focused()).toEqual(["cup"]);

    await newOrder.press("Enter");
    expect([await focused(), await ordered()]).toEqual([["cart"], [4300]]);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    expect(await outcomes(2)).toEqual(["created", "created"]);
    expect(await ordered()).toEqual([4300, 4300]);
    await page.locator("#count", { hasText: new RegExp(`^${await checkout.countOrders()}$`) }).waitFor();
  });
});
