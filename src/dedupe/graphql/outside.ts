// `dedupe.run` and `dedupe.resume`: calls to a field that no GraphQL request has made.
import {
  type FieldNode,
  type GraphQLObjectType,
  type GraphQLResolveInfo,
  Kind,
  OperationTypeNode,
} from "graphql";
import type { Call, Front } from "../engine/call.js";
import type { DatabaseGuard } from "../engine/database-guard.js";
import { required } from "../engine/start-guard.js";
import { type Check, checkOptions } from "../options.js";
import { resolverArguments } from "../registry/arguments.js";
import { assertTakesKey, type Fields, type KnownField } from "../registry/fields.js";
import { typeNameOf } from "../schema/rules.js";
import type { Settings } from "../settings.js";
import type { Dedupe, RunOptions } from "../types.js";
import { FIELD_FRONT, fieldCall } from "./field-call.js";
import { type FieldCall, isFailure } from "./resolution.js";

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
function outsideFront({ tenant, caller, idempotencyKey }: RunOptions): Front<FieldCall> {
  return {
    ...FIELD_FRONT,
    authorize: () => undefined,
    requester: ({ settings }) => ({
      tenant: settings.tenant ? tenant : (tenant ?? null),
      caller,
      // A job that forgot its caller must be told. Only null means a guest.
      mayBeGuest: caller === null,
      idempotencyKey: () => idempotencyKey,
    }),
    // The work of `resume` need not return anything.
    isFailure: (call, result) => !(call.resumes && result === undefined) && isFailure(call, result),
    answerTo: () => undefined,
  };
}

export function outsideCalls(
  settings: Settings,
  fields: Fields,
  guard: DatabaseGuard | undefined,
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
      const resolver = (): unknown => work(info, args as never);
      const { context } = options;
      return answerOrThrow(
        fieldCall(outsideFront(options), settings, { rule, args, context, info, resolver }),
      );
    },

    async resume(id, work) {
      if (typeof work !== "function") throw new TypeError("resume takes an attempt's id and a function.");
      const found = await required(guard, "resume").attempts.find(id);
      if (!found) return false;
      const known = fields.named(found.attempt.field);
      const info = infoFor(known);
      const resolver = (): unknown => work(info, found.attempt);
      const invocation = { rule: known.rule, args: {}, context: undefined, info, resolver };
      await answerOrThrow({ ...fieldCall(outsideFront({}), settings, invocation), ...found.call });
      return true;
    },
  };
}
