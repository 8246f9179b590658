// Runs in a project that has both packages. For every two copies of the library it gives the objects of one
// to the other's createDedupe, and prints what happened, as JSON by pair.
import { createRequire } from "node:module";
import Database from "better-sqlite3";
import { drizzle } from "drizzle-orm/better-sqlite3";
import { buildSchema, graphql } from "graphql";
import { Redis } from "ioredis";

const SDL = `
  type Query { ok: Boolean }
  type Mutation {
    once: Int @dedupe(keys: [], permanent: true)
    replayed: Int @dedupe(keys: [], onDuplicate: REPLAY)
  }`;

async function loadCopies() {
  const loaders = { import: (name) => import(name), require: createRequire(import.meta.url) };
  const copies = [];
  for (const name of ["@graphql-dedupe/core", "graphql-dedupe"]) {
    for (const [format, load] of Object.entries(loaders)) {
      const copy = { name: `${format} ${name}` };
      for (const entry of ["", "/redis", "/drizzle", "/sql"]) Object.assign(copy, await load(name + entry));
      copies.push(copy);
    }
  }
  return copies;
}

/** Gives a function that runs one field, and tells its value or error, and how the guard saw the call. */
function serve(host, options) {
  let outcome;
  const onEvent = ({ type, source, heldMs }) => {
    if (heldMs !== undefined) outcome = source ? `${type} by ${source}` : type;
  };
  const dedupe = host.createDedupe({
    authorize: false,
    store: host.memoryStore(),
    caller: () => "ada",
    onEvent,
    ...options,
  });
  const schema = dedupe.apply(buildSchema(dedupe.typeDefs + SDL));
  return async (field, resolve) => {
    const rootValue = { [field]: (_args, _context, info) => resolve(info) };
    const { data, errors } = await graphql({ schema, source: `mutation { ${field} }`, rootValue });
    return `${errors ? (errors[0].extensions.code ?? errors[0].message) : data[field]}, ${outcome}`;
  };
}

async function callTwice(call) {
  return [await call("once", () => 1), await call("once", () => 2)];
}

function newLedger(guest) {
  const client = new Database(":memory:");
  for (const statement of guest.ledgerSql("sqlite")) client.exec(statement);
  return guest.sqliteLedger(drizzle(client));
}

const SCENARIOS = {
  store: (host, guest) => callTwice(serve(host, { store: guest.memoryStore() })),

  async redis(host, guest) {
    const prefix = `${host.name}-${guest.name}`.replace(/\W/g, "");
    const stores = process.argv
      .slice(3)
      .map((url) => guest.redisStore(new Redis(url), { prefix, timeoutMs: 30_000 }));
    return callTwice(serve(host, { store: host.quorumStore(stores) }));
  },

  // Each call has a store of its own, so only the ledger stands between them.
  async ledger(host, guest) {
    const ledger = newLedger(guest);
    const answers = [];
    for (const [index, field] of ["once", "once", "replayed", "replayed"].entries()) {
      answers.push(await serve(host, { ledger })(field, (info) => ledger.once(info, () => index)));
    }
    return answers;
  },

  async step(host, guest) {
    const ledger = newLedger(guest);
    let charges = 0;
    const charge = (info) => guest.claimOf(info).step("charge", () => ++charges);
    const call = serve(host, { ledger });
    return [
      await call("replayed", (info) => charge(info).then(() => Promise.reject(new Error("crashed")))),
      await call("replayed", (info) => charge(info).then((id) => ledger.once(info, () => id))),
    ];
  },

  async claim(host, guest) {
    const call = serve(host);
    const keepAndFail = (info) => {
      guest.claimOf(info).keep();
      throw new Error("crashed");
    };
    return [await call("once", keepAndFail), await call("once", () => 2)];
  },

  async rejection(host, guest) {
    const call = serve(host, { onReject: () => -1 });
    return [await call("once", (info) => Promise.reject(guest.claimOf(info).duplicate([])))];
  },
};

const copies = await loadCopies();
const results = {};
for (const host of copies) {
  for (const guest of copies.filter((copy) => copy.createDedupe !== host.createDedupe)) {
    results[`${guest.name} in ${host.name}`] = await SCENARIOS[process.argv[2]](host, guest);
  }
}
process.stdout.write(JSON.stringify(results), () => process.exit());
