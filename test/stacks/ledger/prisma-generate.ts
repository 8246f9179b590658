// Runs `prisma generate`, once for each schema. The clients stay in a folder that git ignores.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Dialect } from "../../ledger/stack.js";

const GENERATED = fileURLToPath(new URL("../generated", import.meta.url));
const PRISMA = fileURLToPath(new URL("../node_modules/prisma", import.meta.url));
const PROVIDERS = { postgres: "postgresql", mysql: "mysql", sqlite: "sqlite" };

const SALE = `model Sale {
  item String @id
  @@map("sales")
}`;

const generating = new Map<string, Promise<void>>();

/** The path of the module that exports `PrismaClient` for these models. It takes seconds, and other tests hold transactions meanwhile. */
export async function generatedClient(dialect: Dialect, models = SALE): Promise<string> {
  const schema = `
    generator client {
      provider = "prisma-client"
      output   = "client"
    }
    datasource db {
      provider = "${PROVIDERS[dialect]}"
    }
    ${models}`;
  const inputs = schema + readFileSync(join(PRISMA, "package.json"), "utf8");
  const folder = join(GENERATED, createHash("sha256").update(inputs).digest("hex").slice(0, 12));
  if (!existsSync(folder) && !generating.has(folder)) generating.set(folder, generate(schema, folder));
  await generating.get(folder);
  return join(folder, "client/client.ts");
}

async function generate(schema: string, folder: string): Promise<void> {
  mkdirSync(GENERATED, { recursive: true });
  const draft = mkdtempSync(join(GENERATED, "draft-"));
  try {
    writeFileSync(join(draft, "schema.prisma"), schema);
    // Generating needs no schema engine. Naming one stops Prisma from downloading it.
    const env = { ...process.env, PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, CHECKPOINT_DISABLE: "1" };
    await promisify(execFile)(process.execPath, [join(PRISMA, "build/index.js"), "generate"], {
      cwd: draft,
      env,
    });
    renameSync(draft, folder);
  } catch (error) {
    // Another test file may have generated the same client meanwhile.
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
