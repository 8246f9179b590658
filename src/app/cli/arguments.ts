// Parsers for command-line values. Commander reports what they throw as a usage error.
import { validateHeaderName, validateHeaderValue } from "node:http";
import { InvalidArgumentError } from "commander";

type Header = [name: string, value: string];

const MAX_COUNT = 100_000;

export function jsonObject(text: string): Record<string, unknown> {
  const advice = `Write a JSON object in single quotes, such as '{"name":"Ada"}'.`;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`${(error as Error).message}. ${advice}`);
  }
  if (typeof value !== "object" || value === null || Array.isArray(value))
    throw new InvalidArgumentError(advice);
  return value as Record<string, unknown>;
}

export function callCount(text: string): number {
  const count = Number(text);
  if (Number.isInteger(count) && count >= 1 && count <= MAX_COUNT) return count;
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MAX_COUNT}.`);
}

export function addHeader(text: string, earlier: Header[] = []): Header[] {
  const [, name = "", value = ""] = /^\s*(.*?)\s*:\s*(.*?)\s*$/s.exec(text) ?? [];
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value);
  } catch {
    throw new InvalidArgumentError('Write it as "Name: value", on one line and in Latin characters.');
  }
  return [...earlier, [name.toLowerCase(), value]];
}

export function addEndpoint(text: string, earlier: string[] = []): string[] {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    throw new InvalidArgumentError("Give a whole URL, such as http://127.0.0.1:4000/graphql.");
  }
  if (url.username || url.password) throw new InvalidArgumentError("Pass credentials with --header.");
  return [...earlier, url.href];
}
