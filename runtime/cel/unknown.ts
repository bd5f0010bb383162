/** Stands, at any depth of the JSON that CEL reads, for a value that cannot be known. What depends on it is unknown. */
export class Unknown {
  readonly reason: string;

  constructor(reason: string) {
    this.reason = reason;
  }
}
