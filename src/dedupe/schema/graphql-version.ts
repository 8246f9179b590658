import { version, versionInfo } from "graphql";

const SUPPORTED_MAJORS = [16, 17];

/** A new major version can change how arguments are read without any error, which would turn protection off. */
export function assertSupportedGraphql(): void {
  if (SUPPORTED_MAJORS.includes(versionInfo?.major)) return;
  throw new Error(
    `graphql-dedupe supports graphql ${SUPPORTED_MAJORS.join(" and ")}, but graphql ${version} is installed.`,
  );
}
