// `npm run demo`: plays the tour on a throw-away database, and then leaves the shop running.
import { addAbortListener } from "node:events";
import { createInterface } from "node:readline";
import { CUSTOMER } from "./client.js";
import { throwAwayDatabase } from "./database.js";
import { CARDS } from "./provider/account.js";
import { openStage } from "./stage.js";
import { runJob, tour } from "./tour.js";

const stopping = new AbortController();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stopping.abort());

async function run(databaseUrl: string): Promise<void> {
  const stage = await openStage(databaseUrl, stopping.signal);
  try {
    await tour(stage);
    console.log(`\nThe shop is at ${stage.url}, and invoice 6 is still to be paid.`);
    console.log(`Send the header "x-customer: ${CUSTOMER}", and the card "${CARDS.good}".`);
    console.log("Enter runs the job again. Ctrl-C stops.");
    const lines = createInterface(process.stdin);
    addAbortListener(stopping.signal, () => lines.close());
    for await (const _ of lines) await runJob(stage.office);
  } finally {
    await stage.stop();
  }
}

try {
  const database = await throwAwayDatabase();
  await run(database.url).finally(database.remove);
} catch (error) {
  // Ctrl-C ends the tour with an error that is not worth printing.
  if (!stopping.signal.aborted) {
    console.error((error as Error).message);
    process.exitCode = 1;
  }
}
// A provider that was left half started must not keep the process alive.
process.exit();
