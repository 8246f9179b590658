// Decides which of the risks in the given schemas stop the start, and gives the others as warnings.
import type { Settings } from "../settings.js";
import type { BypassCheck } from "./bypasses.js";
import { type Finding, type Risk, warningsListing } from "./findings.js";
import type { Reading, Via } from "./read-rules.js";
import { risk, risksIn } from "./risks.js";
import type { Rule } from "./rules.js";

export class Reviewer {
  readonly #settings: Settings;
  /** The rules of every schema that has passed, by field. */
  #passed: ReadonlyMap<string, Rule> = new Map();
  /** A host may serve a copy of the checked schema, whose warnings would be the same. */
  readonly #warned = new Set<string>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Returns the risks that are mistakes. `malformed` has those that reading the rules has found. */
  review(
    readings: readonly Reading[],
    malformed: readonly Finding[],
    via: Via,
    bypassOf?: BypassCheck,
  ): Risk[] {
    const settings = this.#settings;
    const known = new Map(this.#passed);
    for (const rule of readings.flatMap(({ rules }) => rules)) known.set(rule.field, rule);
    const unsound = new Set(malformed.map(({ field = "" }) => known.get(field)?.group));
    const comparable = [...known.values()].filter(({ group }) => !unsound.has(group));
    const risks = readings.flatMap((reading) => risksIn({ ...reading, comparable, settings, via, bypassOf }));
    // `middleware` meets schemas one call at a time, and the next may have rules.
    if (known.size === 0 && malformed.length === 0)
      risks.push(risk("NO_RULES", { isCertain: via !== "middleware" }));

    const mistakes = risks.filter(({ isCertain }) => isCertain && settings.mayEnforce);
    this.#warn(risks.filter(({ isCertain }) => !(isCertain && settings.mayEnforce)));
    if (mistakes.length + malformed.length === 0) this.#passed = known;
    return mistakes;
  }

  #warn(risks: readonly Risk[]): void {
    const idOf = ({ code, field }: Risk): string => `${code} ${field}`;
    const fresh = risks.filter((risk) => !this.#warned.has(idOf(risk)));
    for (const risk of fresh) this.#warned.add(idOf(risk));
    for (const warning of warningsListing(fresh)) this.#settings.emit(warning);
  }
}
