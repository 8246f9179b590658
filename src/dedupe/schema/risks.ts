// The risks that `apply` and `check` look for in well-formed rules. To add one, write a `Check` and list it below.
import { type GraphQLSchema, getNamedType } from "graphql";
import { isForwarded } from "../hosts/stitching.js";
import { isUploadScalar } from "../hosts/uploads.js";
import type { Settings } from "../settings.js";
import { needsGuard } from "./apply.js";
import type { BypassCheck } from "./bypasses.js";
import { comparedInputFinder } from "./compared-inputs.js";
import { failureTests, isFailureOption, mayHoldFailure } from "./errors-as-data.js";
import type { Risk } from "./findings.js";
import { membersSharingNoKey } from "./groups.js";
import { isGuard, wasGuarded } from "./marks.js";
import type { Via } from "./read-rules.js";
import { type Rule, typeNameOf } from "./rules.js";
import { typesInQueries } from "./type-graph.js";

/** The schema that is being set up. */
export interface Setup {
  readonly schema: GraphQLSchema;
  readonly rules: readonly Rule[];
  /** The fields that a `Type.*` rule has left out. */
  readonly skipped: readonly string[];
  /** The rules of all schemas given so far, this one included, less the groups that have a malformed member. */
  readonly comparable: readonly Rule[];
  readonly settings: Settings;
  /** Absent under `apply`, where a field that would bypass its guard is a mistake in every mode. */
  readonly bypassOf: BypassCheck | undefined;
  readonly via: Via;
}

/** Called once for a schema. The function that it returns is called for each rule, and need not name its field. */
type Check = (setup: Setup) => (rule: Rule) => Risk | false | undefined;

const authorizeNotSet: Check =
  ({ settings, via }) =>
  ({ replays, idempotency, ttlMs }) =>
    via === "apply" &&
    !settings.hasAuthorize &&
    (replays || idempotency !== undefined || ttlMs === Infinity) && {
      code: "AUTHORIZE_NOT_SET",
      isCertain: true,
      needsOption: true,
      text: `a repeat skips the checks in its resolver, so a caller without permission could get its result, or learn that a key is taken. Add one of these to createDedupe, or use dedupe.middleware after the checks:
    authorize: (context, info) => { /* Throw unless this caller may call info.fieldName. */ },
    authorize: false, // Every check runs before the guard.`,
    };

const passwordInKey: Check =
  ({ settings }) =>
  ({ password }) =>
    password !== undefined &&
    !settings.secret &&
    !settings.passwordSecret && {
      code: "PASSWORD_IN_KEY",
      isCertain: true,
      needsOption: true,
      detail: password,
      text: `a password would enter a stored SHA-256 digest, against which a reader of the store could test guesses, so the field cannot be guarded. Add a long random string, the same on every server, to createDedupe:
    passwordSecret: process.env.DEDUPE_PASSWORD_SECRET,`,
    };

const errorsAsData: Check = ({ schema, rules, settings }) => {
  if (settings.isFailure) return () => undefined;
  const inQueries = typesInQueries(schema);
  // A failure that is taken for a success does harm only by the keys that it keeps.
  const atRisk = rules.filter(({ ttlMs, idempotency, wildcard }) => ttlMs > 0 || (idempotency && !wildcard));
  const tests = new Map(atRisk.map((rule) => [rule, failureTests(schema, inQueries, rule.definition)]));
  const risk = "a failure that it returns as data would count as a success, and block the corrected call.";
  const known = `${risk} Add to createDedupe:${isFailureOption([...tests.values()].flat())}`;
  return (rule) => {
    if (tests.get(rule)?.length)
      return { code: "ERRORS_AS_DATA", isCertain: !rule.wildcard, needsOption: true, text: known };
    const text = `${risk} Set the isFailure option.`;
    return tests.has(rule) && mayHoldFailure(rule.definition) && { code: "ERRORS_AS_DATA", text };
  };
};

const idempotencyKeyIgnored: Check =
  ({ settings }) =>
  (rule) =>
    settings.idempotencyKey !== undefined &&
    !rule.entries &&
    !rule.idempotency &&
    !rule.declinesKey && {
      code: "IDEMPOTENCY_KEY_IGNORED",
      isCertain: true,
      field: rule.wildcard ? `${typeNameOf(rule)}.*` : rule.field,
      text: "it ignores the key of the idempotencyKey option, so it would take two equal requests under two keys for one. Add idempotency: OPTIONAL to its rule, or idempotency: NONE to go on comparing only its arguments.",
    };

const notGuarded: Check =
  ({ schema, bypassOf, via }) =>
  (rule) => {
    const bypass = bypassOf?.(schema, rule);
    // A schema that has reached `middleware` is served in some way that we did not expect.
    const isCertain = via === "check" && bypass?.isCertain === true;
    return bypass && { code: "FIELD_NOT_GUARDED", isCertain, text: `it ${bypass.reason}` };
  };

const groupSharesNoKey: Check = ({ comparable }) => {
  const isolated = membersSharingNoKey(comparable);
  return (rule) =>
    isolated.has(rule) && {
      code: "GROUP_SHARES_NO_KEY",
      isCertain: true,
      detail: `group "${rule.group}"`,
      text: 'it never collides with the rest of its group, since keys are equal only if their paths have the same names. Rename a path, as in keys: ["login as email"], or remove its group. If its partner is in another schema, first give them all to dedupe.check([a, b]).',
    };
};

const permanentInMemory: Check =
  ({ settings }) =>
  (rule) =>
    rule.ttlMs === Infinity &&
    !settings.store.outlivesProcess && {
      code: "PERMANENT_IN_MEMORY",
      text: "it is permanent, but the memory store forgets its keys when the process ends. Only what its resolver commits through the ledger lasts.",
    };

const uploadInKey: Check = ({ schema }) => {
  const comparedUploadOf = comparedInputFinder(schema, ({ type }) => isUploadScalar(getNamedType(type)));
  return (rule) => {
    const path = comparedUploadOf(rule);
    return (
      path !== undefined && {
        code: "UPLOAD_IN_KEY",
        detail: path,
        text: "it takes an upload, which cannot be compared, so calls that send one get BAD_USER_INPUT. Keep it out of keys, and list it in ignore.",
      }
    );
  };
};

const guardsAGateway: Check =
  ({ schema }) =>
  (rule) =>
    isForwarded(schema, typeNameOf(rule), rule.definition) && {
      code: "GUARDS_A_GATEWAY",
      text: "it forwards its calls to another schema, so it can replay only what the first call selected, and a gateway with an executor of its own, such as Hive Gateway 3, never calls its guard. The directive belongs on the subschema: apply it there.",
    };

const CHECKS: readonly Check[] = [
  notGuarded,
  authorizeNotSet,
  passwordInKey,
  idempotencyKeyIgnored,
  errorsAsData,
  permanentInMemory,
  groupSharesNoKey,
  uploadInKey,
  guardsAGateway,
];

const RESOLVER_CHANGED: Risk = {
  code: "RESOLVER_CHANGED",
  text: "its resolver has changed since an earlier dedupe.apply. If it was replaced rather than wrapped, the field is no longer guarded. Call apply once, after all resolvers are in place.",
};

const WILDCARD_SKIPS_FIELD: Risk = {
  code: "WILDCARD_SKIPS_FIELD",
  text: "it is not guarded: its type may be a namespace, whose own fields do the writing, and a wildcard leaves those out. Name it in rules, with a rule of its own or with false.",
};

export const NO_RULES: Risk = {
  code: "NO_RULES",
  text: 'no field has @dedupe or a rule, so nothing is guarded. Put @dedupe on a mutation, in the SDL if your app is schema-first. If your framework reprints the schema, which drops directives, name the fields in createDedupe, as in rules: { "Mutation.signUp": { keys: ["email"] } }. With several schemas, first give them all to dedupe.check([a, b]).',
};

/** The risks in a schema. A field that an earlier `apply` has guarded is not checked again. */
export function risksIn(setup: Setup): Risk[] {
  const checks = CHECKS.map((check) => check(setup));
  function risksOf(rule: Rule): Risk[] {
    const field = rule.definition;
    if (!wasGuarded(field)) return checks.flatMap((check) => check(rule) || []);
    const mayBeUnguarded = !isGuard(field.resolve) && !needsGuard(setup.schema, rule);
    return setup.via === "apply" && mayBeUnguarded ? [RESOLVER_CHANGED] : [];
  }
  return [
    ...setup.rules.flatMap((rule) => risksOf(rule).map((risk) => ({ field: rule.field, ...risk }))),
    ...setup.skipped.map((field) => ({ field, ...WILDCARD_SKIPS_FIELD })),
  ];
}
