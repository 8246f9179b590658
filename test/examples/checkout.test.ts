import { readFileSync } from "node:fs";
import type { Route } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { missing } from "../support/programs.js";
import { until } from "../support/until.js";
import { type Checkout, startCheckout } from "./browser.js";

const THANKS = /Thank you. Order \S+ comes to \$43.00/;
const CORS = { "access-control-allow-origin": "*", "access-control-expose-headers": "*" };

const loseResponse = (route: Route) => route.fetch().then(() => route.abort("connectionreset"));
const withholdResponse = (route: Route) => route.fetch();

const fillStorage = (charactersFree: number) => `if (location.protocol === "http:" && !localStorage.filler) {
  localStorage.room = "x".repeat(${charactersFree});
  for (let size = 2 ** 23; size >= 1; size /= 2) {
    try {
      localStorage.filler = (localStorage.filler ?? "") + "x".repeat(size);
    } catch {}
  }
  localStorage.removeItem("room");
}`;
const blockStorage = `for (const name of ["localStorage", "sessionStorage"]) {
  Object.defineProperty(window, name, { get() { throw new DOMException("Denied", "SecurityError"); } });
}`;

describe.skipIf(missing("chromium"))("the checkout page", () => {
  let checkout: Checkout;
  beforeAll(async () => {
    checkout = await startCheckout();
  });
  afterAll(() => checkout?.stop());

  /** A visitor whose order of 7 cups is in the database, and who has heard nothing. */
  async function visitUnconfirmed() {
    const visitor = await checkout.visit();
    await visitor.intercept(withholdResponse);
    await visitor.cups.fill("7");
    await visitor.place.click();
    await until(async () => (await visitor.ordered()).length === 1);
    return visitor;
  }

  test("a double click makes one order, on another origin", async () => {
    expect(new URL(checkout.pageUrl).origin).not.toBe(new URL(checkout.apiUrl).origin);
    const { place, says, outcomes, ordered, intercept } = await checkout.visit();
    const held: Route[] = [];
    await intercept((route) => held.push(route));
    await place.dblclick();
    await (await until(() => held[0])).continue();
    await says(THANKS);
    expect([await outcomes(1), held.length, await ordered()]).toEqual([["created"], 1, [4300]]);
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
    await network.hurry(async () => (await status()).includes("cannot be reached"));
    expect(await newOrder.isVisible()).toBe(false);

    await network.repairNetwork();
    await place.click();
    expect(await outcomes(7)).toEqual([...Array(6).fill("lost"), "replayed"]);
    expect(await ordered()).toEqual([4300]);
  });

  test("after a reload, the page settles the unconfirmed order, and shows it until a new one is started", async () => {
    const { page, place, newOrder, cups, says, status, outcomes, ordered, ...network } =
      await visitUnconfirmed();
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
    await says(/Thank you.*\$90.50/);
    await newOrder.click();
    await page.reload();
    expect([await status(), await cups.isEditable()]).toEqual(["", true]);
  });

  test.each(["a reload", "a second tab"])(
    "with 560 ms of latency on every request, %s while the order waits shows its confirmation",
    async (way) => {
      const { slowDown, openTab, ordered, ...first } = await checkout.visit();
      await slowDown(560);
      await first.place.click();
      await first.page.locator("#timeline li").waitFor();
      const next = way === "a reload" ? await first.page.reload().then(() => first) : await openTab();
      await next.says(THANKS);
      const tries = await next.page.locator("#timeline li").count();
      await next.place.click();
      expect((await next.outcomes(tries + 1)).at(-1)).toBe("replayed");
      expect(await ordered()).toEqual([4300]);
    },
  );

  test("a tab that slept for an hour while another ordered gets that order for the same cart", async () => {
    const { openTab, place, says, clock, ordered } = await checkout.visit();
    const sleeper = await openTab();
    await place.click();
    await says(THANKS);
    await clock.fastForward(3_600_000);
    await sleeper.place.click();
    expect([await sleeper.outcomes(1), await ordered()]).toEqual([["replayed"], [4300]]);
  });

  test("a day after one tab ordered, a press in any orders nothing, and says so", async () => {
    const { openTab, clock, ordered, ...a } = await checkout.visit();
    const [replayed, untouched] = [await openTab(), await openTab()];
    await a.place.click();
    await a.says(THANKS);
    await clock.setSystemTime(Date.now() + 22 * 3_600_000);
    await replayed.place.click();
    await replayed.outcomes(1);
    await clock.setSystemTime(Date.now() + 25 * 3_600_000);
    for (const [tab, tries] of [
      [a, 1],
      [replayed, 1],
      [untouched, 0],
    ]) {
      await tab.place.dblclick();
      await tab.says(/Thank you.*It was not ordered again/);
      expect(await tab.page.locator("#timeline li").count()).toBe(tries);
    }
    expect(await ordered()).toEqual([4300]);
  });

  describe.each([
    ["with Web Locks", undefined],
    ["without Web Locks", "delete Navigator.prototype.locks"],
  ])("two tabs, %s", (_, setUp) => {
    const visit = () => checkout.visit({ setUp });

    test("two tabs that order at the same instant agree on one key", async () => {
      const { openTab, ordered, ...first } = await visit();
      const tabs = [first, await openTab()];
      for (const { place } of tabs)
        await place.evaluate((button) => {
          button.channel = Object.assign(new BroadcastChannel("go"), { onmessage: () => button.click() });
        });
      await first.page.evaluate(() => new BroadcastChannel("go").postMessage(""));
      const outcomes = await Promise.all(tabs.map(({ outcomes }) => outcomes(1)));
      expect([outcomes.flat().sort(), await ordered()]).toEqual([["created", "replayed"], [4300]]);
    });

    test("one click says “Created” in its own tab, and another tab keeps its cart", async () => {
      const { openTab, place, says, outcomes, ordered } = await visit();
      const other = await openTab();
      await other.cups.fill("7");
      await place.click();
      await says(THANKS);
      expect(await outcomes(1)).toEqual(["created"]);
      expect([await other.cups.inputValue(), await other.status()]).toEqual(["7", ""]);
      await other.place.click();
      await other.says(/Thank you.*\$90.50/);

      await place.click();
      expect([await outcomes(2), await other.outcomes(1)]).toEqual([["created", "replayed"], ["created"]]);
      expect(await ordered()).toEqual([4300, 9050]);
    });

    test("each orders its own cart, and one that is reloaded while it waits shows its own", async () => {
      const { openTab, intercept, ordered, ...a } = await visit();
      const b = await openTab();
      // The first request is lost on its way, so only the reloaded page can place that order.
      await intercept((route, number) => number > 1 && route.continue());
      await a.place.click();
      await a.page.locator("#timeline li").waitFor();
      await b.cups.fill("7");
      await b.place.click();
      await b.says(/Thank you.*\$90.50/);
      await a.page.reload();
      await a.says(THANKS);
      expect([await a.cups.inputValue(), await ordered()]).toEqual(["2", [9050, 4300]]);
    });

    test.each(["confirmed", "still waiting"])(
      "a new order in one leaves the order of another that is %s as it was",
      async (state) => {
        const { openTab, ordered, intercept, hurry, repairNetwork, ...a } = await visit();
        const b = await openTab();
        if (state === "still waiting") await intercept(loseResponse);
        await b.place.click();
        if (state === "confirmed") await b.says(THANKS);
        else await hurry(async () => (await b.status()).includes("It is safe to press"));
        await repairNetwork();
        await a.place.click();
        await a.says(THANKS);
        const [confirmation] = THANKS.exec(await a.status());
        const tries = await b.page.locator("#timeline li").count();

        await a.newOrder.click();
        await b.place.click();
        expect((await b.outcomes(tries + 1)).at(-1)).toBe("replayed");
        await b.says(confirmation);
        expect(await ordered()).toEqual([4300]);
        await a.place.click();
        await a.says(THANKS);
        expect([(await a.status()).includes(confirmation), await ordered()]).toEqual([false, [4300, 4300]]);
      },
    );
  });

  test.each([
    ["has 200 characters free", fillStorage(200)],
    ["is blocked", blockStorage],
  ])("when localStorage %s, neither a reload nor a press after it orders again", async (_, setUp) => {
    const { page, place, newOrder, says, status, outcomes, ordered, ...network } = await checkout.visit({
      setUp,
    });
    await network.intercept((route, number) => (number === 1 ? withholdResponse(route) : route.continue()));
    await place.click();
    await until(async () => (await ordered()).length === 1);
    await page.reload();
    await says(THANKS);
    await page.reload();
    await says(THANKS);
    await place.click();
    expect([await outcomes(1), await ordered()]).toEqual([["replayed"], [4300]]);

    await newOrder.click();
    await page.reload();
    expect(await status()).toBe("");
    await place.click();
    expect([await outcomes(1), await ordered()]).toEqual([["created"], [4300, 4300]]);
  });

  test("when localStorage is full, a double click makes one order, and the total shown is ordered", async () => {
    const { page, place, newOrder, cups, total, says, outcomes, ordered } = await checkout.visit({
      setUp: fillStorage(0),
    });
    await place.evaluate((button) => [button.click(), button.click()]);
    await says(THANKS);
    expect(await outcomes(1)).toEqual(["created"]);
    await newOrder.click();
    await cups.fill("7");
    await place.click();
    await says(/Thank you.*\$90.50/);
    expect([await total(), await ordered()]).toEqual(["$90.50", [4300, 9050]]);
    expect(await page.evaluate(() => Object.keys(localStorage))).toEqual(["filler"]);
  });

  test.each([320, 412])(
    "on a phone %i wide, the fields fit a finger, and a double tap on “Start a new order” does nothing else",
    async (width) => {
      const phone = { viewport: { width, height: 732 }, isMobile: true, hasTouch: true };
      const { page, place, newOrder, cups, says, status, outcomes } = await checkout.visit(phone);
      const field = await cups.boundingBox();
      expect(Math.min(field.width, field.height)).toBeGreaterThanOrEqual(44);
      await place.tap();
      await says(THANKS);
      const box = await newOrder.boundingBox();
      expect(box.x + box.width).toBeLessThan(width);
      for (const _ of [1, 2]) await page.touchscreen.tap(box.x + box.width / 2, box.y + box.height - 2);
      expect(await page.getByLabel("Drop the next response").isChecked()).toBe(false);
      expect([await status(), await cups.isEditable(), await outcomes(1)]).toEqual(["", true, ["created"]]);
    },
  );

  test("when the server hangs, the status says that it is retrying, and at last that it cannot be reached", async () => {
    const { place, says, status, outcomes, intercept, clock, hurry } = await checkout.visit();
    await intercept(() => {});
    await place.click();
    await says("Placing your order");
    await hurry(async () => (await status()).includes("Retrying"));
    await until(() =>
      clock.fastForward(8000).then(async () => (await status()).includes("cannot be reached")),
    );
    expect(await outcomes(6)).toEqual(Array(6).fill("lost"));
  });

  test("on a plain-HTTP page, which has no locks and no crypto.subtle, a reload keeps the key", async () => {
    const { context, page, ordered } = await checkout.visit();
    // The browser gets this origin's files from the test, and its orders go to the test's server.
    await context.route("http://shop.test/**", async (route) => {
      const { pathname } = new URL(route.request().url());
      if (pathname === "/graphql")
        return route.fulfill({ response: await route.fetch({ url: checkout.apiUrl }) });
      if (pathname === "/") return route.fulfill({ contentType: "text/html", body: "" });
      return route.fulfill({ contentType: "text/javascript", body: readFileSync(`dist/dedupe${pathname}`) });
    });
    const query = "mutation Order($input: CreateOrderInput!) { createOrder(input: $input) { id } }";
    const variables = { input: { userId: 1, items: { sku: "tea", quantity: 1, unitPriceCents: 5 } } };
    const answers = [];
    for (const _ of [1, 2]) {
      await page.goto("http://shop.test/");
      answers.push(
        await page.evaluate(`import("/client.js").then(async ({ idempotentFetch }) => {
          const { headers } = await idempotentFetch({ operations: ["Order"], user: () => 1 })("/graphql", {
            method: "POST", headers: { "content-type": "application/json" }, body: ${JSON.stringify(JSON.stringify({ query, variables }))} });
          return [isSecureContext, headers.has("Idempotent-Replayed")];
        })`),
      );
    }
    expect(answers).toEqual([
      [false, false],
      [false, true],
    ]);
    expect(await ordered()).toEqual([5]);
  });

  test("with no intent, two tabs that call at the same instant agree on one key, by a Web Lock", async () => {
    const { context, page, openTab } = await checkout.visit();
    await context.route("**/dedupe/**", (route) =>
      route.fulfill({ path: `dist${new URL(route.request().url()).pathname}` }),
    );
    const pages = [page, (await openTab()).page];
    for (const tab of pages)
      await tab.evaluate(`import("/dedupe/client.js").then(({ idempotentFetch }) => {
        const echoKey = async (_, { headers }) => new Response(headers.get("Idempotency-Key"));
        const orders = idempotentFetch({ operations: ["Order"], user: () => 1, fetch: echoKey });
        const keyOf = async (_, cart) =>
          (await orders("/", { method: "POST", body: JSON.stringify({ operationName: "Order", variables: { cart } }) })).text();
        window.channel = new BroadcastChannel("go");
        window.sentKeys = new Promise((go) => (channel.onmessage = go)).then(() => Promise.all(Array.from({ length: 20 }, keyOf)));
      })`);
    await page.evaluate(() => new BroadcastChannel("go").postMessage(""));
    const [first, second] = await Promise.all(pages.map((tab) => tab.evaluate("sentKeys")));
    expect([new Set(first).size, second]).toEqual([20, first]);
  });

  test("an unconfirmed order is not sent again once the server may have forgotten its key", async () => {
    const { page, clock, says, place, newOrder, cups } = await visitUnconfirmed();
    await clock.setSystemTime(Date.now() + 24 * 3_600_000);
    await page.reload();
    await says(/^Your order is too old to check. It may have been placed.$/);
    await place.dblclick();
    expect([await page.locator("#timeline li").count(), await cups.isEditable()]).toEqual([0, false]);
    await newOrder.click();
    expect(await cups.isEditable()).toBe(true);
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

  test("the confirmation stays when every try of a second press fails", async () => {
    const { page, place, says, status, outcomes, intercept, hurry } = await checkout.visit();
    await intercept((route, number) => (number === 1 ? route.continue() : route.abort()));
    await place.click();
    await says(THANKS);
    await place.click();
    await hurry(async () => (await page.locator("[data-outcome=lost]").count()) === 6);
    await outcomes(7);
    await says("It was not ordered again");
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

  test.each([
    [{ status: 403, body: "Forbidden" }, "The server refused the request (HTTP 403)."],
    [
      { status: 500, json: { data: null, errors: [{ message: "No mail." }] } },
      "The server failed (HTTP 500).",
    ],
    [{ json: { data: null, errors: [{ message: "No mail" }] } }, "The server did not confirm your order."],
  ])("the answer %j is not taken for a server that cannot be reached", async (answer, reason) => {
    const { place, says, outcomes, intercept } = await checkout.visit();
    await intercept((route) => route.fulfill({ ...answer, headers: CORS }));
    await place.click();
    await says(`${reason} It is safe to press “Place order” again.`);
    expect(await outcomes(1)).toHaveLength(1);
  });

  test.each([150, 200])(
    "on a phone with text at %i percent, nothing spills out of its box",
    async (percent) => {
      const phone = { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true };
      const { page, place, says } = await checkout.visit(phone);
      await page.addStyleTag({ content: `:root { font-size: ${percent}% }` });
      await place.tap();
      await says(THANKS);
      const spilling = await page
        .locator("html, .card, button, label, li, ol")
        .evaluateAll((boxes) =>
          boxes
            .filter(
              (box) =>
                box.scrollWidth > box.clientWidth ||
                (box.matches("button") && box.scrollHeight > box.clientHeight),
            )
            .map((box) => box.id || box.className || box.tagName),
        );
      expect(spilling).toEqual([]);
    },
  );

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
    const { page, place, cups, beans, total, says, status, ordered } = await checkout.visit();
    for (const quantity of ["-3", "1e308", "1.5", "1.00000001", "100"]) {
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
    expect(await status()).toBe("");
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
