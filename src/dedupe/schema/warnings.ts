// The warnings that `apply` and `check` give at start. To add one, write a `WarningCheck` and list it below.
import { type GraphQLSchema, getNamedType, isInterfaceType, isObjectType, isUnionType } from "graphql";
import type { Warning } from "../events.js";
import type { Settings } from "../settings.js";
import { needsGuard } from "./apply.js";
import { membersSharingNoKey } from "./groups.js";
import { authorizationSkipped } from "./host-authorization.js";
import { isGuard, wasGuarded } from "./marks.js";
import type { Rule } from "./rules.js";
import { isForwarded } from "./stitching.js";
import { uploadFinder } from "./uploads.js";

/** The schema that is being set up. */
export interface Setup {
  readonly schema: GraphQLSchema;
  readonly rules: readonly Rule[];
  readonly settings: Settings;
  /** "check" also stands for `middleware`: neither wraps a resolver. */
  readonly via: "apply" | "check";
}

/** A warning about one field. Its message reads "<field> (<detail>) <text>". */
export interface FieldWarning {
  readonly code: Warning["code"];
  /** The same for every field, so that `graphql-dedupe check` can print it once. */
  readonly text: string;
  readonly detail?: string;
}

/** Called once for a schema. The function that it returns is called for each rule. */
export type WarningCheck = (setup: Setup) => (rule: Rule) => FieldWarning | false | undefined;

function reportsErrorsAsData({ definition }: Rule): boolean {
  const type = getNamedType(definition.type);
  // The guard knows the errors of Pothos's errors plugin for failures.
  if (!isObjectType(type) && !isInterfaceType(type))
    return isUnionType(type) && !definition.extensions.pothosErrors;
  return Object.values(type.getFields()).some(
    (field) =>
      /^errors?$|Errors$/.test(field.name) ||
      (/^(success|successful|succeeded|ok)$/.test(field.name) && getNamedType(field.type).name === "Boolean"),
  );
}

const errorsAsData: WarningCheck =
  ({ settings }) =>
  (rule) =>
    !settings.isFailure &&
    reportsErrorsAsData(rule) && {
      code: "ERRORS_AS_DATA",
      text: "can return errors as data, which count as successes and block retries. Set the isFailure option.",
    };

const permanentInMemory: WarningCheck =
  ({ settings }) =>
  (rule) =>
    rule.ttlMs === Infinity &&
    !settings.store.outlivesProcess && {
      code: "PERMANENT_IN_MEMORY",
      text: "is permanent, but the memory store forgets its keys when the process ends. Only what its resolver commits through the ledger lasts.",
    };

const groupSharesNoKey: WarningCheck = ({ rules }) => {
  const isolated = membersSharingNoKey(rules);
  return (rule) =>
    isolated.has(rule) && {
      code: "GROUP_SHARES_NO_KEY",
      detail: `group "${rule.group}"`,
      text: 'shares no key with the rest of its group: keys are equal only if their paths have the same names. Rename a path with "path as name".',
    };
};

const uploadInKey: WarningCheck = ({ schema }) => {
  const comparedUploadOf = uploadFinder(schema);
  return (rule) => {
    const path = comparedUploadOf(rule);
    return (
      path !== undefined && {
        code: "UPLOAD_IN_KEY",
        detail: path,
        text: "takes an upload, which cannot be compared, so calls that send one get BAD_USER_INPUT. Keep it out of keys, and list it in ignore.",
      }
    );
  };
};

const guardsAGateway: WarningCheck =
  ({ schema }) =>
  (rule) =>
    isForwarded(schema, rule) && {
      code: "GUARDS_A_GATEWAY",
      text: "forwards its calls to another schema, so it can replay only what the first call selected. The directive belongs on the subschema: apply it there.",
    };

const CHECKS: readonly WarningCheck[] = [
  errorsAsData,
  permanentInMemory,
  groupSharesNoKey,
  uploadInKey,
  guardsAGateway,
  authorizationSkipped,
];

const RESOLVER_CHANGED: FieldWarning = {
  code: "RESOLVER_CHANGED",
  text: "has had its resolver changed since an earlier dedupe.apply. If it was replaced rather than wrapped, the field is no longer guarded. Call apply once, after all resolvers are in place.",
};

/** The warnings for a schema. A field that an earlier `apply` has guarded is not warned about again. */
export function warningsOf(setup: Setup): (Warning & { readonly field: string })[] {
  const checks = CHECKS.map((check) => check(setup));
  function warningsFor(rule: Rule): FieldWarning[] {
    const field = rule.definition;
    if (!wasGuarded(field)) return checks.flatMap((check) => check(rule) || []);
    const mayBeUnguarded = !isGuard(field.resolve) && !needsGuard(setup.schema, rule);
    return setup.via === "apply" && mayBeUnguarded ? [RESOLVER_CHANGED] : [];
  }
  return setup.rules.flatMap((rule) =>
    warningsFor(rule).map(({ code, detail, text }) => ({
      type: "warning" as const,
      code,
      field: rule.field,
      message: `${rule.field} ${detail === undefined ? "" : `(${detail}) `}${text}`,
    })),
  );
}
