// The checkout page as `npm run example` serves it, in a real browser and across origins.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type BrowserContextOptions, chromium, type Route } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { ROOT } from "../cli/run.js";
import { graphql } from "../support/client.js";
import { startProcess } from "../support/processes.js";
import { programPath } from "../support/programs.js";
import { until } from "../support/until.js";

export type Checkout = Awaited<ReturnType<typeof startCheckout>>;

export async function startCheckout() {
  const example = startProcess(process.execPath, [join(ROOT, "examples/checkout/start.js")]);
  await example.ready(() => example.output().includes("Ctrl-C"));
  const [pageUrl, apiUrl] = example.output().match(/http:\S+/g) as [string, string];
  const browser = await chromium.launch({
    executablePath: programPath("chromium"),
    // Playwright turns background networking off. The rule also leaves the browser no name to look up.
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });

  async function totals(): Promise<number[]> {
    const query = "{ orders(first: 500) { nodes { totalCents } } }";
    const { data } = await graphql<{ orders: { nodes: { totalCents: number }[] } }>(apiUrl, query);
    return data.orders.nodes.map(({ totalCents }) => totalCents);
  }

  /** A new visitor, with empty storage and one open tab. `setUp` runs in each page, before its own code. */
  async function visit({ setUp, ...options }: BrowserContextOptions & { setUp?: string } = {}) {
    const before = (await totals()).length;
    const context = await browser.newContext(options);
    const crashes: Error[] = [];
    context.on("weberror", (event) => crashes.push(event.error()));
    onTestFinished(async () => {
      await context.unrouteAll({ behavior: "ignoreErrors" });
      await context.close();
      expect(crashes).toEqual([]);
    });
    await context.clock.install();
    if (setUp) await context.addInitScript(setUp);

    async function openTab() {
      const page = await context.newPage();
      await page.goto(pageUrl);
      return {
        page,
        place: page.getByRole("button", { name: "Place order" }),
        newOrder: page.getByRole("button", { name: "Start a new order" }),
        cups: page.getByLabel("Stoneware cup"),
        beans: page.getByLabel("Espresso beans"),
        total: () => page.locator("#total").textContent(),
        status: () => page.getByRole("status").textContent(),
        says: (text: string | RegExp) => page.getByRole("status").getByText(text).waitFor(),
        /** The timeline's outcomes, once that many requests have ended. */
        outcomes: (count: number) =>
          until(async () => {
            const ended = await page
              .locator("#timeline li:not([data-outcome=sent])")
              .evaluateAll((entries) => entries.map((entry) => entry.dataset.outcome));
            return ended.length >= count && ended;
          }),
      };
    }

    return {
      ...(await openTab()),
      openTab,
      context,
      clock: context.clock,
      /** The totals of the orders that the database has gained during this visit. */
      ordered: async () => (await totals()).slice(before),
      /** Hands the visitor's mutations to `handle`, numbered from 1, until `repairNetwork`. */
      async intercept(handle: (route: Route, number: number) => unknown) {
        let count = 0;
        await context.route(apiUrl, (route) =>
          route.request().postData()?.includes("PlaceOrder") ? handle(route, ++count) : route.continue(),
        );
      },
      /** Delays the answer to every request, the page's own files included. */
      slowDown: (latencyMs: number) =>
        context.route("**", async (route) => {
          const [response] = await Promise.all([route.fetch(), sleep(latencyMs)]);
          await route.fulfill({ response });
        }),
      repairNetwork: () => context.unrouteAll(),
      /** Skips the page's waits between retries until the condition holds. */
      hurry: (condition: () => Promise<boolean>) =>
        until(async () => (await condition()) || context.clock.fastForward(1000).then(() => false)),
    };
  }

  return {
    pageUrl,
    apiUrl,
    visit,
    countOrders: async () => (await totals()).length,
    async stop() {
      await browser.close();
      expect(await example.end("SIGTERM")).toBe(0);
    },
  };
}
