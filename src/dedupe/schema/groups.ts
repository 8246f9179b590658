// What the keys of several fields, or the entries of one, must agree on in order to meet.
import { groupedBy } from "../grouped-by.js";
import { signatureOf } from "./entries.js";
import { type Complain, type Path, placeOf } from "./paths.js";
import type { Rule } from "./rules.js";

/** Gives the function that records a field's mistakes. */
export type About = (field: string) => Complain;

/** The sets of rules whose keys can meet: each group, and each field that is in none. */
const groupsOf = (rules: readonly Rule[]): Rule[][] => [
  ...groupedBy(rules, (rule) => rule.group ?? rule).values(),
];

const pathsOf = ({ entries = [] }: Rule): Path[] => entries.flatMap(({ paths }) => paths);

/**
 * Whether every key of a call has one and the same value under this name. A list's elements do not,
 * nor does a name for two paths. An idempotency key holds no argument at all, yet is taken in one
 * step with the listed keys.
 */
function isInEveryKey(name: string, { entries = [], idempotency }: Rule): boolean {
  const named = entries.map(({ paths }) => paths.find((path) => path.name === name && !path.inElement));
  const places = new Set(named.map((path) => path && placeOf(path)));
  return !idempotency && !places.has(undefined) && places.size <= 1;
}

/** The names that a Cluster tag can be made from: those in every key of every member. */
function sharedNames(members: readonly Rule[]): Set<string> {
  const candidates = members.find(({ entries }) => entries?.length)?.entries?.[0]?.paths ?? [];
  const names = candidates.map(({ name }) => name);
  return new Set(names.filter((name) => members.every((member) => isInEveryKey(name, member))));
}

function checkArguments(members: readonly Rule[], about: About): void {
  const [first] = members;
  for (const rule of members) {
    const disagree = (argument: string): void =>
      about(rule.field)(
        `its ${argument} differs from that of ${first?.field}, also in group "${rule.group}".`,
      );
    if (rule.perCaller !== first?.perCaller) disagree("scope");
    if (rule.loose !== first?.loose) disagree("match");
  }
}

/** The Int 7 and the ID "7" make different keys, so a name given with `as` must stand for one type. */
function checkNamedTypes(members: readonly Rule[], about: About): void {
  const typeOf = ({ type }: Path): string => String(type).replaceAll("!", "");
  const uses = members.flatMap((rule) => pathsOf(rule).map((path) => ({ rule, path })));
  const renamed = uses.filter(({ path }) => path.renamed);
  const renamings = groupedBy(renamed, ({ path }) => path.name);
  for (const { rule, path } of uses) {
    const first = renamings.get(path.name)?.[0];
    if (!first || typeOf(first.path) === typeOf(path)) continue;
    const elsewhere = first.rule === rule ? "" : ` of ${first.rule.field}`;
    about(rule.field)(
      `"${path.text}" (${typeOf(path)}) and "${first.path.text}"${elsewhere} (${typeOf(first.path)}) are both named "${path.name}", so they must have one type.`,
    );
  }
}

/** Checks that the fields of each group agree, and fills in each rule's `shared`. */
export function linkRules(rules: readonly Rule[], about: About): Rule[] {
  const namesByRule = new Map<Rule, Set<string>>();
  for (const members of groupsOf(rules)) {
    checkArguments(members, about);
    checkNamedTypes(members, about);
    const names = sharedNames(members);
    for (const rule of members) namesByRule.set(rule, names);
  }
  return rules.map((rule) => ({
    ...rule,
    shared: rule.entries?.[0]?.paths.filter(({ name }) => namesByRule.get(rule)?.has(name)) ?? [],
  }));
}

/** The members of a group that have no key in common with any other member: most likely a typo in a path. */
export function membersSharingNoKey(rules: readonly Rule[]): Set<Rule> {
  const signaturesOf = ({ entries = [] }: Rule): string[] =>
    entries.length > 0 ? [...new Set(entries.map(signatureOf))] : [""];
  return new Set(
    groupsOf(rules).flatMap((members) => {
      if (members.length === 1) return [];
      const uses = groupedBy(members.flatMap(signaturesOf), (signature) => signature);
      return members.filter((rule) => signaturesOf(rule).every((one) => uses.get(one)?.length === 1));
    }),
  );
}
