// Six invoices, and what goes wrong with each. Every figure printed is read from the provider or the database.
import { DedupeService } from "@graphql-dedupe/core/nestjs";
import type { INestApplication } from "@nestjs/common";
import { Database } from "../src/database.js";
import { PaymentsService } from "../src/payments.service.js";
import { CUSTOMER } from "./client.js";
import { CARDS } from "./provider/account.js";
import type { Stage } from "./stage.js";

const heading = (text: string): void => console.log(`\n${text}`);
const say = (label: string, outcome = ""): void => console.log(`   ${label.padEnd(44)}${outcome}`.trimEnd());

/** The scheduled job, without its wait for attempts to grow old. */
export async function runJob(office: INestApplication): Promise<void> {
  const dedupe = office.get(DedupeService);
  say("open attempts before the job", `${(await dedupe.unfinished()).length}`);
  await office.get(PaymentsService).finishOld(0);
  const left = await dedupe.unfinished();
  say("open attempts after it", `${left.length}`);
  for (const { id, undoing } of left) say(id, undoing ? "undoing" : "open");
}

export async function tour({ office, pay, payAndCrash, approve, count }: Stage): Promise<void> {
  const { invoice } = office.get(Database).prisma;
  await invoice.createMany({ data: [..."123456"].map((id) => ({ id, customer: CUSTOMER, cents: 2500 })) });

  heading("1. A double click, and then a second form for the same invoice");
  const clicks = [pay("1", CARDS.good, "a"), pay("1", CARDS.good, "a")];
  for (const answer of await Promise.all(clicks)) say("key a", answer);
  say("key b", await pay("1", CARDS.good, "b"));
  say(await count("1"));

  heading("2. The card needs approval, and the webhook finishes the payment");
  say("key c", await pay("2", CARDS.needsApproval, "c"));
  say(await count("2"));
  say("The cardholder approves.");
  await approve();
  say(await count("2"));
  say("key c again", await pay("2", CARDS.needsApproval, "c"));

  heading("3. A declined card, and then a second card");
  say("key d, a card that is declined", await pay("3", CARDS.declined, "d"));
  say("key d, a good card", await pay("3", CARDS.good, "d"));
  say(await count("3"));

  heading("4. The total falls while the cardholder approves, so the charge is refunded");
  say("key e", await pay("4", CARDS.needsApproval, "e"));
  await invoice.update({ where: { id: "4" }, data: { cents: 1000 } });
  await approve();
  say("key e again, a late copy", await pay("4", CARDS.good, "e"));
  say(await count("4"));

  heading("5. Two customers never come back, and the scheduled job finishes for them");
  say("invoice 5, server killed after the charge", await payAndCrash("5", CARDS.good, "f"));
  say(await count("5"));
  say("invoice 6, never approved", await pay("6", CARDS.needsApproval, "g"));
  await runJob(office);
  say(await count("5"));
  say(await count("6"));
}
