/** Loads CEL, with the libraries of Kubernetes 1.34. A program that never calls this never pays for them. */
export function loadCel(): Promise<typeof import("./program.ts")> {
  return import("./program.ts");
}
