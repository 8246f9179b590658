// The risks that `apply` and `check` look for in well-formed rules.
import { getNamedType } from "graphql";
import { isForwarded } from "../hosts/stitching.js";
import { isUploadScalar } from "../hosts/uploads.js";
import { exposedPassword } from "../identity/keys.js";
import type { Settings } from "../settings.js";
import { needsGuard } from "./apply.js";
import type { BypassCheck } from "./bypasses.js";
import { comparedInputFinder } from "./compared-inputs.js";
import { failureTests, isFailureOption, mayHoldFailure } from "./errors-as-data.js";
import type { Risk } from "./findings.js";
import { membersSharingNoKey } from "./groups.js";
import { isGuard, wasGuarded } from "./marks.js";
import type { Reading, Via } from "./read-rules.js";
import { type Rule, typeNameOf } from "./rules.js";
import { typesInQueries } from "./type-graph.js";

/** The schema that is being set up. */
interface Setup extends Reading {
  /** The rules of all schemas given so far, this one included, less the groups that have a malformed member. */
  readonly comparable: readonly Rule[];
  readonly settings: Settings;
  /** Absent under `apply`, where a field that would bypass its guard is a mistake in every mode. */
  readonly bypassOf: BypassCheck | undefined;
  readonly via: Via;
}

/** The cause and the remedy of each risk whose words are always the same. */
const TEXTS = {
  AUTHORIZE_NOT_SET: `a repeat skips the checks in its resolver, so a caller without permission could get its result, or learn that a key is taken. Add one of these to createDedupe, or use dedupe.middleware after the checks:
    authorize: (context, info) => { /* Throw unless this caller may call info.fieldName. */ },
    authorize: false, // Every check runs before the guard.`,
  PASSWORD_IN_KEY: `a password would enter a stored SHA-256 digest, against which a reader of the store could test guesses, so the field cannot be guarded. Add a long random string, the same on every server, to createDedupe:
    passwordSecret: process.env.DEDUPE_PASSWORD_SECRET,`,
  IDEMPOTENCY_KEY_IGNORED:
    "it ignores the key of the idempotencyKey option, so it would take two equal requests under two keys for one. Add idempotency: OPTIONAL to its rule, or idempotency: NONE to go on comparing only its arguments.",
  PERMANENT_IN_MEMORY:
    "it is permanent, but the memory store forgets its keys when the process ends. Only what its resolver commits through the ledger lasts.",
  GROUP_SHARES_NO_KEY:
    'it never collides with the rest of its group, since keys are equal only if their paths have the same names. Rename a path, as in keys: ["login as email"], or remove its group. If its partner is in another schema, first give them all to dedupe.check([a, b]).',
  UPLOAD_IN_KEY:
    "it takes an upload, which cannot be compared, so calls that send one get BAD_USER_INPUT. Keep it out of keys, and list it in ignore.",
  GUARDS_A_GATEWAY:
    "it forwards its calls to another schema, so it can replay only what the first call selected, and a gateway with an executor of its own, such as Hive Gateway 3, never calls its guard. The directive belongs on the subschema: apply it there.",
  RESOLVER_CHANGED:
    "its resolver has changed since an earlier dedupe.apply. If it was replaced rather than wrapped, the field is no longer guarded. Call apply once, after all resolvers are in place.",
  WILDCARD_SKIPS_FIELD:
    "it is not guarded: its type may be a namespace, whose own fields do the writing, and a wildcard leaves those out. Name it in rules, with a rule of its own or with false.",
  NO_RULES:
    'no field has @dedupe or a rule, so nothing is guarded. Put @dedupe on a mutation, in the SDL if your app is schema-first. If your framework reprints the schema, which drops directives, name the fields in createDedupe, as in rules: { "Mutation.signUp": { keys: ["email"] } }. With several schemas, first give them all to dedupe.check([a, b]).',
};

export function risk(code: keyof typeof TEXTS, particulars?: Partial<Risk>): Risk {
  return { code, text: TEXTS[code], ...particulars };
}

/** Every field's risk shows the same `isFailure`, which covers them all. */
function errorsAsData({ schema, rules }: Setup): (rule: Rule) => Risk[] {
  const inQueries = typesInQueries(schema);
  // A failure that is taken for a success does harm only by the keys that it keeps.
  const atRisk = rules.filter(({ ttlMs, idempotency, wildcard }) => ttlMs > 0 || (idempotency && !wildcard));
  const tests = new Map(atRisk.map((rule) => [rule, failureTests(schema, inQueries, rule.definition)]));
  const cause = "a failure that it returns as data would count as a success, and block the corrected call.";
  const known = `${cause} Add to createDedupe:${isFailureOption([...tests.values()].flat())}`;
  return (rule) => {
    if (tests.get(rule)?.length)
      return [{ code: "ERRORS_AS_DATA", isCertain: !rule.wildcard, needsOption: true, text: known }];
    const text = `${cause} Set the isFailure option.`;
    return tests.has(rule) && mayHoldFailure(rule.definition) ? [{ code: "ERRORS_AS_DATA", text }] : [];
  };
}

/** The risks in a schema. A field that an earlier `apply` has guarded is not checked again. */
export function risksIn(setup: Setup): Risk[] {
  const { schema, settings, via } = setup;
  const errorsAsDataIn = settings.isFailure ? () => [] : errorsAsData(setup);
  const isolated = membersSharingNoKey(setup.comparable);
  const uploadOf = comparedInputFinder(schema, ({ type }) => isUploadScalar(getNamedType(type)));

  /** They need not name their field. */
  function* risksOf(rule: Rule): Generator<Risk> {
    const { definition, idempotency } = rule;
    const isPermanent = rule.ttlMs === Infinity;
    if (wasGuarded(definition)) {
      if (via === "apply" && !isGuard(definition.resolve) && !needsGuard(schema, rule))
        yield risk("RESOLVER_CHANGED");
      return;
    }

    const bypass = setup.bypassOf?.(schema, rule);
    // A schema that has reached `middleware` is served in some way that we did not expect.
    const isCertain = via === "check" && bypass?.isCertain === true;
    if (bypass) yield { code: "FIELD_NOT_GUARDED", isCertain, text: `it ${bypass.reason}` };

    if (via === "apply" && settings.authorize === undefined && (rule.replays || idempotency || isPermanent))
      yield risk("AUTHORIZE_NOT_SET", { isCertain: true, needsOption: true });
    if (exposedPassword(rule, settings))
      yield risk("PASSWORD_IN_KEY", { isCertain: true, needsOption: true, detail: rule.password });
    if (settings.idempotencyKey && !rule.entries && !idempotency && !rule.declinesKey) {
      const field = rule.wildcard ? `${typeNameOf(rule)}.*` : rule.field;
      yield risk("IDEMPOTENCY_KEY_IGNORED", { isCertain: true, field });
    }
    yield* errorsAsDataIn(rule);
    if (isPermanent && !settings.store.outlivesProcess) yield risk("PERMANENT_IN_MEMORY");
    if (isolated.has(rule))
      yield risk("GROUP_SHARES_NO_KEY", { isCertain: true, detail: `group "${rule.group}"` });
    const upload = uploadOf(rule);
    if (upload) yield risk("UPLOAD_IN_KEY", { detail: upload });
    if (isForwarded(schema, typeNameOf(rule), definition)) yield risk("GUARDS_A_GATEWAY");
  }

  return [
    ...setup.rules.flatMap((rule) => Array.from(risksOf(rule), (found) => ({ field: rule.field, ...found }))),
    ...setup.skipped.map((field) => risk("WILDCARD_SKIPS_FIELD", { field })),
  ];
}
