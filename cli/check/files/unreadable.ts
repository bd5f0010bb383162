export const limits = {
  fileBytes: 32 * 2 ** 20,
  tokens: 500_000,
  depth: 100,
  aliasBytes: 4 * 2 ** 20,
  values: 2_000_000,
  objects: 100_000,
};

/** Why a document cannot be read, and where in its text. */
export class Unreadable extends Error {
  override readonly name = "Unreadable";
  readonly rule: "file/syntax" | "file/duplicate-key" | "file/template" | "file/limit";
  readonly offset: number;
  readonly fix: string | undefined;

  constructor(rule: Unreadable["rule"], offset: number, message: string, fix?: string) {
    super(message);
    this.rule = rule;
    this.offset = offset;
    this.fix = fix;
  }
}

export function tooDeep(offset: number): Unreadable {
  return new Unreadable("file/limit", offset, `values are nested more than ${limits.depth} levels deep`);
}

export function mebibytes(bytes: number): string {
  return `${bytes / 2 ** 20} MiB`;
}
