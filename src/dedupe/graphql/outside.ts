// `dedupe.run` and `dedupe.resume`: calls to a field that no GraphQL request has made.
import {
  type FieldNode,
  type GraphQLObjectType,
  type GraphQLResolveInfo,
  Kind,
  OperationTypeNode,
} from "graphql";
import type { Call } from "../engine/call.js";
import { findAttempt } from "../ledger/protocol/unfinished.js";
import { type Check, checkOptions } from "../options.js";
import { resolverArguments } from "../registry/arguments.js";
import { assertTakesKey, type Fields, type KnownField } from "../registry/fields.js";
import { typeNameOf } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import type { Dedupe, RunOptions } from "../types.js";
import { FieldCall, type Invocation } from "./field-call.js";

/** The engine checks these as it checks what the hooks return. */
const ANYTHING: Check = ["anything", () => true];
const RUN_OPTIONS = { caller: ANYTHING, tenant: ANYTHING, idempotencyKey: ANYTHING, context: ANYTHING };

/** The `info` of a mutation that calls only this field, and selects nothing of its result. */
function infoFor({ rule, schema }: KnownField): GraphQLResolveInfo {
  const { name, type } = rule.definition;
  const parentType = schema.getType(typeNameOf(rule)) as GraphQLObjectType;
  const fieldNodes: FieldNode[] = [{ kind: Kind.FIELD, name: { kind: Kind.NAME, value: name } }];
  return {
    fieldName: name,
    fieldNodes,
    returnType: type,
    parentType,
    path: { prev: undefined, key: name, typename: parentType.name },
    schema,
    fragments: {},
    rootValue: undefined,
    operation: {
      kind: Kind.OPERATION_DEFINITION,
      operation: OperationTypeNode.MUTATION,
      selectionSet: { kind: Kind.SELECTION_SET, selections: fieldNodes },
    },
    variableValues: {},
  };
}

/** It is told whose call it is, so the hooks that read a request are not asked. */
class OutsideCall extends FieldCall {
  readonly #options: RunOptions;

  constructor(settings: Settings, invocation: Invocation, options: RunOptions) {
    super(settings, invocation);
    this.#options = options;
  }

  override async authorize(): Promise<void> {}

  override tenantId(): unknown {
    const { tenant } = this.#options;
    return this.settings.tenant ? tenant : (tenant ?? null);
  }

  override callerId(): unknown {
    return this.#options.caller;
  }

  override keyBesideArguments(): unknown {
    return this.#options.idempotencyKey;
  }

  override answerTo(): undefined {}

  /** A job that forgot its caller must be told. Only null means a guest. */
  protected override passesAsGuest(): boolean {
    return this.#options.caller === null && super.passesAsGuest();
  }

  /** The work of `resume` need not return anything. */
  override isFailure(result: unknown): boolean {
    return !(this.resumes && result === undefined) && super.isFailure(result);
  }
}

export function outsideCalls(
  settings: Settings,
  fields: Fields,
  answer: (call: Call) => Promise<unknown>,
): Pick<Dedupe, "run" | "resume"> {
  /** GraphQL reports a returned error as if it had been thrown, and a job must not take one for a success. */
  async function answerOrThrow(call: Call): Promise<never> {
    const result = await answer(call);
    if (result instanceof Error) throw result;
    return result as never;
  }

  return {
    async run(field, given, options, work): Promise<never> {
      if (typeof work !== "function" || typeof options !== "object" || options === null)
        throw new TypeError("run takes (field, args, options, work).");
      checkOptions("run", options, RUN_OPTIONS);
      const known = fields.named(field);
      const { rule } = known;
      if (options.idempotencyKey != null) assertTakesKey(rule);
      const args = resolverArguments(rule, given, options.idempotencyKey != null);
      const info = infoFor(known);
      const invocation = {
        rule,
        args,
        context: options.context,
        info,
        resolve: () => work(info, args as never),
      };
      return answerOrThrow(new OutsideCall(settings, invocation, options));
    },

    async resume(id, work) {
      if (typeof work !== "function") throw new TypeError("resume takes an attempt's id and a function.");
      const found = await findAttempt(settings, id);
      if (!found) return false;
      const { attempt, identity } = found;
      const known = fields.named(attempt.field);
      const info = infoFor(known);
      const invocation = {
        rule: known.rule,
        args: {},
        context: undefined,
        info,
        resolve: () => work(info, attempt),
      };
      const call = new OutsideCall(settings, invocation, {});
      const seenSteps = attempt.steps.filter(({ done }) => done).map(({ name }) => name);
      call.resumes = { attemptId: attempt.id, seenSteps };
      call.identity = identity;
      call.tenant = attempt.tenant;
      await answerOrThrow(call);
      return true;
    },
  };
}
