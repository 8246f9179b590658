import type { GraphQLResolveInfo } from "graphql";
import { isRejection } from "../../../src/dedupe/rejections.js";
import type { Mode } from "../../../src/dedupe/types.js";
import type { App } from "./app.js";
import { type Answer, Call, type Forgetting, type Request, type Row } from "./call.js";
import { type SimulatedTransaction, Sweeps } from "./database.js";
import { Faults } from "./faults.js";
import { ConnectionError, Network } from "./network.js";
import { Random } from "./random.js";
import { Actor, Scheduler } from "./scheduler.js";
import { Server } from "./server.js";
import { SharedStore } from "./store.js";
import { Tables } from "./tables.js";

/** An error that a scenario throws on purpose. */
export class Refusal extends Error {}

export interface Violation {
  readonly promise: string;
  readonly detail: string;
}

const MIXES_OF_MODES: readonly (readonly Mode[])[] = [
  ["observe"],
  ["observe", "enforce"],
  ["off", "enforce"],
  ["off", "observe", "enforce"],
];

/** Everything in one schedule. */
export class World {
  readonly random: Random;
  readonly scheduler: Scheduler;
  readonly network: Network;
  readonly faults: Faults;
  readonly store = new SharedStore(this);
  readonly tables = new Tables(this);
  readonly sweeps = new Sweeps(this);
  /** The actor of the scenario's own code. Nothing pauses it. */
  readonly clients = new Actor("clients");
  /** MySQL waits for a locked attempt, and PostgreSQL refuses at once. */
  readonly waitsForAttempts: boolean;
  readonly calls: Call[] = [];
  readonly forgettings: Forgetting[] = [];
  readonly endedAttempts = new Map<string, { server: Server; at: number }>();
  readonly history: { at: number; text: string }[] = [];
  /** Undefined unless a history is wanted, so that `log?.(...)` builds no text. */
  readonly log: ((text: string) => void) | undefined;
  violation: Violation | undefined;
  /** The scenario sets it first. */
  app!: App;
  /** Each call gets one of these, as while a change of mode reaches the servers one by one. */
  modes: readonly Mode[] = ["enforce"];
  readonly #callsByInfo = new Map<GraphQLResolveInfo, Call>();
  readonly #servers: (Server | undefined)[];
  #started = 0;

  constructor(seed: number, keepsHistory: boolean) {
    this.random = new Random(seed);
    this.scheduler = new Scheduler(this.random);
    this.scheduler.current = this.clients;
    this.network = new Network(this);
    this.faults = new Faults(this);
    this.waitsForAttempts = this.random.chance(0.5);
    this.#servers = new Array(this.random.pick([2, 2, 3]));
    this.log = keepsHistory ? (text) => this.history.push({ at: this.scheduler.now(), text }) : undefined;
  }

  /** Only the first broken promise is reported. */
  fail(promise: string, detail: string): void {
    this.violation ??= { promise, detail };
  }

  /** In one schedule of four, the calls come under a mix of modes. */
  maybeMixModes(): void {
    if (this.random.chance(0.25)) this.modes = this.random.pick(MIXES_OF_MODES);
  }

  callOf(info: GraphQLResolveInfo): Call | undefined {
    return this.#callsByInfo.get(info);
  }

  newServer(name = String.fromCharCode(65 + this.#started++)): Server {
    return new Server(this, name);
  }

  /** Any server, paused or not. A new one takes the place of one that has died. */
  anyServer(): Server {
    const index = Math.floor(this.random.next() * this.#servers.length);
    if (this.#servers[index]?.dead !== false) this.#servers[index] = this.newServer();
    return this.#servers[index] as Server;
  }

  /** Runs `action` on the server. The client stops waiting after `patienceMs`, and the server goes on. */
  ask<T>(server: Server, patienceMs: number, action: () => Promise<T>): Promise<Answer<T>> {
    return new Promise((resolve) => {
      const timeout = this.scheduler.after(patienceMs, this.clients, () => resolve({ code: "TIMEOUT" }));
      const answer = (outcome: Answer<T>): void =>
        this.network.send(this.clients, () => {
          timeout.cancelled = true;
          resolve(outcome);
        });
      this.network.send(server, () => {
        action().then(
          (value) => answer({ value }),
          (error) => answer({ code: this.#codeOf(error) }),
        );
      });
    });
  }

  /** Sends one try of a request to any server. */
  send(request: Request, patienceMs: number): Promise<Answer> {
    const call = new Call(this.calls.length + 1, this.anyServer(), request, this.random.pick(this.modes));
    this.calls.push(call);
    return this.ask(call.server, patienceMs, () => this.#serve(call));
  }

  /** The scenario's write, inside `once`. It takes effect if the transaction commits. */
  insert(tx: SimulatedTransaction, call: Call, row: Row, onCommit?: () => void): Promise<Row> {
    call.writingAt = this.scheduler.now();
    const commit = (): void => {
      this.wrote(call, row);
      onCommit?.();
    };
    const insert = (): Row => {
      tx.session.onCommit.push(commit);
      return { ...row };
    };
    return tx.statement("insert", () => [], insert);
  }

  wrote(call: Call, row: Row): void {
    this.log?.(`${call} has written`);
    call.wroteAt = this.scheduler.now();
    call.row = row;
  }

  async #serve(call: Call): Promise<Row> {
    const { scheduler, log } = this;
    const { server, request } = call;
    const resolve = async (_source, _args, _context, info): Promise<unknown> => {
      log?.(`${call} enters the resolver`);
      call.enteredAt = scheduler.now();
      try {
        const value = await request.resolve(call, info);
        call.returned = true;
        return value;
      } finally {
        call.leftAt = scheduler.now();
      }
    };
    log?.(
      `${call} reaches ${server.name} under ${call.mode}: ${request.field} ${JSON.stringify(request.args)}`,
    );
    call.startedAt = scheduler.now();
    try {
      const info = { ...this.app.infos.get(request.field) } as never;
      this.#callsByInfo.set(info, call);
      const value = (await server.dedupe.middleware(resolve, undefined, request.args, call, info)) as Row;
      call.answer = { value };
      return value;
    } catch (error) {
      call.answer = { code: this.#codeOf(error) };
      throw error;
    } finally {
      call.answeredAt = scheduler.now();
      log?.(`${call} answers ${call.answer?.code ?? JSON.stringify(call.answer?.value)}`);
    }
  }

  #codeOf(error: unknown): string {
    if (isRejection(error)) return error.code;
    if (error instanceof Refusal) return error.message;
    if (!(error instanceof ConnectionError) && (error as { code?: string }).code !== "55P03")
      this.fail("no error but those of the faults", String(error));
    return "ERROR";
  }
}
