/**
 * The form in which `match: LOOSE` compares strings. Store it in the column of a unique index to
 * make the database agree. Going through upper case makes "ß" meet "SS".
 */
export function looseText(text: string): string {
  return text.normalize("NFKC").toUpperCase().toLowerCase().trim().replace(/\s+/g, " ");
}
