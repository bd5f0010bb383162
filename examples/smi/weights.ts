/** A Kubernetes quantity: a sign, digits, then a binary suffix, a decimal suffix or an exponent. */
export const quantityPattern =
  /^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?[0-9]{1,2}))?$/;

/**
 * Turns the quantities of one split into whole numbers in the same ratio: all are multiplied by the smallest power of
 * 1000 that leaves no fraction. An absent one counts as 0.
 */
export function wholeWeights(quantities: readonly (number | string | undefined)[]): bigint[] {
  const fractions = quantities.map((quantity) => fractionOf(String(quantity ?? 0)));
  let scale = 1n;
  while (fractions.some(([numerator, denominator]) => (numerator * scale) % denominator !== 0n)) scale *= 1000n;
  return fractions.map(([numerator, denominator], at) => {
    const weight = (numerator * scale) / denominator;
    if (BigInt.asIntN(64, weight) === weight) return weight;
    throw new Error(`spec.backends[${at}].weight: ${quantities[at]} is too large for a whole 64-bit weight`);
  });
}

function fractionOf(quantity: string): [numerator: bigint, denominator: bigint] {
  const match = quantity.length <= 64 ? quantityPattern.exec(quantity) : null;
  if (!match) throw new Error(`the weight ${JSON.stringify(quantity.slice(0, 64))} is not a quantity`);
  const [, sign, digits = "", binary, decimal = " ", exponent = "0"] = match;
  const [units = "", decimals = ""] = digits.split(".");
  const twos = binary ? 1024n ** BigInt("KMGTPE".indexOf(binary) + 1) : 1n;
  const tens = 3 * "num kMGTPE".indexOf(decimal) - 9 + Number(exponent) - decimals.length;
  const numerator = BigInt(`${sign}${units}${decimals}`) * twos;
  return tens < 0 ? [numerator, 10n ** BigInt(-tens)] : [numerator * 10n ** BigInt(tens), 1n];
}
