// What `apply` does to a schema, and what it leaves alone.
import { addResolversToSchema, makeExecutableSchema } from "@graphql-tools/schema";
import { MapperKind, mapSchema, printSchemaWithDirectives } from "@graphql-tools/utils";
import {
  buildSchema,
  defaultFieldResolver,
  GraphQLObjectType,
  GraphQLScalarType,
  graphql,
  print,
  printSchema,
  validateSchema,
} from "graphql";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createDedupe, memoryStore } from "../../src/dedupe/index.js";

const ADD = 'type Query { ok: Int }  type Mutation { add(n: Int): Int @dedupe(keys: ["n"]) }';

function setUp(sdl = ADD) {
  const warnings = [];
  const onEvent = (event) => event.type === "warning" && warnings.push(event.code);
  const dedupe = createDedupe({ authorize: false, store: memoryStore(), caller: () => "ann", onEvent });
  onTestFinished(() => dedupe.close());
  return { dedupe, warnings, bare: buildSchema(`${dedupe.typeDefs} ${sdl}`) };
}

/** The answers to the same call, made twice: each a value, or an error's code or else message. */
async function twice(schema, options = {}, field = "add(n: 1)") {
  const call = async () => {
    const { data, errors } = await graphql({ schema, source: `mutation { it: ${field} }`, ...options });
    return errors ? (errors[0].extensions.code ?? errors[0].message) : data.it;
  };
  return [await call(), await call()];
}

const withAdd = (schema, add) => addResolversToSchema({ schema, resolvers: { Mutation: { add } } });

const wrapped = (schema, before) =>
  mapSchema(schema, {
    [MapperKind.MUTATION_ROOT_FIELD]: ({ resolve = defaultFieldResolver, ...field }) => ({
      ...field,
      resolve(...call) {
        before();
        return resolve(...call);
      },
    }),
  });

describe("the copy", () => {
  const CYCLIC = `
    directive @tag(name: String = "x") repeatable on OBJECT | FIELD_DEFINITION
    interface Node { writes: [Mutation!]! }
    interface Named implements Node { writes: [Mutation!]! }
    "A user." type User implements Named & Node @tag { writes: [Mutation!]!  old: Int @deprecated(reason: "Gone") }
    union Found = User | Receipt
    type Receipt { id: ID }
    type Query { ok: Receipt }
    type Mutation { add(n: Int = 3): Receipt @dedupe(keys: ["n"]) @tag(name: "y")  found: Found }
    extend type Mutation @tag { node: Node }`;

  test("differs only in the guarded field's description, and leaves the original unguarded", async () => {
    const { dedupe, bare } = setUp(CYCLIC);
    const before = printSchemaWithDirectives(bare);
    const copy = dedupe.apply(bare);
    expect(validateSchema(copy)).toEqual([]);
    expect(printSchemaWithDirectives(copy).replace(/ +"""\s+Deduplicated.*\s+"""\n/, "")).toBe(before);
    expect(printSchemaWithDirectives(bare)).toBe(before);

    const options = {
      rootValue: { add: { id: 1 }, node: { __typename: "User", writes: [{ add: { id: 2 } }] } },
    };
    expect(await twice(bare, options, "add { id }")).toEqual([{ id: "1" }, { id: "1" }]);
    expect(await twice(copy, options, "node { writes { add { id } } }")).toEqual([
      { writes: [{ add: { id: "2" } }] },
      "DUPLICATE",
    ]);
  });

  test("does not parse a default again", async () => {
    const { dedupe } = setUp();
    const Cents = new GraphQLScalarType({ name: "Cents", parseValue: (value) => value * 100 });
    const schema = makeExecutableSchema({
      typeDefs: [dedupe.typeDefs, "scalar Cents  extend type Mutation { pay(c: Cents = 5): String }", ADD],
      resolvers: { Cents, Mutation: { pay: (_, { c }) => `${c}` } },
    });
    expect(await twice(schema, {}, "pay")).toEqual(["500", "500"]);
    expect(await twice(dedupe.apply(schema), {}, "pay")).toEqual(["500", "500"]);
  });

  test("keeps the types that resolvers close over", async () => {
    const { dedupe, bare } = setUp(CYCLIC);
    const add = (_args, _context, info) => ({ id: `${info.returnType === bare.getType("Receipt")}` });
    expect(await twice(dedupe.apply(bare), { rootValue: { add } }, "add { id }")).toEqual([
      { id: "true" },
      "DUPLICATE",
    ]);
  });

  test("keeps what hosts have put on the schema, its types and its fields", () => {
    const { dedupe, bare } = setUp();
    const parts = (schema) => [schema, schema.getMutationType(), schema.getMutationType().getFields().add];
    const symbol = Symbol("host");
    for (const part of parts(bare)) {
      Object.defineProperty(Object.assign(part, { host: 1 }), symbol, { value: 2 });
      Object.assign(part.extensions, { host: 3, [symbol]: 4 });
    }
    for (const part of parts(dedupe.apply(bare)))
      expect([part.host, part[symbol], part.extensions.host, part.extensions[symbol]]).toEqual([1, 2, 3, 4]);
  });

  test("of a schema that has failed validation fails it too", () => {
    const { dedupe, bare } = setUp(`${ADD} type Empty`);
    expect(validateSchema(bare)).toHaveLength(1);
    expect(validateSchema(dedupe.apply(bare))).toHaveLength(1);
  });
});

test("the work grows in proportion to the schema", () => {
  function typeReads(size) {
    const each = (text) => Array.from({ length: size }, (_, index) => text(index)).join("\n");
    const { dedupe, bare } = setUp(`type Query { t: T0 }
      ${each((i) => `type T${i} { next: T${(i + 1) % size} }  type Ops${i} { run(n: Int): T${i} @dedupe }`)}
      type Mutation { ${each((i) => `m${i}(n: Int): T${i}  ops${i}: Ops${i}`)} }`);
    const getFields = vi.spyOn(GraphQLObjectType.prototype, "getFields");
    dedupe.apply(bare);
    const reads = getFields.mock.calls.length;
    getFields.mockRestore();
    return reads;
  }
  expect(typeReads(40)).toBeLessThanOrEqual(4 * typeReads(10));
});

describe("a second apply", () => {
  test("guards resolvers that were attached after the first", async () => {
    const { dedupe, bare, warnings } = setUp();
    const schema = dedupe.apply(withAdd(dedupe.apply(bare), () => 7));
    expect(await twice(schema)).toEqual([7, "DUPLICATE"]);
    expect(
      schema
        .getMutationType()
        .getFields()
        .add.description.match(/Deduplicated/g),
    ).toHaveLength(1);
    expect(warnings).toEqual([]);
  });

  test("does not make a call its own duplicate when the first guard is still inside", async () => {
    const { dedupe, bare } = setUp();
    const schema = dedupe.apply(wrapped(dedupe.apply(bare), () => {}));
    expect(await twice(schema, { rootValue: { add: () => 7 } })).toEqual([7, "DUPLICATE"]);
  });

  test("warns of a guarded resolver that has been replaced", () => {
    const { dedupe, bare, warnings } = setUp();
    const first = dedupe.apply(withAdd(bare, () => 7));
    dedupe.apply(first);
    expect(warnings).toEqual([]);
    dedupe.apply(withAdd(first, () => 8));
    expect(warnings).toEqual(["RESOLVER_CHANGED"]);
  });

  test("leaves authorisation outside the guard", async () => {
    const { dedupe, bare } = setUp();
    const authorise = vi.fn();
    const schema = dedupe.apply(wrapped(dedupe.apply(withAdd(bare, () => 7)), authorise));
    expect(await twice(schema)).toEqual([7, "DUPLICATE"]);
    expect(authorise).toHaveBeenCalledTimes(2);
  });
});

describe("a field without a resolver", () => {
  test.each([[undefined], [{ other: 1 }]])(
    "fails, and keeps no key, if only the executor's fieldResolver could serve it (root %j)",
    async (rootValue) => {
      const { dedupe, bare } = setUp();
      const error = expect.stringMatching(/^Mutation.add has @dedupe but no resolver.*fieldResolver/);
      expect(await twice(dedupe.apply(bare), { rootValue, fieldResolver: () => 7 })).toEqual([error, error]);
    },
  );

  class Root {
    #value = 7;
    add() {
      return this.#value;
    }
  }

  test.each([
    ["a method", new Root(), 7],
    ["a value", { add: 7 }, 7],
    ["a function that returns nothing", { add() {} }, null],
    ["a Proxy", new Proxy({}, { get: (_, name) => (name === "add" ? () => {} : undefined) }), null],
  ])("is served by %s on the root value", async (_, rootValue, value) => {
    const { dedupe, bare } = setUp();
    expect(await twice(dedupe.apply(bare), { rootValue })).toEqual([value, "DUPLICATE"]);
  });
});

describe("hideDefinition", () => {
  const hideDefinition = true;

  test("leaves no trace of the directive, and the field guarded", async () => {
    const { dedupe, bare } = setUp();
    const schema = dedupe.apply(bare, { hideDefinition });
    expect(printSchemaWithDirectives(schema)).not.toMatch(/dedupe/i);
    expect(print(schema.getMutationType().astNode)).not.toMatch(/dedupe/i);
    expect(print(bare.getMutationType().astNode)).toMatch(/@dedupe/);
    expect(await twice(schema, { rootValue: { add: 7 } })).toEqual([7, "DUPLICATE"]);
  });

  test("keeps an enum that the schema itself uses", () => {
    const { dedupe, bare } = setUp(`${ADD} extend type Query { find(match: DedupeMatch): Int }`);
    expect(printSchema(dedupe.apply(bare, { hideDefinition })).match(/enum \w+/g)).toEqual([
      "enum DedupeMatch",
    ]);
  });

  test("cleans the SDL that a subgraph gives its gateway", async () => {
    const { dedupe, bare } = setUp(
      `${ADD} type _Service { sdl: String }  extend type Query { _service: _Service }`,
    );
    const { data } = await graphql({
      schema: dedupe.apply(bare, { hideDefinition }),
      source: "{ _service { sdl } }",
      rootValue: { _service: { sdl: dedupe.typeDefs + ADD } },
    });
    expect(data._service.sdl).toBe("type Query {\n  ok: Int\n}\n\ntype Mutation {\n  add(n: Int): Int\n}");
  });

  test("does not hide the rule from a later apply", async () => {
    const { dedupe, bare } = setUp();
    const schema = dedupe.apply(withAdd(dedupe.apply(bare, { hideDefinition }), () => 7));
    expect(await twice(schema)).toEqual([7, "DUPLICATE"]);
  });

  test("must be spelt right", () => {
    const { dedupe, bare } = setUp();
    expect(() => dedupe.apply(bare, { hideDefinitions: true })).toThrow('Did you mean "hideDefinition"?');
  });
});

test("a schema with an older definition of the directive has the same keys", async () => {
  const digestWith = (edit) => {
    const { dedupe } = setUp();
    dedupe.apply(buildSchema(edit(dedupe.typeDefs) + ADD));
    return dedupe.inspect("Mutation.add", { n: 1 });
  };
  const older = (typeDefs) => typeDefs.replace(/ +".*"\n +ignore: .*\n/, "");
  expect(older(setUp().dedupe.typeDefs)).not.toContain("ignore:");
  expect(await digestWith(older)).toEqual(await digestWith((typeDefs) => typeDefs));
});
