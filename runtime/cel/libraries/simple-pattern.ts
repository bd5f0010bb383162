const characterClass = String.raw`\[-?(?:[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d|[\w./])+-?\]`;
const oneCharacter = String.raw`(?:[-\w/:@]|\\\.|${characterClass})`;
const repeated = String.raw`${oneCharacter}(?:[*+?]|\{[1-9]\d?(?:,(?:[1-9]\d?)?)?\})`;
const simple = new RegExp(String.raw`^\^${oneCharacter}*(?:${repeated}${oneCharacter}*)?\$?$`);
const longest = 100;

/**
 * A native RegExp for a valid RE2 pattern of the kind that checks a name, such as `^[a-z][-a-z0-9]*$`, where it is many
 * times as fast. With an anchor, plain ASCII and at most one repetition, the two mean the same, and time stays linear.
 */
export function asNativeRegExp(pattern: string): RegExp | undefined {
  return pattern.length <= longest && simple.test(pattern) ? new RegExp(pattern) : undefined;
}
