const decimal = ['m', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const binary = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

const pattern = /^\+?(?=\.?\d)(\d*)\.?(\d*)(?:([KMGTPE]i)|[eE]([+-]?\d\d?)|([mkMGTPE]?))$/;

/** Divides by `base` while that is exact, at most `most` times. Returns the quotient and the number of divisions. */
function reduced(amount: bigint, base: bigint, most: number): [bigint, number] {
  let [left, times] = [amount, 0];
  for (; times < most && left % base === 0n; times++) left /= base;
  return [left, times];
}

/** A resource amount as the API server prints it: 0.5 is `500m`, and `1.5Gi` is `1536Mi`. */
export function canonicalQuantity(written: unknown): string {
  const match = pattern.exec(String(written));
  if (!match) return String(written);
  const [, whole = '', fraction = '', binaryUnit, exponent, unit = ''] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary.indexOf(binaryUnit ?? ''));
  const tens = Number(exponent ?? 0) + 3 * decimal.indexOf(unit) - fraction.length;
  // The API server keeps the original text when it takes that to be canonical, as it does 1.125.
  if (!binaryUnit && tens >= 0 && tens % 3 === 0 && Number(whole) > 0 && digits % 1000n !== 0n) return String(written);
  const scale = 10n ** BigInt(Math.abs(tens));
  // Anything finer than a thousandth is rounded up.
  const thousandths = tens >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  if (thousandths === 0n) return '0';
  if (binaryUnit && thousandths % 1000n === 0n && thousandths >= 1_024_000n) {
    const [amount, step] = reduced(thousandths / 1000n, 1024n, binary.length - 1);
    return `${amount}${binary[step]}`;
  }
  const [amount, step] = reduced(thousandths, 1000n, decimal.length - 1);
  return `${amount}${exponent && step !== 1 ? `e${3 * (step - 1)}` : decimal[step]}`;
}
