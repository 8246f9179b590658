// A permanent key's record in the store defers to its row. The row may be forgotten, and then written again by the very
// same request, without the store hearing of either: a booking is cancelled and made again. The record would then replay
// the cancelled booking. So its result carries a stamp of the row's. This is a stored format: see docs/contributing/formats.md.
import { hash } from "node:crypto";

/** Always the envelope's last member. */
const STAMP = /,"row":"([\w-]{16})"\}$/;
const STAMP_LENGTH = ',"row":""}'.length + 16;

const stampOf = (rowResult = ""): string => hash("sha256", rowResult, "base64url").slice(0, 16);

/** The text as an envelope with the stamp. Older releases ignore that member. */
export function tiedToRow(text: string, rowResult: string | undefined): string {
  const stamp = `,"row":"${stampOf(rowResult)}"}`;
  if (text.startsWith("c{")) return text.slice(0, -1) + stamp;
  return text.startsWith("c")
    ? `c{"value":${text.slice(1)},"codec":true${stamp}`
    : `c{"value":${text}${stamp}`;
}

/** False for a result with no stamp, as older releases wrote them. */
export function isOfAnotherRow(text: string | undefined, rowResult: string | undefined): boolean {
  const stamp = text?.slice(-STAMP_LENGTH).match(STAMP)?.[1];
  return stamp !== undefined && stamp !== stampOf(rowResult);
}
