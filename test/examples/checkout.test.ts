// The checkout page as `npm run example` serves it, in a real browser and across origins.
import { join } from "node:path";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ROOT } from "../cli/run.js";
import { graphql } from "../support/client.js";
import { type Child, startProcess } from "../support/processes.js";
import { missing, programPath } from "../support/programs.js";
import { until } from "../support/until.js";

describe.skipIf(missing("chromium"))("the checkout page", () => {
  let example: Child;
  let browser: Browser;
  let pageUrl: string;
  let apiUrl: string;

  beforeAll(async () => {
    example = startProcess(process.execPath, [join(ROOT, "examples/checkout/start.js")]);
    await example.ready(() => example.output().includes("Ctrl-C"));
    [pageUrl, apiUrl] = example.output().match(/http:\S+/g) as [string, string];
    browser = await chromium.launch({
      executablePath: programPath("chromium"),
      // Playwright turns background networking off. The rule also leaves the browser no name to look up.
      args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
  });

  afterAll(async () => {
    await browser?.close();
    expect(await example.end("SIGTERM")).toBe(0);
  });

  async function countOrders(): Promise<number> {
    const { data } = await graphql<{ orders: { totalCount: number } }>(apiUrl, "{ orders { totalCount } }");
    return data?.orders.totalCount ?? Number.NaN;
  }

  async function visit() {
    const before = await countOrders();
    const page = await browser.newPage();
    const crashes: Error[] = [];
    page.on("pageerror", (error) => crashes.push(error));
    onTestFinished(async () => {
      await page.close();
      expect(crashes).toEqual([]);
    });
    await page.goto(pageUrl);
    return {
      page,
      place: page.getByRole("button", { name: "Place order" }),
      newOrders: async () => (await countOrders()) - before,
      /** The timeline's outcomes, once that many attempts have ended. */
      outcomes: (count: number) =>
        until(async () => {
          const ended = await page
            .locator("#timeline li:not([data-outcome=sent])")
            .evaluateAll((entries) => entries.map((entry) => entry.dataset.outcome));
          return ended.length >= count && ended;
        }),
    };
  }

  test("a double click makes one order, on another origin", async () => {
    expect(new URL(pageUrl).origin).not.toBe(new URL(apiUrl).origin);
    const { place, outcomes, newOrders } = await visit();
    await place.dblclick();
    expect((await outcomes(2)).sort()).toEqual(["created", "replayed"]);
    expect(await newOrders()).toBe(1);
  });

  test("a dropped response makes one order, and the visitor is told its total", async () => {
    const { page, place, outcomes, newOrders } = await visit();
    await page.getByLabel("Drop the next response").check();
    await place.click();
    expect(await outcomes(2)).toEqual(["lost", "replayed"]);
    await page.getByText(/Thank you. Order \S+ comes to \$43.00/).waitFor();
    expect(await newOrders()).toBe(1);
  });

  test("when no answer ever comes, the form keeps its key, and another click finds the order", async () => {
    const { page, place, outcomes, newOrders } = await visit();
    await page.route(apiUrl, async (route) => {
      if (!route.request().postData()?.includes("PlaceOrder")) return route.continue();
      await route.fetch();
      await route.abort("connectionreset");
    });
    await page.clock.install();
    await place.click();
    await until(async () => {
      await page.clock.fastForward(10_000);
      return page.getByText("Not confirmed").isVisible();
    });
    expect(await page.getByRole("button", { name: "Order again" }).isVisible()).toBe(false);

    await page.unrouteAll();
    await place.click();
    expect(await outcomes(7)).toEqual([...Array(6).fill("lost"), "replayed"]);
    expect(await newOrders()).toBe(1);
  });

  test("“Order again” makes two orders of the same cart", async () => {
    const { page, place, outcomes, newOrders } = await visit();
    await place.click();
    await page.getByRole("button", { name: "Order again" }).click();
    await place.click();
    expect(await outcomes(2)).toEqual(["created", "created"]);
    expect(await newOrders()).toBe(2);
    await page.locator("#count", { hasText: new RegExp(`^${await countOrders()}$`) }).waitFor();
  });
});
