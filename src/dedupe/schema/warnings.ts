// The warnings that `apply` and `check` give at start. To add one, write a `WarningCheck` and list it below.
import {
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  getNullableType,
  isInterfaceType,
  isListType,
  isObjectType,
  isScalarType,
  isUnionType,
} from "graphql";
import type { Warning } from "../events.js";
import { decoratorArgumentsOf, mayBeCodeFirstNest } from "../hosts/nestjs.js";
import { hasAuthScopes, isBuiltByPothos, usesErrorsPlugin } from "../hosts/pothos.js";
import { isForwarded } from "../hosts/stitching.js";
import { typeGraphqlMutationsNamed } from "../hosts/typegraphql.js";
import { isUploadScalar } from "../hosts/uploads.js";
import type { Settings } from "../settings.js";
import { needsGuard } from "./apply.js";
import type { BypassCheck } from "./bypasses.js";
import { membersSharingNoKey } from "./groups.js";
import type { Input } from "./input-values.js";
import { isGuard, wasGuarded } from "./marks.js";
import { type Field, inputsOf, stepsOf } from "./paths.js";
import type { Via } from "./read-rules.js";
import { type Rule, typeNameOf } from "./rules.js";
import { typesLeadingTo } from "./type-graph.js";

/** The schema that is being set up. */
export interface Setup {
  readonly schema: GraphQLSchema;
  readonly rules: readonly Rule[];
  /** The fields that a `Type.*` rule has left out. */
  readonly skipped: readonly string[];
  readonly settings: Settings;
  /** Absent under `apply`, where a field that would bypass its guard is a mistake. */
  readonly bypassOf: BypassCheck | undefined;
  readonly via: Via;
}

/** A warning about one field. Its message reads "<field> (<detail>) <text>". */
interface FieldWarning {
  readonly code: Warning["code"];
  /** The same for every field, so that `graphql-dedupe check` can print it once. */
  readonly text: string;
  readonly detail?: string;
}

/** Called once for a schema. The function that it returns is called for each rule. */
type WarningCheck = (setup: Setup) => (rule: Rule) => FieldWarning | false | undefined;

function reportsErrorsAsData({ definition }: Rule): boolean {
  const type = getNamedType(definition.type);
  if (!isObjectType(type) && !isInterfaceType(type))
    return isUnionType(type) && !usesErrorsPlugin(definition.extensions);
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

const idempotencyKeyIgnored: WarningCheck =
  ({ settings }) =>
  ({ entries, idempotency }) =>
    settings.idempotencyKey !== undefined &&
    !entries &&
    !idempotency && {
      code: "IDEMPOTENCY_KEY_IGNORED",
      text: "ignores the key of the idempotencyKey option, so it takes two equal requests under two keys for one. Add idempotency: OPTIONAL to its rule.",
    };

const notGuarded: WarningCheck =
  ({ schema, bypassOf }) =>
  (rule) => {
    const text = bypassOf?.(schema, rule);
    return text !== undefined && { code: "FIELD_NOT_GUARDED", text };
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

/** Returns a function that gives the path of an upload in a rule's keys or in its compared request. */
function uploadFinder(schema: GraphQLSchema): (rule: Rule) => string | undefined {
  const scalars = Object.values(schema.getTypeMap()).filter(isUploadScalar);
  if (scalars.length === 0) return () => undefined;
  const holdsUpload = typesLeadingTo(schema, scalars);

  /** `ignored` has the remaining steps of each ignored path that goes through `inputs`. */
  function search(
    inputs: readonly Input[],
    ignored: readonly (readonly string[])[],
    searched: Set<GraphQLNamedType>,
  ): string | undefined {
    for (const { name, type } of inputs) {
      const named = getNamedType(type);
      const ignoredBelow = ignored.filter(([step]) => step === name).map((steps) => steps.slice(1));
      if (!holdsUpload.has(named) || ignoredBelow.some((steps) => steps.length === 0)) continue;
      if (isScalarType(named)) return name;
      if (ignoredBelow.length === 0) {
        if (searched.has(named)) continue;
        searched.add(named);
      }
      const below = search(inputsOf(named), ignoredBelow, searched);
      if (below !== undefined) return `${name}${isListType(getNullableType(type)) ? "[]" : ""}.${below}`;
    }
    return undefined;
  }

  return ({ definition, entries, ignored, replays, idempotency }) => {
    const listed = entries
      ?.flatMap(({ paths }) => paths)
      .find(({ type }) => holdsUpload.has(getNamedType(type)));
    if (listed) return listed.text;
    const comparesRequest = !entries || replays || idempotency !== undefined;
    return comparesRequest ? search(definition.args, ignored.map(stepsOf), new Set()) : undefined;
  };
}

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
    isForwarded(schema, typeNameOf(rule), rule.definition) && {
      code: "GUARDS_A_GATEWAY",
      text: "forwards its calls to another schema, so it can replay only what the first call selected, and a gateway with an executor of its own, such as Hive Gateway 3, never calls its guard. The directive belongs on the subschema: apply it there.",
    };

function decoratorHostOf(field: Field): string | undefined {
  if (decoratorArgumentsOf(field)) return "NestJS guards";
  if (!mayBeCodeFirstNest(field) || isBuiltByPothos(field.extensions)) return undefined;
  const mutations = typeGraphqlMutationsNamed(field.name);
  if (mutations.some(({ roles }) => roles)) return "TypeGraphQL's @Authorized";
  // Nest's guards may be global, and leave no trace on a field, so any field of Nest's may have one.
  return mutations.length > 0 ? undefined : "NestJS guards";
}

/** These hosts authorise inside a field's resolver, which a replay or a rejection skips. */
const authorizationSkipped: WarningCheck =
  ({ schema, settings, via }) =>
  (rule) => {
    const { definition } = rule;
    if (via !== "apply" || settings.authorize) return undefined;
    const parent = schema.getType(typeNameOf(rule));
    const scoped = hasAuthScopes(definition.extensions) || hasAuthScopes(parent?.extensions);
    const host = scoped ? "Pothos's authScopes" : decoratorHostOf(definition);
    return (
      host !== undefined && {
        code: "AUTHORIZATION_SKIPPED",
        detail: host,
        text: "is authorised inside its resolver, which a replay or a rejection skips. Use dedupe.middleware (in NestJS, DedupeInterceptor) in place of apply, or set the authorize option.",
      }
    );
  };

const CHECKS: readonly WarningCheck[] = [
  notGuarded,
  idempotencyKeyIgnored,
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

const WILDCARD_SKIPS_FIELD: FieldWarning = {
  code: "WILDCARD_SKIPS_FIELD",
  text: "is not guarded: it has no arguments and returns an object, so it may be a namespace, which a wildcard leaves out. Name it in rules, with a rule of its own or with false.",
};

export const NO_RULES: Warning = {
  type: "warning",
  code: "NO_RULES",
  message:
    "No field of the schema has @dedupe or a rule, so nothing is guarded. If your framework reprints the schema, which drops directives, use the rules option of createDedupe.",
};

function warningAbout(
  field: string,
  { code, detail, text }: FieldWarning,
): Warning & { readonly field: string } {
  return {
    type: "warning",
    code,
    field,
    message: `${field} ${detail === undefined ? "" : `(${detail}) `}${text}`,
  };
}

/** The warnings for a schema. A field that an earlier `apply` has guarded is not warned about again. */
export function warningsOf(setup: Setup): (Warning & { readonly field: string })[] {
  const checks = CHECKS.map((check) => check(setup));
  function warningsFor(rule: Rule): FieldWarning[] {
    const field = rule.definition;
    if (!wasGuarded(field)) return checks.flatMap((check) => check(rule) || []);
    const mayBeUnguarded = !isGuard(field.resolve) && !needsGuard(setup.schema, rule);
    return setup.via === "apply" && mayBeUnguarded ? [RESOLVER_CHANGED] : [];
  }
  return [
    ...setup.rules.flatMap((rule) => warningsFor(rule).map((warning) => warningAbout(rule.field, warning))),
    ...setup.skipped.map((field) => warningAbout(field, WILDCARD_SKIPS_FIELD)),
  ];
}
