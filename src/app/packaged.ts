import { fileURLToPath } from "node:url";

/** Where a file that ships in the package is, whatever the working directory. */
export function packaged(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
