import { Composer, CST, Parser, type ParsedNode, type YAMLError } from "yaml";
import { kubectlLexemes, type Indentation } from "./kubectl-lexer.ts";
import { limits, tooDeep, Unreadable } from "./unreadable.ts";
import { helmFix } from "./unrendered.ts";
import { ValueReader, type Placed } from "./yaml-values.ts";

/** A part of a file that holds no `---`, and where in the file it starts. */
export interface Piece {
  text: string;
  start: number;
  /** If so, no message may quote the text. */
  mayHoldSecret: boolean;
}

// The library's own check of keys takes quadratic time, and scalars and tags are resolved as by kubectl, afterwards.
const composing = { schema: "failsafe", uniqueKeys: false, resolveKnownTags: false } as const;
/** Past this many tokens, a document has the items of its top-level lists read one at a time. */
const tokensReadAtOnce = 10_000;
/** The library builds a double-quoted string a character at a time, so this many take the memory of one token. */
const quotedCharactersInToken = 8;
/** A tag or an anchor. Any other text that begins like one is surely a value, such as the expression `!has(a.b)`. */
const wellFormedMark = /^(?:&[\w-]+:?|!(?:[\w-]*!)?[\w/:-]+|!<.*>)$/;

/** Throws `Unreadable` if the piece is not YAML or JSON that kubectl reads, or passes a limit. */
export function parsePiece(piece: Piece, values: ValueReader): Placed[] {
  try {
    return new PieceParser(piece, values).parse("ignores");
  } catch (error) {
    // A reading that minds indentation finds an unclosed bracket or quote nearer to where it is, and throws that.
    if (error instanceof Unreadable && error.rule === "file/syntax") {
      new PieceParser(piece, new ValueReader()).parse("minds");
    }
    throw error;
  }
}

/** Drives the library's parser by hand, so that limits apply before anything recurses or fills the memory. */
class PieceParser {
  readonly #piece: Piece;
  readonly #values: ValueReader;
  readonly #parser = new Parser();
  /** The number of tokens that the syntax tree holds. */
  #held = 0;
  #heldBeforeItem = 0;
  #lastAnchorOrAlias = -1;

  constructor(piece: Piece, values: ValueReader) {
    this.#piece = piece;
    this.#values = values;
    this.#parser.offset = piece.start;
  }

  parse(indentation: Indentation): Placed[] {
    return this.#compose(this.#tokens(indentation)).map((contents) => this.#values.read(contents));
  }

  #compose(tokens: Iterable<CST.Token>): (ParsedNode | null)[] {
    return Array.from(new Composer(composing).compose(tokens), ({ contents, errors }) => {
      // kubectl takes a comment with no space before it.
      const error = errors.find(({ message }) => !message.startsWith("Comments must be separated"));
      if (error) throw syntaxFault(error, this.#piece.mayHoldSecret);
      return contents;
    });
  }

  *#tokens(indentation: Indentation): Generator<CST.Token> {
    const parser = this.#parser;
    let previous = "";
    for (const lexeme of kubectlLexemes(this.#piece.text, indentation)) {
      const type = previous === CST.SCALAR ? "scalar" : CST.tokenType(lexeme);
      if (lexeme === "{" && previous === "{") throw templateFault(parser.offset - 1);
      // kubectl refuses a tab even on a line that holds nothing else.
      if (previous === "\n" && lexeme.startsWith("\t") && isInBlock(parser)) throw tabFault(parser.offset);
      if ((type === "tag" || type === "anchor") && !wellFormedMark.test(lexeme))
        throw unquotedFault(lexeme, parser.offset);
      if (type === "anchor" || type === "alias") this.#lastAnchorOrAlias = parser.offset;
      if (type === "block-scalar-header" && this.#isUnderItsKey()) {
        yield* parser.next(" ");
        parser.offset--;
      }
      previous = lexeme;
      const [item, offset] = [openItem(parser), parser.offset];
      yield* parser.next(lexeme);
      if (item !== openItem(parser)) {
        if (item) this.#readEarly(item, offset);
        this.#heldBeforeItem = this.#held;
      }
      if (lexeme !== CST.SCALAR) this.#held += type === "double-quoted-scalar" ? quotedTokens(lexeme) : 1;
      if (this.#held > limits.tokens) throw tooLong(offset);
      // The document and a scalar are on the stack too.
      if (parser.stack.length > limits.depth + 2) throw tooDeep(offset);
    }
    yield* parser.end();
  }

  /** kubectl takes a `|` or `>` that starts a line, right under its key. The parser needs it indented further. */
  #isUnderItsKey(): boolean {
    const { text, start } = this.#piece;
    const { stack, offset } = this.#parser;
    const map = stack.at(-1);
    const lineStart = offset - start - (map?.type === "block-map" ? map.indent : 0);
    return map?.type === "block-map" && /^\n *$/.test(text.slice(lineStart - 1, offset - start));
  }

  /**
   * A syntax tree takes about 100 times the size of its text. So each finished item of a long `kind: List` is turned
   * into its value, and an empty collection takes its place in the tree. Anchors and aliases must be read in order,
   * so an item that has one stays.
   */
  #readEarly(item: Collection, end: number): void {
    if (this.#held < tokensReadAtOnce || this.#lastAnchorOrAlias >= item.offset) return;
    const [contents = null] = this.#compose([{ type: "document", offset: item.offset, start: [], value: item }]);
    // The library measures the next key from where this map ends, which for an empty block map is where it starts.
    if (item.type === "block-map") item.offset = end - 1;
    this.#values.readEarly(contents, item.offset);
    item.items = [];
    this.#held = this.#heldBeforeItem;
  }
}

type Collection = CST.BlockMap | CST.FlowCollection;

/** The map that the parser is inside, if that is an item of a list under a top-level key. */
function openItem({ stack: [, , list, item] }: Parser): Collection | undefined {
  const isList = list?.type === "block-seq" || (list?.type === "flow-collection" && list.start.source === "[");
  const isMap = item?.type === "block-map" || (item?.type === "flow-collection" && item.start.source === "{");
  return isList && isMap ? item : undefined;
}

function quotedTokens({ length }: string): number {
  return Math.ceil(length / quotedCharactersInToken);
}

function isInBlock({ stack }: Parser): boolean {
  return stack[1]?.type === "block-map" && !stack.some(({ type }) => type === "flow-collection");
}

function templateFault(offset: number): Unreadable {
  return new Unreadable("file/template", offset, "this is a template that has not been rendered", helmFix);
}

function unquotedFault([mark]: string, offset: number): Unreadable {
  const message = `YAML drops the start of a value that begins with ${mark}, so quote it`;
  return new Unreadable("file/syntax", offset, message, "Put the whole value in double quotes.");
}

function tooLong(offset: number): Unreadable {
  const message = `this document has more than ${limits.tokens.toLocaleString("en")} tokens of YAML or JSON`;
  return new Unreadable("file/limit", offset, message, "Make the object smaller, or put --- between objects.");
}

function tabFault(offset: number): Unreadable {
  return new Unreadable("file/syntax", offset, "this line is indented with a tab", "Indent with spaces.");
}

function syntaxFault({ code, message, pos: [offset] }: YAMLError, mayHoldSecret: boolean): Unreadable {
  if (code === "TAB_AS_INDENT") return tabFault(offset);
  const fix = "Check the indentation here, and put a value that holds a colon and a space in quotes.";
  const isLayout = ["BLOCK_AS_IMPLICIT_KEY", "MULTILINE_IMPLICIT_KEY", "BAD_INDENT"].includes(code);
  // The parser's message may quote the text.
  const cause = mayHoldSecret ? code.toLowerCase().replaceAll("_", " ") : message;
  return new Unreadable("file/syntax", offset, `not valid YAML or JSON: ${cause}`, isLayout ? fix : undefined);
}
