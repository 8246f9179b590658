// npm run chaos
import { Command, Option } from "commander";
import { buildBaseline } from "../../bench/baseline.js";
import { atLeast } from "../support/flags.js";
import { install } from "../support/programs.js";
import { ORMS, serversOnOrms } from "./orms.js";
import { runPayments } from "./payments/run.js";
import type { ChaosOptions } from "./play.js";
import { report } from "./report.js";
import { DATABASES } from "./rig.js";
import { runChaos } from "./run.js";
import { TOPOLOGIES } from "./topologies.js";

const command = new Command("npm run chaos --")
  .description(
    "Sends createOrder to real servers from retrying clients while faults strike, then checks every " +
      "answer against the database. Exits with 1 if an order is duplicated, lost, refused, stored in " +
      "part or answered with two ids, or if a server crashes.",
  )
  .option("--seed <number>", "decides the faults and what each client does", atLeast(0), 1)
  .option("--orders <count>", "intended orders", atLeast(1), 10_000)
  .option("--faults <count>", "kills, pauses, wipes and cut connections", atLeast(0), 14)
  .option("--rate <count>", "new orders a second, answered or not", atLeast(1), 300)
  .option("--servers <count>", "server processes", atLeast(2), 3)
  .addOption(new Option("--topology <name>", "of Redis").choices(Object.keys(TOPOLOGIES)).default("single"))
  .addOption(new Option("--database <name>", "where orders go").choices(DATABASES).default("sqlite"))
  .option("--no-ledger", "leave the lock as the only guard, to see the duplicates that it lets through")
  .addOption(
    new Option("--postgres-store", "use PostgreSQL as the store, in place of Redis, and restart and crash it")
      .implies({ database: "postgres" })
      .conflicts(["topology", "payments"]),
  )
  .addOption(
    new Option(
      "--payments",
      "pay invoices through examples/payments instead, and check every charge (--orders counts invoices; " +
        "defaults: 20000 invoices, 30 faults, 600 a second, 2 servers)",
    )
      .implies({ orders: 20_000, faults: 30, rate: 600, servers: 2, database: "postgres" })
      .conflicts("ledger"),
  )
  .addOption(
    new Option("--orms", "take the orders through one server on each ORM, on postgres (the default) or mysql")
      .implies({ database: "postgres" })
      .conflicts(["topology", "servers", "payments", "postgresStore", "ledger"]),
  )
  .addOption(
    new Option(
      "--upgrade-from <commit>",
      "start the servers on that commit, upgrade them one by one, and then roll them back",
    ).conflicts(["payments", "postgresStore", "ledger"]),
  )
  .parse();
const options = command.opts<ChaosOptions & { payments?: true; orms?: true; upgradeFrom?: string }>();
if (options.payments && options.database !== "postgres") command.error("error: --payments needs postgres");
if (options.postgresStore && options.database !== "postgres")
  command.error("error: --postgres-store needs postgres");
if (options.orms && options.database === "sqlite") command.error("error: --orms needs postgres or mysql");
if (!options.orms && options.database === "mysql") command.error("error: mysql needs --orms");
if (options.orms) options.servers = ORMS[options.database].length;
if (options.orders < options.faults + 2) command.error("error: --orders must be at least --faults plus 2");

install("redis");
if (options.database !== "sqlite") install(options.database);

console.log(`Chaos with ${JSON.stringify(options)}`);
if (options.upgradeFrom) options.oldRoot = buildBaseline(options.upgradeFrom).root;
const servers = options.orms && serversOnOrms(options);
const { text, violations } = options.payments
  ? await runPayments(options, console.log)
  : await runChaos(options, console.log, servers).then((result) => ({ ...result, text: report(result) }));
console.log(`\n${text}`);
if (Object.values(violations).some((lines) => lines.length > 0)) process.exitCode = 1;
