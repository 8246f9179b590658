import type { Warning } from "../events.js";
import type { Mistakes } from "./mistakes.js";
import type { Path } from "./paths.js";
import { type Rule, signatureOf } from "./rules.js";

/** The rules whose keys can meet this one's, itself included. */
function membersWith(rule: Rule, rules: readonly Rule[]): readonly Rule[] {
  return rule.group === undefined ? [rule] : rules.filter(({ group }) => group === rule.group);
}

/**
 * The paths that are part of every key of every member. An idempotency key holds no argument, yet
 * is taken in one step with the listed keys, so a member that accepts one leaves nothing shared.
 */
function sharedPaths(rule: Rule, members: readonly Rule[]): Path[] {
  const inEveryKey = ({ name }: Path): boolean =>
    members.every(
      ({ entries, idempotencyKey }) =>
        !idempotencyKey &&
        entries?.every(({ paths }) => paths.some((path) => path.name === name && !path.inElement)),
    );
  return rule.entries?.[0]?.paths.filter(inEveryKey) ?? [];
}

/** Checks that the fields of each group agree, and works out what their keys have in common. */
export function linkRules(rules: readonly Rule[], mistakes: Mistakes): Rule[] {
  return rules.map((rule) => {
    const members = membersWith(rule, rules);
    const [first = rule] = members;
    const disagree = (argument: string): void =>
      mistakes.about(rule.field)(
        `its ${argument} differs from that of ${first.field}, also in group "${rule.group}".`,
      );
    if (rule.perCaller !== first.perCaller) disagree("scope");
    if (rule.loose !== first.loose) disagree("match");
    return { ...rule, shared: sharedPaths(rule, members) };
  });
}

/** A group member none of whose keys another member has is most likely a slip in a path. */
export function groupWarning(rule: Rule, rules: readonly Rule[]): Omit<Warning, "type"> | undefined {
  const signatures = ({ entries = [] }: Rule): string[] =>
    entries.length > 0 ? entries.map(signatureOf) : [""];
  const others = membersWith(rule, rules)
    .filter((member) => member !== rule)
    .flatMap(signatures);
  if (others.length === 0 || signatures(rule).some((signature) => others.includes(signature)))
    return undefined;
  return {
    code: "GROUP_SHARES_NO_KEY",
    message: `${rule.field} shares no key with the rest of group "${rule.group}": keys are equal only if their paths have the same names.`,
  };
}
