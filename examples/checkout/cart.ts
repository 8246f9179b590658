// The quantity fields, and their total.
export interface Item {
  sku: string;
  quantity: number;
  unitPriceCents: number;
}

const inputs = [...document.querySelectorAll<HTMLInputElement>("#cart input")];

export const dollars = (cents: number): string => `$${(cents / 100).toFixed(2)}`;

export function itemsInCart(): Item[] {
  return inputs
    .filter((input) => input.valueAsNumber > 0)
    .map(({ name, valueAsNumber, dataset }) => ({
      sku: name,
      quantity: valueAsNumber,
      unitPriceCents: Number(dataset.cents),
    }));
}

export function showTotal(): void {
  const cents = itemsInCart().reduce((sum, item) => sum + item.quantity * item.unitPriceCents, 0);
  const valid = inputs.every((input) => input.validity.valid);
  document.getElementById("total")?.replaceChildren(valid ? dollars(cents) : "Enter 0 to 99 of each");
}

/** The fields become read-only rather than disabled, because a disabled field loses the keyboard's focus. */
export function lockCart(items: Item[]): void {
  for (const input of inputs) {
    input.valueAsNumber = items.find(({ sku }) => sku === input.name)?.quantity ?? 0;
    input.readOnly = true;
  }
  showTotal();
}

export function unlockCart(): void {
  for (const input of inputs) input.readOnly = false;
  showTotal();
}
