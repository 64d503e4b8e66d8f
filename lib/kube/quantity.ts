/** Resource amounts, such as `500m` and `1.5Gi`, by the rules of Kubernetes' own Quantity. */

/** As text, or as the number that YAML makes of `cpu: 2`. */
export type Quantity = string | number;

const decimal = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const binary = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

const pattern = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE]i)|[eE]([+-]?\d{1,4})|([numkMGTPE]?))$/;

const billion = 10n ** 9n;
const maxBinary = (2n ** 63n - 1n) * billion;

const dividedUp = (amount: bigint, divisor: bigint): bigint => (amount + divisor - 1n) / divisor;

interface Parsed {
  /** The size, in billionths. Anything finer is rounded up. */
  nanos: bigint;
  isNegative: boolean;
  format: 'binary' | 'exponent' | 'decimal';
  /** The API server keeps the original text when it takes that to be canonical, as it does 1.125. */
  isKept: boolean;
}

function parseText(text: string): Parsed | undefined {
  const match = pattern.exec(text.trim());
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binaryUnit, exponent, unit = ''] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary.indexOf(binaryUnit ?? ''));
  const tens = Number(exponent ?? 0) + 3 * decimal.indexOf(unit) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(tens));
  const nanos = tens >= 0 ? digits * scale : dividedUp(digits, scale);
  return {
    nanos: binaryUnit && nanos > maxBinary ? maxBinary : nanos,
    isNegative: sign === '-',
    format: binaryUnit ? 'binary' : exponent ? 'exponent' : 'decimal',
    isKept: !binaryUnit && tens >= 6 && tens % 3 === 0 && Number(whole) > 0 && digits % 1000n !== 0n,
  };
}

// Manifests repeat a few amounts many times over, and arithmetic on a bigint is slow.
const parsedTexts = new Map<string, Parsed | undefined>();
const [maxKeptTexts, maxKeptLength] = [1000, 32];

function parse(written: unknown): Parsed | undefined {
  if (!['string', 'number', 'bigint'].includes(typeof written)) return undefined;
  const text = String(written);
  const parsed = parsedTexts.get(text) ?? parseText(text);
  if (parsedTexts.size < maxKeptTexts && text.length <= maxKeptLength) parsedTexts.set(text, parsed);
  return parsed;
}

function nanosOf(quantity: Quantity): bigint {
  const parsed = parse(quantity);
  if (!parsed) throw new Error(`expected a quantity such as 500m or 2Gi, not ${String(quantity)}`);
  return parsed.isNegative ? -parsed.nanos : parsed.nanos;
}

/**
 * Whether a value is a quantity. The other helpers throw for anything else.
 *
 * @example
 * isQuantity('1Gi'); // true, but false for '1GB'
 */
export const isQuantity = (value: unknown): value is Quantity => parse(value) !== undefined;

/**
 * A quantity in its base unit, such as cores or bytes, as the nearest number.
 *
 * @example
 * parseQuantity('250m'); // 0.25
 */
export const parseQuantity = (quantity: Quantity): number => Number(`${nanosOf(quantity)}e-9`);

/**
 * -1, 0 or 1, as `a` is less than, equal to or more than `b`. It is exact at any size.
 *
 * @example
 * compareQuantities('1G', '1Gi'); // -1
 */
export const compareQuantities = (a: Quantity, b: Quantity): number => Math.sign(Number(nanosOf(a) - nanosOf(b)));

/** Divides by `base` while that is exact, at most `most` times. Returns the quotient and the number of divisions. */
function reduced(amount: bigint, base: bigint, most: number): [bigint, number] {
  let [left, times] = [amount, 0];
  for (; times < most && left % base === 0n; times++) left /= base;
  return [left, times];
}

/** A resource amount as the API server prints it: 0.5 is `500m`, and `1.5Gi` is `1536Mi`. */
export function canonicalQuantity(written: unknown): string {
  const parsed = parse(written);
  if (!parsed || parsed.isNegative || parsed.isKept) return String(written);
  // Anything finer than a thousandth is rounded up.
  const thousandths = dividedUp(parsed.nanos, 1_000_000n);
  if (thousandths === 0n) return '0';
  if (parsed.format === 'binary' && thousandths % 1000n === 0n && thousandths >= 1_024_000n) {
    const [amount, step] = reduced(thousandths / 1000n, 1024n, binary.length - 1);
    return `${amount}${binary[step]}`;
  }
  const units = decimal.slice(decimal.indexOf('m'));
  const [amount, step] = reduced(thousandths, 1000n, units.length - 1);
  return `${amount}${parsed.format === 'exponent' && step !== 1 ? `e${3 * (step - 1)}` : units[step]}`;
}
