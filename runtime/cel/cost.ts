// An evaluation cannot give way to other work, so it must be short. Its work is counted in steps, and never timed, so
// that the result is the same on every machine. A step is about as much work as one node of an expression.

/** Why an evaluation failed. It is no Error, since `all` and `||` may absorb thousands, and stack traces are slow. */
export class Failure {
  readonly message: string;

  constructor(message: string) {
    this.message = message;
  }
}

/** A message never quotes a value, which may be a secret. */
export function fail(message: string): never {
  throw new Failure(message);
}

// Evaluations are synchronous, so only one is ever under way.
const steps = { budget: 0, spent: 0 };

export function startCounting(budget: number): void {
  steps.budget = budget;
  steps.spent = 0;
}

export function charge(cost: number): void {
  if ((steps.spent += cost) > steps.budget)
    fail(`it is too costly for this object: it takes over ${steps.budget} steps`);
}
