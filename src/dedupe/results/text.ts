import type { GraphQLResolveInfo } from "graphql";
import type { Classes } from "./classes.js";
import { withAnswersRestored, withAnswersStored } from "./gateway.js";
import { PasswordFilter } from "./passwords.js";
import { type Flattened, read } from "./reader.js";
import { firstSelected } from "./selection.js";
import { Writer } from "./writer.js";

// The text made here is a stored format: see docs/contributing/formats.md before changing it.

const MAX_BYTES = 1024 * 1024;

/** Starts what a codec made, since records outlive the deploy that adds or removes one. */
const CODEC_MARK = "c";

/**
 * Starts an envelope. It begins like a codec's text so that releases which know no envelope refuse it:
 * without a codec they answer DUPLICATE, and with one devalue throws.
 */
const ENVELOPE_MARK = "c{";

/** What a replay must know of the call that stored a result. */
export interface Notes {
  /** The selected paths at which the result has no member. Only a GraphQL request says. */
  readonly absent?: readonly string[] | undefined;
  /** Whether the result has yet to pass the interceptors that come after the guard. */
  readonly raw?: true | undefined;
  /** For a permanent key: the same in the ledger's text and the store's, if one call has stored both. */
  readonly callId?: string | undefined;
}

/** The form of a value for which devalue's text alone would not do. */
interface Envelope extends Notes {
  readonly value: Flattened;
  readonly codec?: true | undefined;
  /** Whether the value holds a subschema's answer. */
  readonly answers?: true | undefined;
  readonly leftOut?: readonly string[] | undefined;
}

export interface Written {
  readonly text: string;
  /** The names of the members that the text lacks. */
  readonly leftOut: readonly string[];
}

/** UTF-8 would turn each into U+FFFD. */
function escapeLoneSurrogates(text: string): string {
  return text.isWellFormed()
    ? text
    : text.replace(/\p{Surrogate}/gu, (unit) => JSON.stringify(unit).slice(1, -1));
}

/** Throws the reason if the value cannot be stored. `info` is given if the value is a field's result. */
export function toText(
  value: unknown,
  classes: Classes,
  info: GraphQLResolveInfo | undefined,
  byCodec: boolean,
  notes: Notes = {},
): Written {
  const passwords = info && !byCodec ? new PasswordFilter(value, info) : undefined;
  let writer = new Writer(classes, info?.schema, passwords);
  let body = writer.write(value);
  if (writer.metAnswer && info) {
    writer = new Writer(classes, info.schema, passwords);
    body = writer.write(withAnswersStored(value, info));
    if (writer.metAnswer)
      throw new Error("It holds a subschema's answer that no selected field is named for.");
  }
  body = escapeLoneSurrogates(body);
  // A UTF-16 unit takes at most three bytes.
  if (body.length * 3 > MAX_BYTES && Buffer.byteLength(body) > MAX_BYTES)
    throw new Error("It is over 1 MiB.");
  const { kinds } = writer;
  const leftOut = [...writer.leftOut];
  if (kinds.size === 0 && leftOut.length === 0 && !Object.values(notes).some(Boolean))
    return { text: byCodec ? CODEC_MARK + body : body, leftOut };

  const envelope: Envelope = {
    value: JSON.parse(body),
    codec: byCodec || undefined,
    answers: kinds.has("answer") || undefined,
    leftOut: leftOut.length > 0 ? leftOut : undefined,
    ...notes,
  };
  // A `decode` that throws, or a cycle through `encode`, is reported now and not at the first retry.
  if (kinds.has("encoded")) read(envelope.value, classes, info?.schema);
  return { text: CODEC_MARK + JSON.stringify(envelope), leftOut };
}

/** The warning for a text that lacks these members. */
export function storedWithout(subject: string, names: readonly string[]): string {
  return `${subject} is stored without ${names.join(", ")}, so a replay lacks that. A member that is not enumerable is kept only if it is no getter, its key is a string or from Symbol.for, and its value can be stored.`;
}

export interface Read extends Notes {
  readonly value: unknown;
  /** Whether the value is what a codec encoded. */
  readonly byCodec: boolean;
}

/** The call that a stored result is to answer. */
export interface Replay {
  readonly info: GraphQLResolveInfo;
  /** The fields of the payload whose value is this call's own. */
  readonly echo: Record<string, unknown>;
}

/** A text with no envelope is read as one that has nothing but its value. */
function envelopeOf(text: string): Envelope {
  if (!text.startsWith(CODEC_MARK)) return { value: JSON.parse(text) };
  const parsed = JSON.parse(text.slice(CODEC_MARK.length));
  return text.startsWith(ENVELOPE_MARK) ? parsed : { value: parsed, codec: true };
}

/** Throws the reason if the value cannot be rebuilt here, or lacks what the replay selects. */
export function fromText(text: string, classes: Classes, replay?: Replay): Read {
  const envelope = envelopeOf(text);
  const byCodec = envelope.codec === true;
  const { leftOut, absent, raw } = envelope;
  const lacking =
    replay && !byCodec && leftOut && firstSelected((name) => leftOut.includes(name), replay.info);
  if (lacking) throw new Error(`It was stored without its member ${lacking}, which this call selects.`);
  if (replay && envelope.answers && !replay.info.fieldNodes[0]?.selectionSet)
    throw new Error("It is a subschema's answer, which only a GraphQL request can select from.");
  const value = read(envelope.value, classes, replay?.info.schema);
  return {
    value: replay && envelope.answers ? withAnswersRestored(value, replay.info, replay.echo) : value,
    byCodec,
    // An answer is keyed by aliases, and has a check of its own.
    absent: envelope.answers ? undefined : absent,
    raw,
  };
}
