// The classes in an ORM's rows, so that they replay with no `classes` option. Their names are a stored
// format, and have a colon, which keeps them apart from those that users list.
import { ignore } from "../../promises.js";
import {
  type Class,
  type ClassList,
  type ClassSource,
  hiddenStateOf,
  ROW_CLASSES,
} from "../../results/classes.js";

export function withRowClasses<Ledger extends object>(ledger: Ledger, source: ClassSource): Ledger {
  return Object.assign(ledger, { [ROW_CLASSES]: source });
}

interface Prisma {
  $extends(extension: object): Prisma;
  $queryRawUnsafe(text: string, ...values: unknown[]): PromiseLike<unknown>;
}

type Decimal = new (text: string) => object;

/**
 * A client does not show its `Decimal` class, and which module exports it depends on the generator. But an
 * extension gets a query's arguments with each Prisma.DecimalJsLike made a Decimal. This one answers with
 * that, so no query is sent. It extends the bare client, where it runs none of the user's extensions.
 */
async function decimalOf(bare: Prisma): Promise<Decimal | undefined> {
  const zero = { d: [0], e: 0, s: 1, toFixed: () => "0" };
  const $queryRawUnsafe = async ({ args }: { args: unknown[] }): Promise<unknown> => args[1];
  const made = await bare.$extends({ query: { $queryRawUnsafe } }).$queryRawUnsafe("SELECT 1", zero);
  return Object.prototype.toString.call(made) === "[object Decimal]"
    ? (made?.constructor as Decimal)
    : undefined;
}

/** The class is known before the event loop turns. Without it, a Decimal is as any class that is not listed. */
export function prismaClasses(bareClient: object): ClassSource {
  let classes: ClassList = {};
  decimalOf(bareClient as Prisma).then((type) => {
    // As text, which outlasts an upgrade of Prisma. Unlike `toString`, `valueOf` keeps the sign of a zero.
    if (type)
      classes = {
        "prisma:Decimal": {
          type,
          encode: (one) => one.valueOf(),
          decode: (text) => new type(text as string),
        },
      };
  }, ignore);
  return () => classes;
}

/** TypeORM's `EntityMetadata`. The target of an `EntitySchema` with no class is a string. */
interface Entity {
  readonly name: string;
  readonly tablePath: string;
  readonly target: unknown;
  readonly allEmbeddeds: readonly { readonly propertyPath: string; readonly type: unknown }[];
}

function classesOfEntity({ name, tablePath, target, allEmbeddeds }: Entity): [string, unknown][] {
  // With the table, so that a minified build never takes a name for another entity's.
  const stored = `typeorm:${tablePath}:${name}`;
  const embedded = allEmbeddeds.map(({ propertyPath, type }): [string, unknown] => [
    `${stored}.${propertyPath}`,
    type,
  ]);
  return [[stored, target], ...embedded];
}

const canRebuild = (entry: [string, unknown]): entry is [string, Class] =>
  typeof entry[1] === "function" && !hiddenStateOf(entry[1]);

/** A data source lists its entities once it has been initialised, which may be after the ledger is made. */
export function typeormClasses(dataSource: object): ClassSource {
  const lists = new WeakMap<object, ClassList>();
  return () => {
    const { entityMetadatas } = dataSource as { entityMetadatas: readonly Entity[] };
    const list =
      lists.get(entityMetadatas) ??
      Object.fromEntries(entityMetadatas.flatMap(classesOfEntity).filter(canRebuild));
    lists.set(entityMetadatas, list);
    return list;
  };
}
