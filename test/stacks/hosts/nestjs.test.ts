// /nestjs as an ES module, in the ways that a Nest app can be put together. setups.test.ts has the whole app.
import "reflect-metadata";
import { join } from "node:path";
import { ApolloDriver, ApolloFederationDriver } from "@nestjs/apollo";
import { Controller, Get, Inject, Injectable, Module, Scope, UseInterceptors } from "@nestjs/common";
import { APP_FILTER, APP_INTERCEPTOR, NestFactory } from "@nestjs/core";
import {
  Args,
  Field,
  GraphQLModule,
  Info,
  InputType,
  Mutation,
  ObjectType,
  Query,
  ResolveField,
  Resolver,
} from "@nestjs/graphql";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { of } from "rxjs";
import { expect, onTestFinished, test, vi } from "vitest";
import { assertWritesOnce } from "../../../src/dedupe/testing.js";
import { graphql } from "../../support/client.js";
import { LOOPBACK } from "../../support/ports.js";
import { projectWithInstalledCore } from "./installed-core.js";

const project = projectWithInstalledCore({
  "entry.js": 'export * from "@graphql-dedupe/core"; export * from "@graphql-dedupe/core/nestjs";',
});
const { claimOf, createDedupe, Dedupe, DedupeInterceptor, DedupeModule, DedupeService, memoryStore } =
  await import(join(project, "entry.js"));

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

async function start(
  providers: unknown[],
  { imports = [], controllers = [Rest], ...options } = {},
  prepare = (_app) => {},
) {
  @Module({
    imports: [GraphQLModule.forRoot({ driver: ApolloDriver, autoSchemaFile: true, ...options }), ...imports],
    controllers,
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
  return {
    app,
    url,
    call,
    invite,
    threeInvites: async () => [await invite(), await invite(), await invite("b")],
  };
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
  await expect(start([invites(byEmail()), global], withSdl(""))).rejects.toThrow("in the SDL");
  const decorated = await start([invites(byEmail()), global], withSdl("other: Int @dedupe(keys: [])"));
  expect(await decorated.invite()).toContain("write @dedupe in the SDL");
  const declared = await start([invites(), global], withSdl('@dedupe(keys: ["email"])'));
  expect(await declared.threeInvites()).toEqual(GUARDED);
});

test("apply guards @Dedupe, and together with the interceptor is refused", async () => {
  const { dedupe, warnings, global } = newDedupe();
  const options = { transformSchema: (schema) => dedupe.apply(schema) };
  expect(await (await start([invites(byEmail())], options)).threeInvites()).toEqual(GUARDED);
  expect(warnings).toEqual([]);
  expect(await (await start([invites(byEmail()), global], options)).invite("c")).toContain(
    "skip authorisation",
  );
});

function newModule(options = {}) {
  const warnings: string[] = [];
  const onEvent = ({ type, code, message }) => type === "warning" && warnings.push(`${code} ${message}`);
  const imports = [DedupeModule.forRoot({ store: memoryStore(), caller: () => "ada", onEvent, ...options })];
  return { imports, warnings };
}

const BY_EMAIL = { "Mutation.invite": { keys: ["email"] } };

test("DedupeModule guards @Dedupe and rules, and stops the start for a mistake in either", async () => {
  const decorated = newModule();
  expect(await (await start([invites(byEmail())], { imports: decorated.imports })).threeInvites()).toEqual(
    GUARDED,
  );
  const ruled = newModule({ rules: BY_EMAIL });
  expect(await (await start([invites()], { imports: ruled.imports })).threeInvites()).toEqual(GUARDED);
  expect([...decorated.warnings, ...ruled.warnings]).toEqual([]);
  const { imports } = newModule({ rules: { "Mutation.invte": {} } });
  await expect(start([invites()], { imports })).rejects.toThrow('Did you mean "Mutation.invite"?');
});

test("rules hold under a bare interceptor, where a mistake in them stops mutations and no query", async () => {
  const { global, warnings } = newDedupe({ rules: BY_EMAIL });
  expect(await (await start([invites(), global])).threeInvites()).toEqual(GUARDED);
  expect(warnings).toEqual([]);
  const { invite, url } = await start([invites(), newDedupe({ rules: { "Mutation.invte": {} } }).global]);
  expect(await invite()).toContain('Did you mean "Mutation.invite"?');
  expect((await graphql(`${url}/graphql`, "{ ok }")).data).toEqual({ ok: true });
});

test("forRootAsync takes other providers, any module can inject DedupeService, and shutdown closes it", async () => {
  @Module({ providers: [{ provide: "rules", useValue: BY_EMAIL }], exports: ["rules"] })
  class Config {}
  @Injectable()
  class Support {
    constructor(@Inject(DedupeService) readonly dedupe) {}
  }
  @Module({ providers: [Support] })
  class Feature {}
  const useFactory = async (rules) => ({ store: memoryStore(), rules });
  const imports = [DedupeModule.forRootAsync({ imports: [Config], inject: ["rules"], useFactory }), Feature];
  const { app, invite } = await start([invites()], { imports });
  const { dedupe } = app.get(Support);
  await dedupe.remember("Mutation.invite", { email: "a" });
  expect(await invite()).toBe("DUPLICATE");
  const close = vi.spyOn(dedupe, "close");
  await app.close();
  expect(close).toHaveResolved();
  expect(() => DedupeModule.forRootAsync({ store: memoryStore() })).toThrow('unknown option "store"');
});

test("DedupeModule keeps rejections out of Nest's error log, and leaves other errors in it", async () => {
  const logged = [];
  const logger = { log() {}, warn() {}, error: (error) => logged.push(error.message) };
  const authorize = (_context, info) => info.fieldNodes[0].arguments[0].value.value !== "stranger";
  const { imports } = newModule({ rules: BY_EMAIL, authorize });
  const { threeInvites, invite } = await start([invites()], { imports }, (app) => app.useLogger(logger));
  expect(await threeInvites()).toEqual(GUARDED);
  expect(logged).toEqual([]);
  expect([await invite("stranger")]).toEqual(logged);
});

test("@Dedupe on a REST route or a service stops the start, and names dedupe.run", async () => {
  @Controller()
  class Orders {
    @Get("order")
    @Dedupe()
    order() {}
  }
  @Injectable()
  class Billing {
    @Dedupe()
    charge() {}
  }
  await expect(start([Billing, newDedupe().global], { controllers: [Orders] })).rejects.toThrow(
    /Billing.charge has @Dedupe, but is not a GraphQL resolver.*\nOrders.order has @Dedupe.*dedupe.run/,
  );
});

const SCHEMA_FIRST = `type Query { ok: Boolean } type Mutation { invite(email: String): Int @dedupe(keys: ["email"]) }`;

test.each([
  ["DedupeModule", true],
  ["check in transformSchema", false],
])("with %s, a resolver of the resolvers option is reported, and a class's is not", async (_, asModule) => {
  async function warningsFor(providers, resolvers) {
    const { dedupe, global, warnings } = newDedupe();
    const module = newModule();
    const options = { autoSchemaFile: false, typeDefs: dedupe.typeDefs + SCHEMA_FIRST, resolvers };
    const transformSchema = (schema) => dedupe.check(schema) ?? schema;
    if (asModule) await start(providers, { ...options, imports: module.imports });
    else await start([...providers, global], { ...options, transformSchema });
    return [...warnings, ...module.warnings];
  }
  const resolvers = { Mutation: { invite: () => 1 } };
  const reported = [expect.stringMatching(/^FIELD_NOT_GUARDED/)];
  expect(await warningsFor([], resolvers)).toEqual(reported);
  expect(await warningsFor([invites()], resolvers)).toEqual(reported);
  expect(await warningsFor([invites()], undefined)).toEqual([]);
});

test("check reports a schema-first app whose interceptor was forgotten", async () => {
  const onEvent = vi.fn();
  const dedupe = createDedupe({ store: memoryStore(), onEvent });
  const transformSchema = (schema) => dedupe.check(schema) ?? schema;
  await start([invites()], {
    autoSchemaFile: false,
    typeDefs: dedupe.typeDefs + SCHEMA_FIRST,
    transformSchema,
  });
  expect(onEvent.mock.calls).toMatchObject([
    [{ code: "FIELD_NOT_GUARDED", message: expect.stringContaining("Import DedupeModule") }],
  ]);
});

test("a field resolver is guarded with fieldResolverEnhancers, and stops the start without", async () => {
  function namespace(decorator: MethodDecorator) {
    let runs = 0;
    @Resolver(() => Team)
    class Teams {
      @Mutation(() => Team)
      team() {
        return {};
      }
      @ResolveField(() => Number, { nullable: true })
      @decorator
      invite(@Args("email") _email: string) {
        return ++runs;
      }
    }
    return Teams;
  }
  @ObjectType()
  class Team {}

  const ruled = newModule({ rules: { "Team.invite": { keys: ["email"] } } });
  await expect(start([namespace(() => {})], { imports: ruled.imports })).rejects.toThrow(
    /Team.invite: .*fieldResolverEnhancers/,
  );

  const Teams = namespace(byEmail());
  await expect(start([Teams, newDedupe().global])).rejects.toThrow(
    /Teams.invite has @Dedupe.*fieldResolverEnhancers/,
  );
  const { global, warnings } = newDedupe();
  const { call } = await start([Teams, global], { fieldResolverEnhancers: ["interceptors"] });
  const invite = () => call('team { invite(email: "a") }');
  expect([await invite(), await invite()]).toEqual([{ invite: 1 }, "DUPLICATE"]);
  expect(warnings).toEqual([]);
});

test("@Dedupe takes a header's key with no argument for it, and can require one", async () => {
  const { imports } = newModule({ idempotencyKey: ({ req }) => req.headers["idempotency-key"] });
  const { url, invite } = await start([invites(Dedupe({ idempotency: "REQUIRED" }))], { imports });
  async function underKey(key: string) {
    const headers = { "idempotency-key": key };
    return (await graphql(`${url}/graphql`, 'mutation { invite(email: "a") }', {}, { headers })).data?.invite;
  }
  expect([await underKey("a"), await underKey("b"), await underKey("a")]).toEqual([1, 2, 1]);
  expect(await invite()).toBe("IDEMPOTENCY_KEY_REQUIRED");
});

test("a REST route meets the mutation's keys through DedupeService, and its rejection reaches the app's own filter", async () => {
  @Controller()
  class Invitations {
    constructor(@Inject(DedupeService) readonly dedupe) {}
    @Get("invite")
    invite() {
      return this.dedupe.run("Mutation.invite", { email: "a" }, {}, () => 0);
    }
  }
  const filter = {
    catch: (error, host) => host.switchToHttp().getResponse().status(409).send(error.extensions.code),
  };
  const options = { imports: newModule({ rules: BY_EMAIL }).imports, controllers: [Invitations] };
  const { url, invite } = await start([invites(), { provide: APP_FILTER, useValue: filter }], options);
  expect(await invite()).toBe(1);
  const response = await fetch(`${url}/invite`);
  expect([response.status, await response.text()]).toEqual([409, "DUPLICATE"]);
});

test("assertWritesOnce takes the DedupeService", async () => {
  const Invites = invites(byEmail());
  const { app, invite } = await start([Invites], {
    imports: [DedupeModule.forRoot({ store: memoryStore() })],
  });
  const options = { dedupe: app.get(DedupeService), send: (n) => invite(`${n}`), count: Invites.runs };
  await assertWritesOnce({ ...options, scenarios: ["distinct", "race", "retry"] });
  await expect(assertWritesOnce(options)).rejects.toThrow("Mutation.invite has no database guard");
});
