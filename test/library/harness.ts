// A guarded schema in this process, with a resolver that the test steers.
import { randomUUID } from "node:crypto";
import { makeExecutableSchema } from "@graphql-tools/schema";
import { buildSchema, graphql } from "graphql";
import { afterAll, beforeAll, onTestFinished, vi } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";
import { redisStore } from "../../src/dedupe/redis.js";
import { startRedis } from "../support/redis.js";

const BASE = "scalar Json  type Query { ok: Boolean }";

/** `resolve(args, info, context)` serves every mutation. By default it answers with the number of the run. */
export function guarded(sdl, { resolve, resolvers, ...options } = {}) {
  const events = [];
  const runs = [];
  const dedupe = createDedupe({
    authorize: false,
    store: memoryStore(),
    caller: (context) => context.caller,
    onEvent: (event) => events.push(event),
    maxRunMs: 20_000,
    ...options,
  });
  onTestFinished(() => dedupe.close());
  const run = (_source, args, context, info) => {
    runs.push(args);
    const steer = context.resolve ?? resolve;
    return steer ? steer(args, info, context) : runs.length;
  };
  const typeDefs = [dedupe.typeDefs, BASE, sdl].join("\n");
  const names = Object.keys(buildSchema(typeDefs).getMutationType()?.getFields() ?? {});
  const Mutation = Object.fromEntries(names.map((name) => [name, run]));
  const schema = dedupe.apply(makeExecutableSchema({ typeDefs, resolvers: { Mutation, ...resolvers } }));

  const execute = (source, context = {}, variableValues = {}) =>
    graphql({ schema, source, variableValues, contextValue: { caller: "ann", ...context } });

  /** The one field's value, or its error's code or else message. */
  async function call(field, context) {
    const { data, errors } = await execute(`mutation { answer: ${field} }`, context);
    return errors ? (errors[0].extensions.code ?? errors[0].message) : data.answer;
  }

  return {
    dedupe,
    schema,
    runs,
    execute,
    call,
    error: async (field, context) => (await execute(`mutation { ${field} }`, context)).errors?.[0],
    events: (...types) => events.filter(({ type }) => types.includes(type)),
    /** Starts a call, and returns once its resolver is running and waits to be ended. */
    async hold(field, context) {
      const entered = deferred();
      const ending = deferred();
      const resolve = (_args, info) => {
        entered.resolve(info);
        return ending.promise;
      };
      const answer = call(field, { ...context, resolve });
      const refused = answer.then((value) => Promise.reject(new Error(`The resolver did not run: ${value}`)));
      const end = (value) => {
        ending.resolve(value);
        return answer;
      };
      onTestFinished(() => void ending.resolve(null));
      return {
        info: await Promise.race([entered.promise, refused]),
        end,
        fail: () => end(new Error("failed")),
      };
    },
  };
}

export function deferred() {
  let resolve = (_value) => {};
  const promise = new Promise((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

/** Stops this process for a while, as a long garbage collection would. */
export function stall(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** Holds the clock that ends a batch or a wait, so that a slow machine changes neither. */
export function stopClock() {
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now());
  onTestFinished(() => clock.mockRestore());
  return { advance: (ms) => clock.mockReturnValue(performance.now() + ms) };
}

/** A Redis for the surrounding suite. Stores made with the same prefix stand for different processes. */
export function useRedis() {
  const redis = {
    server: undefined,
    store: (options) =>
      redisStore(redis.server.connect(), { prefix: randomUUID(), timeoutMs: 10_000, ...options }),
  };
  beforeAll(async () => {
    redis.server = await startRedis();
  });
  afterAll(() => redis.server.stop());
  return redis;
}
