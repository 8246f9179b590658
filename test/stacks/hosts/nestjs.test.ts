// /nestjs as an ES module, in the ways that a Nest app can be put together. setups.test.ts has the whole app.
import "reflect-metadata";
import { join } from "node:path";
import { ApolloDriver, ApolloFederationDriver } from "@nestjs/apollo";
import { Controller, Get, Injectable, Module, Scope, UseInterceptors } from "@nestjs/common";
import { APP_INTERCEPTOR, NestFactory } from "@nestjs/core";
import { Args, Field, GraphQLModule, Info, InputType, Mutation, Query, Resolver } from "@nestjs/graphql";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { of } from "rxjs";
import { expect, onTestFinished, test } from "vitest";
import { graphql } from "../../support/client.js";
import { LOOPBACK } from "../../support/ports.js";
import { projectWithInstalledCore } from "./installed-core.js";

const project = projectWithInstalledCore({
  "entry.js": 'export * from "@graphql-dedupe/core"; export * from "@graphql-dedupe/core/nestjs";',
});
const { claimOf, createDedupe, Dedupe, DedupeInterceptor, memoryStore } = await import(
  join(project, "entry.js")
);

@Resolver()
class Queries {
  @Query(() => Boolean)
  ok() {
    return true;
  }
}

@Controller()
class Rest {
  @Get("ping")
  ping() {
    return "pong";
  }
}

function newDedupe(options = {}) {
  const warnings: string[] = [];
  const onEvent = (event) => event.type === "warning" && warnings.push(event.code);
  const dedupe = createDedupe({ store: memoryStore(), caller: () => "ada", onEvent, ...options });
  onTestFinished(() => dedupe.close());
  return { dedupe, warnings, global: { provide: APP_INTERCEPTOR, useValue: DedupeInterceptor(dedupe) } };
}

/** A resolver class whose `invite` has these decorators, the innermost first, and counts its runs. */
function invites(...decorators: MethodDecorator[]) {
  let runs = 0;
  const decorated: MethodDecorator = (...method) => {
    for (const decorator of decorators) decorator(...method);
  };
  @Resolver()
  class Invites {
    @Mutation(() => Number, { nullable: true })
    @decorated
    invite(@Args("email") _email: string) {
      return ++runs;
    }
  }
  return Object.assign(Invites, { runs: () => runs });
}

async function start(providers: unknown[], options = {}, prepare = (_app) => {}) {
  @Module({
    imports: [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true, ...options })],
    controllers: [Rest],
    providers: [Queries, ...providers],
  })
  class App {}
  const app = await NestFactory.create(App, new FastifyAdapter(), { logger: false, abortOnError: false });
  onTestFinished(() => app.close());
  prepare(app);
  await app.listen(0, LOOPBACK);
  const url = await app.getUrl();
  async function call(field: string, variables?: object, declared = "") {
    const { data, errors } = await graphql(
      `${url}/graphql`,
      `mutation ${declared} { value: ${field} }`,
      variables,
    );
    if (!errors) return data?.value;
    return errors[0].extensions.code === "INTERNAL_SERVER_ERROR"
      ? errors[0].message
      : errors[0].extensions.code;
  }
  const invite = (email = "a") => call(`invite(email: "${email}")`);
  return { url, call, invite, threeInvites: async () => [await invite(), await invite(), await invite("b")] };
}

const byEmail = () => Dedupe({ keys: ["email"] });
const GUARDED = [1, "DUPLICATE", 2];

test("a global interceptor guards @Dedupe, and leaves queries and REST alone", async () => {
  const { global, warnings } = newDedupe();
  const { url, threeInvites } = await start([invites(byEmail()), global]);
  expect(await threeInvites()).toEqual(GUARDED);
  expect((await graphql(`${url}/graphql`, "{ ok }")).data).toEqual({ ok: true });
  expect(await (await fetch(`${url}/ping`)).text()).toBe("pong");
  expect(warnings).toEqual([]);
});

test.each([
  ["above @Dedupe", (use) => [byEmail(), use]],
  ["below @Dedupe", (use) => [use, byEmail()]],
])("the interceptor works on the method, %s", async (_, ordered) => {
  const use = UseInterceptors(DedupeInterceptor(newDedupe().dedupe));
  expect(await (await start([invites(...ordered(use))])).threeInvites()).toEqual(GUARDED);
});

test("a call that meets the interceptor twice is not its own duplicate", async () => {
  const { dedupe, global } = newDedupe();
  const { threeInvites } = await start([
    invites(byEmail(), UseInterceptors(DedupeInterceptor(dedupe))),
    global,
  ]);
  expect(await threeInvites()).toEqual(GUARDED);
});

test("@Dedupe with no interceptor refuses its calls, and says what to add", async () => {
  const Invites = invites(byEmail());
  expect(await (await start([Invites])).invite()).toMatch(/nothing guards it.*DedupeInterceptor/);
  expect(Invites.runs()).toBe(0);
});

test("a mistake in @Dedupe stops the start", async () => {
  const { dedupe, global } = newDedupe();
  const mistaken = () => invites(Dedupe({ keys: ["emial"] }));
  await expect(start([mistaken(), global])).rejects.toThrow(/Mutation\.invite.*emial/s);
  await expect(
    start([mistaken()], {}, (app) => app.useGlobalInterceptors(DedupeInterceptor(dedupe))),
  ).rejects.toThrow(/Mutation\.invite.*emial/s);
  expect(() => invites(byEmail(), byEmail())).toThrow("more than once");
  expect(() => DedupeInterceptor({ store: memoryStore() })).toThrow("createDedupe");
});

test("remember and inspect know the fields before the first call", async () => {
  const { dedupe, global } = newDedupe();
  const { invite } = await start([invites(byEmail()), global]);
  await dedupe.remember("Mutation.invite", { email: "a" });
  expect(await invite()).toBe("DUPLICATE");
});

test("a key finds an input field that Nest renames, in a request-scoped resolver that returns an Observable", async () => {
  @InputType()
  class Guest {
    @Field(() => String, { name: "email" })
    address: string;
  }
  @Resolver()
  @Injectable({ scope: Scope.REQUEST })
  class Guests {
    @Mutation(() => String, { nullable: true })
    @Dedupe({ keys: ["guest.email"] })
    add(@Args("guest") guest: Guest, @Info() info) {
      return of(`${guest.address} ${claimOf(info).signal.aborted}`);
    }
  }
  const { call } = await start([Guests, newDedupe().global]);
  const add = (email: string) => call("add(guest: $guest)", { guest: { email } }, "($guest: Guest!)");
  expect([await add("a"), await add("b"), await call('add(guest: { email: "a" })')]).toEqual([
    "a false",
    "b false",
    "DUPLICATE",
  ]);
});

test("a code-first subgraph is guarded, and serves nothing of ours", async () => {
  const options = { driver: ApolloFederationDriver, autoSchemaFile: { federation: 2 } };
  const { url, threeInvites } = await start([invites(byEmail()), newDedupe().global], options);
  expect(await threeInvites()).toEqual(GUARDED);
  const { sdl } = (await graphql(`${url}/graphql`, "{ _service { sdl } }")).data._service;
  expect(sdl).toContain("invite(");
  expect(sdl).not.toMatch(/dedupe/i);
});

test("a schema-first app is guarded by @dedupe in its SDL, and told that the decorator has no effect", async () => {
  const { dedupe, global } = newDedupe();
  const withSdl = (directive: string) => ({
    autoSchemaFile: false,
    typeDefs: `${dedupe.typeDefs} type Query { ok: Boolean } type Mutation { invite(email: String): Int ${directive} }`,
  });
  const decorated = await start([invites(byEmail()), global], withSdl(""));
  expect(await decorated.invite()).toContain("write @dedupe in the SDL");
  const declared = await start([invites(), global], withSdl('@dedupe(keys: ["email"])'));
  expect(await declared.threeInvites()).toEqual(GUARDED);
});

test("apply guards @Dedupe with a warning, and together with the interceptor is refused", async () => {
  const { dedupe, warnings, global } = newDedupe();
  const options = { transformSchema: (schema) => dedupe.apply(schema) };
  expect(await (await start([invites(byEmail())], options)).threeInvites()).toEqual(GUARDED);
  expect(warnings).toEqual(["AUTHORIZATION_SKIPPED"]);
  expect(await (await start([invites(byEmail()), global], options)).invite("c")).toContain(
    "skip authorisation",
  );
});
