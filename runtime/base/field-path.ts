// Field paths as findings write them: `spec.valueFrom[1].key`, `metadata.labels[app.kubernetes.io/name]`.

export function childPath(parent: string, key: string | number): string {
  if (typeof key === "number" || !/^[\w-]+$/.test(key)) return `${parent}[${key}]`;
  return parent ? `${parent}.${key}` : key;
}

export function isAtOrBelow(field: string, ancestor: string): boolean {
  return field === ancestor || field.startsWith(`${ancestor}.`) || field.startsWith(`${ancestor}[`);
}
