import { unflatten } from "devalue";
import type { GraphQLSchema } from "graphql";
import type { Classes, StoredClass } from "./classes.js";
import { enumValueNamed } from "./enums.js";
import { StoredAnswer } from "./gateway.js";
import { defineMembers, WITHHELD } from "./members.js";
import type { Special } from "./writer.js";

/** devalue's text, parsed as JSON. */
export type Flattened = number | unknown[];

const reviveBuffer = ([base64]: [string]): Buffer => Buffer.from(base64, "base64");

function filled(holder: object, contents: object): object {
  if (holder instanceof Map) for (const [key, value] of contents as typeof holder) holder.set(key, value);
  else if (holder instanceof Set) for (const item of contents as typeof holder) holder.add(item);
  return Object.assign(holder, contents);
}

function classNamed(name: string, classes: Classes, isLongForm: boolean): StoredClass {
  const stored = classes.named(name);
  if (stored && Boolean(stored.codec) === isLongForm) return stored;
  const form = isLongForm ? "{ type, encode, decode }" : "a bare class";
  throw new Error(`It holds an instance of ${name}, which the classes option does not list as ${form}.`);
}

/**
 * The value that a `Writer` was given. Throws if a class or an enum value in it is unknown here.
 *
 * In a cycle devalue revives a `Special` early, while its last parts are still missing, and again when it
 * is whole. Both times must give the same object, so the first makes it and the second fills it.
 */
export function read(flattened: Flattened, classes: Classes, schema: GraphQLSchema | undefined): unknown {
  const instances = new Map<Special, object>();
  const revive = (special: Special): unknown => {
    const isWhole = special.length - 1 in special;
    switch (special[0]) {
      case "enum":
        return enumValueNamed(special[1], schema);
      case "withheld":
        return WITHHELD;
      case "answer":
        return new StoredAnswer(special[1]);
      case "encoded":
        if (!isWhole) throw new Error(`What classes.${special[1]} encodes leads back to the instance.`);
        return classNamed(special[1], classes, true).codec?.decode(special[2]);
      case "members": {
        const [, holder, contents, members] = special;
        if (isWhole) defineMembers(filled(holder, contents), members);
        return holder;
      }
      case "instance": {
        const { type } = classNamed(special[1], classes, false);
        const instance: object = instances.get(special) ?? Object.create(type.prototype);
        instances.set(special, instance);
        if (isWhole)
          defineMembers(instance, special[3] ? [["constructor", 0, type], ...special[2]] : special[2]);
        return instance;
      }
      default:
        throw new Error("It was stored by a later release.");
    }
  };
  return unflatten(flattened, { Dedupe: revive, Buffer: reviveBuffer });
}
