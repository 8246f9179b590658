// A payment as a DBOS workflow, with the idempotency key as its id. Arguments: as for bench/processes/ledger.ts.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { POOL_SIZE } from "../../../bench/pool-size.js";
import { takeTurns } from "../../../bench/processes/loop.js";
import { charge, freshPayments, insert, type Payment, poolOn } from "../../../bench/processes/payment.js";

const [contender, , databaseUrl] = process.argv.slice(2) as [keyof typeof WORKFLOWS, string, string];
const pool = poolOn(databaseUrl);

/** A plain step around one statement. A DBOS transaction would add round trips and a row of its own. */
const write = (payment: Payment, chargeId?: string): Promise<object> =>
  DBOS.runStep(() => insert(pool, payment, chargeId), { name: "write" });

const WORKFLOWS = {
  "DBOS, one step": (payment: Payment) => write(payment),
  "DBOS, two steps": async (payment: Payment) =>
    write(payment, await DBOS.runStep(() => charge(payment.key), { name: "charge" })),
};

const workflow = DBOS.registerWorkflow(WORKFLOWS[contender], { name: "pay" });
DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: databaseUrl,
  systemDatabasePoolSize: POOL_SIZE,
  enableOTLP: false,
  tracingEnabled: false,
  logLevel: "error",
});
await DBOS.launch();
takeTurns(await freshPayments((payment) => DBOS.withNextWorkflowID(payment.key, () => workflow(payment))));
