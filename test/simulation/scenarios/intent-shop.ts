// The recipe of docs/guides/payments.md, with two branches more: a try may pay from credit, with no step at all,
// or take a step that other tries do not.
import type { GraphQLResolveInfo } from "graphql";
import { claimOf } from "../../../src/dedupe/index.js";
import type { Call, Row } from "../model/call.js";
import type { SimulatedTransaction } from "../model/database.js";
import type { Intent, IntentProvider } from "../model/intent-provider.js";
import type { Server } from "../model/server.js";
import { Refusal, type World } from "../model/world.js";
import { allowOvertaken } from "./operator.js";

/** The `charge` of a row that was paid from credit. */
export const CREDIT = 0;

/** A customer's call, or a try that `resume` runs. */
interface Try {
  readonly id: number;
  readonly server: Server;
  readonly info: GraphQLResolveInfo;
  readonly name: string;
  /** False if its mode lets it write without the ledger's word. */
  readonly isJudged: boolean;
}

export type Finisher = "the webhook" | "the job" | "the operator";

export class IntentShop {
  readonly payments: { row: Row; at: number; isJudged: boolean }[] = [];
  /** By intent, the idempotency keys of the calls whose step gave it. */
  readonly keysOf = new Map<number, Set<unknown>>();
  /** How often the order turns out to be impossible, inside `once`. */
  #failureRate: number;
  readonly #world: World;
  readonly #provider: IntentProvider;
  #extraStepRate: number;
  #resumes = 0;

  constructor(world: World, provider: IntentProvider) {
    this.#world = world;
    this.#provider = provider;
    this.#failureRate = world.random.pick([0, 0, 0.5]);
    this.#extraStepRate = world.random.pick([0, 0, 0.4]);
  }

  /** From now on, every order is possible, and no try takes the extra step. */
  behave(): void {
    this.#failureRate = 0;
    this.#extraStepRate = 0;
  }

  async pay(call: Call, info: GraphQLResolveInfo): Promise<unknown> {
    const { random } = this.#world;
    const { id, server, request, mode } = call;
    const own = { id, server, info, name: `${call}`, isJudged: true };
    const card = request.args.card as string;
    if (card === "credit") return this.#record({ ...own, isJudged: mode === "enforce" }, CREDIT);

    const intentId = await claimOf(info).step("intent", ({ key, attemptId }) =>
      this.#provider.create(server, key, attemptId),
    );
    if (intentId) this.keysOf.set(intentId, (this.keysOf.get(intentId) ?? new Set()).add(request.args.key));
    if (random.chance(this.#extraStepRate)) await this.#extraStep(info);
    return this.#settle(own, intentId ? await this.#provider.confirm(server, intentId, card) : null);
  }

  finish(server: Server, attemptId: string, name: Finisher): Promise<boolean> {
    const { log } = this.#world;
    return server.dedupe.resume(attemptId, async (info, { steps, undoing }) => {
      log?.(`${name} resumes on ${server.name}${undoing ? ", and finds it undoing" : ""}`);
      const own = { id: -++this.#resumes, server, info, name, isJudged: true };
      const intentId = steps.find((step) => step.name === "intent")?.value as number | undefined;
      if (intentId === undefined)
        await server.dedupe.resolveStep(attemptId, "intent", null).catch(allowOvertaken);
      if (!intentId) return server.dedupe.abandon(attemptId);
      if (steps.some((step) => step.name === "extra" && !step.done)) await this.#extraStep(info);
      if (undoing || name === "the operator") return this.#refund(own, intentId);
      return this.#settle(
        own,
        await this.#provider[name === "the job" ? "cancel" : "retrieve"](server, intentId),
      );
    });
  }

  #extraStep(info: GraphQLResolveInfo): Promise<unknown> {
    const { scheduler, random } = this.#world;
    return claimOf(info).step("extra", () => scheduler.sleep(random.upTo([5, 100])).then(() => true));
  }

  async #settle(own: Try, intent: Intent | null): Promise<unknown> {
    if (!intent || intent.status === "canceled") {
      await claimOf(own.info).abandon();
      return { id: own.id };
    }
    if (intent.refundKey) return this.#refund(own, intent.id);
    if (intent.status === "succeeded") {
      return this.#record(own, intent.id).catch((error) => {
        if (error instanceof Refusal) return this.#refund(own, intent.id);
        throw error;
      });
    }
    this.#world.log?.(`the attempt is left open by ${own.name}`);
    claimOf(own.info).leaveOpen();
    return { id: own.id };
  }

  async #refund({ id, server, info }: Try, intentId: number): Promise<Row> {
    await claimOf(info).undo(({ key }) => this.#provider.refund(server, intentId, key));
    return { id };
  }

  #record({ id, server, info, name, isJudged }: Try, charge: number): Promise<unknown> {
    const { random, scheduler, log } = this.#world;
    const row = { id, charge };
    const commit = (): void => {
      log?.(`${name} has written ${JSON.stringify(row)}`);
      this.payments.push({ row, at: scheduler.now(), isJudged });
    };
    return server.ledger.once(info, async (tx: SimulatedTransaction) => {
      await tx.statement(
        "insert",
        () => [],
        () => tx.session.onCommit.push(commit),
      );
      if (random.chance(this.#failureRate)) throw new Refusal("FAILED");
      return { ...row };
    });
  }
}
