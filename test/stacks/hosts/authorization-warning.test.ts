// `apply` warns where it can tell that replays would skip the host's authorisation.
import "reflect-metadata";
import { NestFactory } from "@nestjs/core";
import * as Nest from "@nestjs/graphql";
import SchemaBuilder from "@pothos/core";
import ScopeAuth from "@pothos/plugin-scope-auth";
import { buildSchema } from "graphql";
import * as TypeGraphql from "type-graphql";
import { expect, onTestFinished, test } from "vitest";
import { createDedupe, memoryStore } from "../../../src/dedupe/index.js";

const extensions = { directives: { dedupe: { keys: [] } } };

function warningsOf(schema, via = "apply", options = {}): string[] {
  const warnings: string[] = [];
  const onEvent = ({ code, message }) => warnings.push(`${code} ${message.split(" is ")[0]}`);
  const dedupe = createDedupe({ store: memoryStore(), onEvent, ...options });
  onTestFinished(() => dedupe.close());
  dedupe[via](schema);
  return warnings;
}

function pothos(onType?: object, onField?: object) {
  const builder = new SchemaBuilder({
    plugins: [ScopeAuth],
    scopeAuth: { authScopes: () => ({ staff: true }) },
  });
  builder.queryType({ fields: (t) => ({ ok: t.boolean({ resolve: () => true }) }) });
  builder.mutationType({
    authScopes: onType,
    fields: (t) => ({ reset: t.boolean({ authScopes: onField, extensions, resolve: () => true }) }),
  });
  return builder.toSchema();
}

test("Pothos: scopes on the field or on its type", () => {
  const warned = ["AUTHORIZATION_SKIPPED Mutation.reset (Pothos's authScopes)"];
  expect(warningsOf(pothos(undefined, { staff: true }))).toEqual(warned);
  expect(warningsOf(pothos({ staff: true }))).toEqual(warned);
  expect(warningsOf(pothos())).toEqual([]);
});

test("no warning with the authorize option, from check, or for a plain schema", () => {
  expect(warningsOf(pothos({ staff: true }), "apply", { authorize() {} })).toEqual([]);
  expect(warningsOf(pothos({ staff: true }), "check")).toEqual([]);
  const plain = "type Query { ok: Int } type Mutation { reset: Int @dedupe(keys: []) }";
  expect(warningsOf(buildSchema(plain, { assumeValidSDL: true }))).toEqual([]);
});

test("TypeGraphQL: @Authorized on the method or on its class", () => {
  const { Authorized, Directive, Mutation, Query, Resolver } = TypeGraphql;
  @Resolver()
  class Mixed {
    @Query(() => Boolean)
    ok() {}
    @Mutation(() => Boolean)
    @Directive("@dedupe(keys: [])")
    open() {}
    @Authorized()
    @Mutation(() => Boolean, { name: "renamed" })
    @Directive("@dedupe(keys: [])")
    closed() {}
  }
  @Authorized("staff")
  @Resolver()
  class Staff {
    @Mutation(() => Boolean)
    @Directive("@dedupe(keys: [])")
    purge() {}
  }
  expect(
    warningsOf(TypeGraphql.buildSchemaSync({ resolvers: [Mixed, Staff], authChecker: () => true })),
  ).toEqual([
    "AUTHORIZATION_SKIPPED Mutation.renamed (TypeGraphQL's @Authorized)",
    "AUTHORIZATION_SKIPPED Mutation.purge (TypeGraphQL's @Authorized)",
  ]);
});

test("NestJS: any code-first field, since a global guard leaves no trace", async () => {
  @Nest.Resolver()
  class Invites {
    @Nest.Query(() => Boolean)
    ok() {}
    @Nest.Mutation(() => Boolean)
    @Nest.Directive("@dedupe(keys: [])")
    invite() {}
  }
  const app = await NestFactory.createApplicationContext(Nest.GraphQLSchemaBuilderModule, { logger: false });
  onTestFinished(() => app.close());
  const schema = await app.get(Nest.GraphQLSchemaFactory).create([Invites]);
  expect(warningsOf(schema)).toEqual(["AUTHORIZATION_SKIPPED Mutation.invite (NestJS guards)"]);
});
