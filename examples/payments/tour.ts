// Five invoices, and what goes wrong with each. Every figure printed is read from the provider or the database.
import { settle } from "./operator.js";
import { DECLINED_CARD } from "./provider.js";
import type { Shop } from "./shop.js";
import type { Stage } from "./stage.js";

const CARD = "tok_visa";

const heading = (text: string): void => console.log(`\n${text}`);
const say = (label: string, outcome = ""): void => console.log(`   ${label.padEnd(44)}${outcome}`.trimEnd());

export async function settleAll(shop: Shop): Promise<void> {
  const attempts = await shop.dedupe.unfinished();
  say(`Unfinished attempts: ${attempts.length}`);
  for (const attempt of attempts) {
    const steps = attempt.steps.map(({ name, done }) => `${name} ${done ? "done" : "unknown"}`);
    say(`${attempt.field} by ${attempt.caller}, ${steps.join(", ")}`, await settle(shop, attempt));
  }
}

export async function tour({ shop, pay, payAndCrash, count }: Stage): Promise<void> {
  heading("1. A double click, and then a second form for the same invoice");
  for (const answer of await Promise.all([pay("1", CARD, "a"), pay("1", CARD, "a")])) say("key a", answer);
  say("key b", await pay("1", CARD, "b"));
  say(await count("1"));

  heading("2. A declined card, and then a good one in the same form");
  say("key c, a card that is declined", await pay("2", DECLINED_CARD, "c"));
  say("key c, a good card", await pay("2", CARD, "c"));
  say(await count("2"));

  heading("3. The server is killed just after the charge, and the customer reloads");
  say("key d", await payAndCrash("after the charge", "3", CARD, "d"));
  say(await count("3"));
  say("key e, on the restarted server", await pay("3", CARD, "e"));
  say(await count("3"));

  heading("4. Two more crashes, and customers who never come back");
  say("invoice 4, killed after the charge", await payAndCrash("after the charge", "4", CARD, "f"));
  say("invoice 5, killed before the charge", await payAndCrash("before the charge", "5", CARD, "g"));

  heading("5. The operator asks the provider about each unfinished attempt");
  await settleAll(shop);
  say(await count("4"));
  say(await count("5"));
  say("Invoice 5 was not charged. Its attempt can be abandoned two minutes after its last try.");
}
