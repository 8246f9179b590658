// A guarded schema on a ledger. It imports nothing from Vitest, so a child process can run it too.
import { makeExecutableSchema } from "@graphql-tools/schema";
import { type GraphQLSchema, graphql } from "graphql";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";

const FIELDS = {
  reject: '(item: String, note: String): Json @dedupe(keys: ["note", "item"])',
  replay: '(item: String, note: String): Json @dedupe(keys: ["item"], onDuplicate: REPLAY)',
  keyed: '(item: String, key: String): Json @dedupe(idempotencyKey: "key")',
  keyedListed: '(item: String, key: String): Json @dedupe(keys: ["item"], idempotencyKey: "key")',
  brief: '(item: String): Json @dedupe(keys: ["item"], ttlMs: 50, onDuplicate: REPLAY)',
  mutex: '(item: String): Json @dedupe(keys: ["item"], ttlMs: 0)',
  keyedMutex: '(item: String, key: String): Json @dedupe(keys: ["item"], ttlMs: 0, idempotencyKey: "key")',
  forever: '(item: String): Json @dedupe(keys: ["item"], permanent: true)',
  seats: '(item: String, seats: [Int!]!): Json @dedupe(keys: ["seats[]"])',
  book: '(item: String, seats: [Int!]!): Json @dedupe(keys: ["seats[]"], permanent: true)',
  cancel:
    '(item: String, seats: [Int!]!, key: String): Json @dedupe(idempotencyKey: "key", onOutage: PROCEED)',
  pay: '(item: String, card: String, key: String): Json @dedupe(keys: ["item"], permanent: true, idempotencyKey: "key")',
  unguarded: "(item: String): Json",
};

let unguarded: GraphQLSchema | undefined;

function unguardedSchema(directive: string): GraphQLSchema {
  const fields = Object.entries(FIELDS).map(([name, rest]) => name + rest);
  const resolve = (_source, args, context, info) => context.resolve(args, info, context);
  unguarded ??= makeExecutableSchema({
    typeDefs: [directive, `scalar Json  type Query { ok: Boolean }  type Mutation { ${fields.join("\n")} }`],
    resolvers: { Mutation: Object.fromEntries(Object.keys(FIELDS).map((name) => [name, resolve])) },
  });
  return unguarded;
}

/**
 * `resolve(args, info, context)` serves every mutation, unless a call's context brings its own. By default
 * each server has its own store, as if Redis had lost the others' locks: only the ledger is between them.
 */
export function serverOn({ resolve, ...options }) {
  const events = [];
  const dedupe = createDedupe({
    authorize: false,
    store: memoryStore(),
    caller: (context) => context.caller,
    onEvent: (event) => events.push(event),
    maxRunMs: 40_000,
    ...options,
  });
  const schema = dedupe.apply(unguardedSchema(dedupe.typeDefs));
  const execute = (field: string, context = {}) =>
    graphql({
      schema,
      source: `mutation { answer: ${field} }`,
      contextValue: { caller: "ann", resolve, ...context },
    });
  const eventsOf = (type: string) => events.filter((event) => event.type === type);

  return {
    dedupe,
    /** The field's value, or its error's code or else message. */
    async call(field: string, context?: object) {
      const { data, errors } = await execute(field, context);
      return errors ? (errors[0].extensions.code ?? errors[0].message) : data.answer;
    },
    error: async (field: string, context?: object) => (await execute(field, context)).errors?.[0],
    events: eventsOf,
    /** Without the warning that the schema's permanent fields always draw on a memory store. */
    warnings: () =>
      eventsOf("warning")
        .map(({ code }) => code)
        .filter((code) => code !== "PERMANENT_IN_MEMORY"),
  };
}
