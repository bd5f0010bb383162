/** The value that a `Map` or `WeakMap` has for the key, which is made and kept the first time. */
export function remembered<K, V>(memory: Map<K, V> | WeakMap<K & object, V>, key: K, make: () => V): V {
  const map = memory as Map<K, V>;
  if (!map.has(key)) map.set(key, make());
  return map.get(key) as V;
}
