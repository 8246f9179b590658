// The warnings about SDL files, merged so that a large schema gets each kind once.

/** One occurrence of a warning. It reads "<subject> <text>". */
export interface Notice {
  readonly code: string;
  /** What it is about, such as a line of a file. */
  readonly subject?: string;
  readonly text: string;
}

/** One kind of warning, with all its occurrences. */
export interface MergedWarning {
  readonly code: string;
  /** With several subjects, a second line lists them. */
  readonly message: string;
  readonly fields: readonly string[];
}

function merged(first: Notice, all: readonly Notice[]): MergedWarning {
  const subjects = all.flatMap(({ subject }) => subject ?? []);
  const message =
    subjects.length > 1
      ? `Each of these ${subjects.length} ${first.text}\n${subjects.join(", ")}`
      : [...subjects, first.text].join(" ");
  return { code: first.code, message, fields: [] };
}

export function byKind(notices: readonly Notice[]): MergedWarning[] {
  const kinds = new Map<string, [Notice, ...Notice[]]>();
  for (const notice of notices) {
    const kind = `${notice.code} ${notice.text}`;
    const alike = kinds.get(kind);
    if (alike) alike.push(notice);
    else kinds.set(kind, [notice]);
  }
  return Array.from(kinds.values(), (alike) => merged(alike[0], alike));
}
