// Stands for your own sign-in. Here the header is simply the user's id.
export type User = { id: string; mayOrder: boolean };

export const revoked = new Set<string>();

export async function userOf(header: string | null | undefined): Promise<User | undefined> {
  return header ? { id: header, mayOrder: !revoked.has(header) } : undefined;
}
