/** What Sandbox opens with. A test runs the operations in this order, and checks what the comments say. */
export const EXAMPLES = `# Run these from the top: put the cursor in one, and press the run button.

# Succeeds once. Run it again for a DUPLICATE.
mutation CreateUser {
  createUser(name: "Ada Lovelace", age: 36, sex: FEMALE) { id name }
}

# DUPLICATE with the key ["name", "age"]: letter case and spacing do not count.
mutation SameNameAndAge {
  createUser(name: " ada  LOVELACE", age: 36, sex: OTHER) { id }
}

# DUPLICATE with the key ["age", "sex"].
mutation SameAgeAndSex {
  createUser(name: "Grace Hopper", age: 36, sex: FEMALE) { id }
}

# Run it twice within 30 seconds: the same order comes back, marked in "extensions".
mutation CreateOrder {
  createOrder(input: { userId: "1", items: [{ sku: "TEA", quantity: 2, unitPriceCents: 450 }] }) {
    id
    totalCents
  }
}

# With a key, a retry gets the same order for 24 hours. A new key makes a new order.
mutation CreateOrderWithKey {
  createOrder(
    idempotencyKey: "checkout-1"
    input: { userId: "1", items: [{ sku: "TEA", quantity: 2, unitPriceCents: 450 }] }
  ) { id totalCents }
}

# IDEMPOTENCY_KEY_MISMATCH: the key above, with another quantity.
mutation SameKeyOtherOrder {
  createOrder(
    idempotencyKey: "checkout-1"
    input: { userId: "1", items: [{ sku: "TEA", quantity: 3, unitPriceCents: 450 }] }
  ) { id }
}

# One user and two orders.
query WhatWasWritten {
  users {
    nodes {
      name
      orders { totalCount nodes { id totalCents items { sku quantity } } }
    }
  }
}
`;
