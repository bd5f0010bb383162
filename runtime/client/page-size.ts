/** A page is held several times over while it is parsed, and parsed JSON can be twenty times the size of its text. */
const maxPageBytes = 4 * 1024 * 1024;
const maxPageObjects = 500;
/** A first page for objects that may be large. The API server builds all of a page, even one that we then drop. */
export const smallPage = 20;

/** How many objects to ask for in each page of one list. The API server can limit only their number, not their size. */
export class PageSize {
  limit: number;
  readonly #most: number;

  constructor(first = maxPageObjects, most = maxPageObjects) {
    this.limit = Math.min(first, most);
    this.#most = most;
  }

  /** The page's text. It gives up on a page that is too large, and lowers the limit for asking again. */
  async read(body: AsyncIterable<Buffer>): Promise<string | undefined> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of body) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes <= maxPageBytes || this.limit === 1) continue;
      this.limit = Math.max(1, Math.floor(this.limit / 4));
      return undefined;
    }
    if (bytes < maxPageBytes / 3) this.limit = Math.min(this.#most, this.limit * 2);
    return Buffer.concat(chunks).toString();
  }
}
