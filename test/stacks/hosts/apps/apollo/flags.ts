/** The app's feature flags. The test sets them through the mutation `setFlag`. */
export const flags = new Map<string, "enforce" | "observe" | "off">();
