import type { UnfinishedAttempt } from "../../../src/dedupe/types.js";
import { GRACE_MS } from "../model/limits.js";
import type { Charge, Provider } from "../model/provider.js";
import type { Server } from "../model/server.js";
import { Refusal, type World } from "../model/world.js";
import { PATIENT_MS } from "./client.js";

/** Settles unfinished attempts by the provider's records, from a process of their own. */
export class Operator {
  readonly #world: World;
  readonly #provider: Provider;
  /** By step key, the attempts that the operator has asked to abandon. */
  readonly #abandoning = new Map<string, string>();
  #server: Server | undefined;

  constructor(world: World, provider: Provider) {
    this.#world = world;
    this.#provider = provider;
  }

  async list(): Promise<UnfinishedAttempt[]> {
    return (await this.#ask((server) => server.dedupe.unfinished())).value ?? [];
  }

  /** Records each outcome that the provider has, and abandons each attempt that has moved no money. */
  async settle(attempts: readonly UnfinishedAttempt[]): Promise<void> {
    const { log } = this.#world;
    for (const { id, steps } of attempts) {
      const [{ name, key, done }] = steps;
      const outcome = this.#provider.outcomeOf(key);
      if (outcome && !done) {
        log?.(`the operator resolves a step as ${JSON.stringify(outcome)}`);
        await this.#ask(({ dedupe }) => dedupe.resolveStep(id, name, outcome).catch(allowOvertaken));
      }
      if (outcome?.declined === false) continue;
      this.#abandoning.set(key, id);
      const { value, code } = await this.#ask(({ dedupe }) => dedupe.abandon(id));
      log?.(`the operator's abandon gives ${code ?? value}`);
    }
  }

  /**
   * The one exception that the manual states: the operator found no charge and abandoned the attempt, and a try
   * charged more than the grace after it began its step.
   */
  isStatedException(charge: Charge): boolean {
    const ended = this.#world.endedAttempts.get(this.#abandoning.get(charge.key) ?? "");
    return ended?.server.name === "operator" && charge.at - charge.stepAt > GRACE_MS;
  }

  #ask<T>(action: (server: Server) => Promise<T>) {
    if (this.#server?.dead !== false) this.#server = this.#world.newServer("operator");
    const server = this.#server;
    return this.#world.ask(server, PATIENT_MS, () => action(server));
  }
}

/** For `resolveStep`: a try may have ended the attempt, or stored a value, since it was listed. */
export function allowOvertaken(error: Error): never {
  throw /no attempt with the id|has another value/.test(error.message) ? new Refusal("OVERTAKEN") : error;
}
